"""Overrides as people type them, put into Hydra's grammar."""

import re
from typing import Any

from hydra.errors import HydraException

from rtd3.config.hydra_internals import Glob, parse, quote
from rtd3.errors import Rtd3Error
from rtd3.settings.keys import FACTS, TYPES, check_key

GROUPS = ("env", "recipe", "algo", "model", "replay", "tracker", "launcher", "search")
_PATH_KEYS = (
    "resume",
    "run",
    "out",
    "init",
    "data.dataset",
    "eval.video",
    "eval.dataset",
    "hydra.run.dir",
    "hydra.sweep.dir",
)
_ARGUMENT_KEYS = tuple(key for key, facts in FACTS.items() if facts.open)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(key: str, text: object) -> str:
    return f"{key}={quote(str(text))}"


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
    if override == "tracker=null":  # Hydra lets no group be null on the command line.
        return "tracker=none"
    is_text = not value.startswith(("'", '"')) and value != "null"
    if is_text and key in _PATH_KEYS:
        return quoted(target, value)
    try:
        parse(f"{target}{equals}{value}")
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
    if TYPES.get(key) in (int, int | None) and isinstance(value, str) and "int(" not in value:
        return re.sub(r"interval\([^()]*\)", r"int(\g<0>)", value)
    return value


def first_choice(override: str) -> str | None:
    """A normalised override that may sweep, as one that does not; None if only Hydra can tell."""
    parsed = parse(override)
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
