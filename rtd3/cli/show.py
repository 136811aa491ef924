"""`rtd3 train --cfg job`."""

import dataclasses

from omegaconf import OmegaConf

from rtd3.config.compose import compose, to_settings
from rtd3.config.sources import Sources


def main(overrides: list[str], sources: Sources) -> int:
    settings = to_settings(compose(overrides, sources).values)
    print(OmegaConf.to_yaml(dataclasses.asdict(settings)), end="")
    return 0
