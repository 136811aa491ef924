"""Finding the open defaults, and turning off those that would move a value that was given."""

from typing import Any

from omegaconf import DictConfig, OmegaConf

from rtd3.settings.keys import flatten
from rtd3.settings.open_keys import YIELDS_TO, OpenKeys

_MARK = "${rtd3.open:"
_FINALS = "algo.final_lr", "algo.final_gamma", "algo.final_noise"


def settle(config: DictConfig) -> OpenKeys:
    """An open default is marked, and whatever sets the key replaces the mark."""
    raw: Any = OmegaConf.to_container(config)
    marked = {key for key, value in flatten(raw).items() if str(value).startswith(_MARK)}

    def turn_off(key: str) -> None:
        if key in marked:
            OmegaConf.update(config, key, 0.0 if key == "algo.pushes" else None)

    for key, others in YIELDS_TO.items():
        if not marked.issuperset(others):
            turn_off(key)
    for key in _FINALS if OmegaConf.select(config, "algo.anneal_steps") is None else ():
        turn_off(key)
    if all(OmegaConf.select(config, key) is None for key in _FINALS):
        turn_off("algo.anneal_steps")
    return OpenKeys(frozenset(marked))
