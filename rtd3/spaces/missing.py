"""The values that mean "no reading": those of `env.missing`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

Codes = Sequence[str]  # as text, since NaN neither equals itself nor fits into JSON


@np.errstate(all="ignore")
def codes_of(missing: Codes, dtype: DTypeLike) -> np.ndarray:
    """As float32, so that a code matches a reading of that `dtype` however either was rounded."""
    codes = np.array([float(code) for code in missing])
    return (codes.astype(np.float16) if dtype == "float16" else codes).astype(np.float32)


@np.errstate(all="ignore")
def are_missing(values: np.ndarray, missing: Codes) -> np.ndarray:
    codes = codes_of(missing, values.dtype)
    found = (values.astype(np.float32)[..., None] == codes).any(axis=-1)
    return np.asarray(found | np.isnan(values) if np.isnan(codes).any() else found)
