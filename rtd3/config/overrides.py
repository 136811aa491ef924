"""Overrides as people type them, put into Hydra's grammar."""

import re
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Quote, QuotedString
from hydra.errors import HydraException

from rtd3.errors import Rtd3Error
from rtd3.settings import WHOLE_NUMBERS, check_key

GROUPS = ("env", "algo", "model", "replay", "launcher", "search")
_PATH_KEYS = ("resume", "run", "out", "eval.video", "hydra.run.dir", "hydra.sweep.dir")
_ARGUMENT_KEYS = ("env.kwargs", "eval.env_kwargs")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(key: str, text: object) -> str:
    return f"{key}={QuotedString(str(text), Quote.single).with_quotes()}"


def normalise(override: str) -> str:
    """Quote a path, or other text that the grammar lacks, and let an argument do without `+`."""
    if not isinstance(override, str):
        raise Rtd3Error(f'An override is a string such as "train.steps=1000", not {override!r}.')
    target, equals, value = override.partition("=")
    key = key_of(override)
    if not equals and not override.startswith("~"):
        raise Rtd3Error(f"'{override}' is not an override. Write KEY=VALUE, with no spaces.")
    if key.startswith(_ARGUMENT_KEYS) and equals and not override.startswith("~"):
        target = f"++{key}"
    is_text = not value.startswith(("'", '"')) and value != "null"
    if is_text and key in _PATH_KEYS:
        return quoted(target, value)
    try:
        OverridesParser.create().parse_overrides([f"{target}{equals}{value}"])
    except HydraException:
        if not re.fullmatch(r"[\w./@]+", key, re.ASCII):
            check_key(key)
        if not is_text or re.match(r"[\[{]|\w+\(", value) or not key.isascii():
            raise Rtd3Error(
                f"Cannot read the override {override}. Check its brackets and quotes; in a shell, "
                "put quotes around a value with spaces, as in 'env.keep=[0, 1]'."
            ) from None
        return quoted(target, value)
    return f"{target}{equals}{whole_intervals(key, value)}"


def whole_intervals(key: str, value: Any) -> Any:
    """`interval(2,4)` holds fractions, unless it is cast."""
    if key in WHOLE_NUMBERS and isinstance(value, str) and "int(" not in value:
        return re.sub(r"interval\([^()]*\)", r"int(\g<0>)", value)
    return value


def first_choice(override: str) -> str | None:
    """A normalised override that may sweep, as one that does not; None if only Hydra can tell."""
    parsed = OverridesParser.create().parse_overrides([override])[0]
    if not parsed.is_sweep_override():
        return override
    interval: Any = parsed.value()
    if isinstance(interval, Glob):
        if key_of(override) not in GROUPS:
            raise Rtd3Error(f"{override}: glob picks among the files of {', '.join(GROUPS)} only.")
        return None
    value = (
        interval.start if parsed.is_interval_sweep() else next(parsed.sweep_string_iterator(), "")
    )
    return f"{override.partition('=')[0]}={value}"
