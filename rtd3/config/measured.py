"""Finding the settings that are left to be measured."""

import functools
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rtd3.config.yaml_files import parse_yaml
from rtd3.settings.keys import flatten
from rtd3.settings.measured import MEASURED, MeasuredDefaults, may_choose
from rtd3.system.files import CONF, read_text

_MARK = "${rtd3.measured:"


@functools.cache
def _recipe(name: str) -> dict[str, Any]:
    file = CONF / f"recipe/{name}.yaml"
    return flatten(parse_yaml(read_text(file), file))


def measured_in(config: DictConfig, recipe: str | None) -> MeasuredDefaults:
    """A default that may be measured is marked, and whatever sets the key replaces the mark."""
    raw: Any = OmegaConf.to_container(config)
    marked = {key for key, value in flatten(raw).items() if str(value).startswith(_MARK)}
    measured = {
        name: {key: x for key, x in _recipe(name).items() if may_choose(key, marked)}
        for name in MEASURED
        if recipe == "default"
    }
    return measured | {"plain": {key: OmegaConf.select(config, key) for key in sorted(marked)}}
