"""`rtd3 train --cfg job`."""

import dataclasses

from omegaconf import OmegaConf

from rtd3.config.compose import compose, without_env
from rtd3.config.sources import Sources
from rtd3.settings.parsing import to_settings


def main(overrides: list[str], sources: Sources) -> int:
    composed = compose(overrides, sources)
    if extra := without_env(composed, overrides, sources):
        composed = compose(extra + overrides, sources)
    settings = to_settings(composed.values)
    print(OmegaConf.to_yaml(dataclasses.asdict(settings)), end="")
    return 0
