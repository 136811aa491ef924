"""Finding the settings that are left to be measured."""

import functools
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rtd3.config.yaml_files import parse_yaml
from rtd3.settings.keys import flatten
from rtd3.settings.offers import MEASURED, Offers
from rtd3.system.files import CONF, read_text

_MARK = "${rtd3.measured:"
# A key is only chosen while those beside it are open too. Whoever gives a rate means that rate.
_ANNEALING = (
    "algo.lr",
    "algo.anneal_steps",
    "algo.final_lr",
    "algo.final_gamma",
    "algo.final_noise",
)
_ONLY_WITH = {
    "algo.anneal_steps": _ANNEALING,
    "algo.final_lr": _ANNEALING,
    "algo.final_gamma": (*_ANNEALING, "algo.gamma"),
    "algo.pushes": ("algo.noise", "algo.noise_correlation", "algo.epsilon"),
    "train.slow_after": ("train.updates_per_step",),
    "replay.least_steps": ("replay.batch_size",),
    "replay.burn_in": ("replay.stored_state", "replay.refresh_state"),
}


@functools.cache
def _recipe(name: str) -> dict[str, Any]:
    file = CONF / f"recipe/{name}.yaml"
    return flatten(parse_yaml(read_text(file), file))


def offers_in(config: DictConfig, recipe: str | None) -> Offers:
    """A default that may be measured is marked, and whatever sets the key replaces the mark."""
    raw: Any = OmegaConf.to_container(config)
    marked = {key for key, value in flatten(raw).items() if str(value).startswith(_MARK)}
    offers = {
        name: {
            key: value
            for key, value in _recipe(name).items()
            if marked.issuperset([key, *_ONLY_WITH.get(key, ())])
        }
        for name in MEASURED
        if recipe == "default"
    }
    return offers | {"plain": {key: OmegaConf.select(config, key) for key in sorted(marked)}}
