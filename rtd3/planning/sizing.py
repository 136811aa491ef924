"""Fitting the open defaults to what a run reads."""

from collections.abc import Callable

from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys
from rtd3.spaces.layout import Layout

_WIDE = 150  # observed numbers, past which an update's time is in proportion to them
_PIXELS = 16  # take a stem about as long as one number takes the encoder
_FEWEST = 4  # windows
_UNTRACED = {"algo.n_step": 3}


def fitted(
    settings: Settings, open_keys: OpenKeys, layout: Layout, say: Callable[[str], None]
) -> Settings:
    width = layout.obs.size + sum(image.size for image in layout.obs.images) // _PIXELS
    if settings.model.lstm and width > _WIDE:
        windows = {"replay.batch_size": max(settings.replay.batch_size * _WIDE // width, _FEWEST)}
        settings = open_keys.choose(settings, windows, "Since the observation is large", say)
    if settings.replay.her:
        why = "Since steps with other goals cannot pass their returns on"
        settings = open_keys.choose(settings, _UNTRACED, why, say)
    return settings
