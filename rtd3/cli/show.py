"""`rtd3 train --cfg job`."""

import dataclasses

from omegaconf import OmegaConf

from rtd3.config.compose import compose
from rtd3.config.sources import Sources
from rtd3.settings.parsing import to_settings


def main(overrides: list[str], sources: Sources) -> int:
    settings = to_settings(compose(overrides, sources).values)
    print(OmegaConf.to_yaml(dataclasses.asdict(settings)), end="")
    return 0
