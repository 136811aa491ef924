"""Each step's `info`, kept as JSON for a `compute_reward` that reads it."""

import json
from typing import Any

import numpy as np

from rtd3.spaces.values import untracked

# Larger arrays, such as rendered frames, would fill the memory and are left out.
_LARGEST_ARRAY = 1024


def _encode(value: Any) -> Any:
    value = untracked(value)
    is_plain = isinstance(value, np.ndarray | np.generic) and value.dtype.char not in "gG"
    if not is_plain or value.dtype.kind not in "biufUO" or value.size > _LARGEST_ARRAY:
        return None
    if isinstance(value, np.generic):
        return value.item()
    return {"__array__": np.asarray(value).tolist(), "dtype": value.dtype.str}


def _decode(value: dict[str, Any]) -> Any:
    return np.array(value["__array__"], value["dtype"]) if "__array__" in value else value


_ENCODER = json.JSONEncoder(default=_encode, skipkeys=True, separators=(",", ":"))
_DECODER = json.JSONDecoder(object_hook=_decode)


def to_text(info: dict[str, Any]) -> str:
    try:
        return _ENCODER.encode(info)
    except (ValueError, RecursionError):  # It holds itself, or a number of thousands of digits.
        if len(info) == 1:
            return _ENCODER.encode(dict.fromkeys(info))
        entries = (to_text({key: value})[1:-1] for key, value in info.items())
        return "{" + ",".join(filter(None, entries)) + "}"


class Infos:
    def __init__(self, rows: int) -> None:
        self._texts = [""] * rows

    def __setitem__(self, row: int, text: str) -> None:
        # Most infos repeat the one before, and then share its string.
        self._texts[row] = self._texts[row - 1] if text == self._texts[row - 1] else text

    def __getitem__(self, row: int) -> dict[str, Any]:
        info: dict[str, Any] = _DECODER.decode(self._texts[row])
        return info

    def to_array(self) -> np.ndarray:
        return np.frombuffer(bytearray("\n".join(self._texts).rstrip("\n"), "ascii"), np.uint8)

    def load(self, array: np.ndarray) -> None:
        texts = array.tobytes().decode("ascii").split("\n")
        shared: dict[str, str] = {}
        self._texts[: len(texts)] = [shared.setdefault(text, text) for text in texts]
