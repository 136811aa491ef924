"""Reading a run's recorded episodes into the memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from rtd3.data.datasets import Recorded
from rtd3.data.records import Record, read_records
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.spaces.layout import Layout
from rtd3.system import ram


def checked(episodes: Iterable[Any], layout: Layout, settings: Settings) -> Iterator[Record]:
    env = settings.env
    try:
        yield from read_records(episodes, layout, env.applied_action, [*settings.train.info_limits])
    except Rtd3Error as error:
        also = f" They need env.privileged={env.privileged} too." * bool(env.privileged)
        raise Rtd3Error(f"{error} The records are read for env={env.id}.{also}") from None


def read(
    episodes: Recorded, layout: Layout, settings: Settings, say: Callable[[str], None]
) -> list[Record]:
    """They are in the memory twice for a while, and then have their states beside them."""
    records, size, most = [], 0, ram.free() / 4
    for record in checked(episodes, layout, settings):
        records.append(record)
        if (size := size + record.bytes + 2000) > most:
            raise Rtd3Error(
                f"The first {len(records):,} recorded episodes take {size / 1e9:.1f} GB, a quarter "
                "of the free memory. Give fewer, or keep less of them with env.keep."
            )
    if not records:
        raise Rtd3Error("There are no recorded episodes. Has their iterator been used up?")
    for name in episodes.jpeg_images(
        x for x in (*layout.obs.arrays, *layout.obs.hidden) if not x.is_base
    ):
        say(f"The dataset stores {name} as JPEG, so its pictures are slightly blurred.")
    if clipped := [number for number, record in enumerate(records) if record.clipped]:
        say(
            f"Recorded actions were clipped to their bounds at {sum(x.clipped for x in records):,} "
            f"of {rows_of(records) - len(records):,} steps, first in episode {clipped[0]}."
        )
    if lacking := sum(record.lacks_applied for record in records):
        say(
            f"{lacking:,} of {len(records):,} recorded episodes have no "
            f"infos[{settings.env.applied_action!r}], so their actions count as applied."
        )
    for column, name in enumerate(settings.train.info_limits):
        if all(np.isnan(record.costs[:, column]).all() for record in records):
            lack = f"{name} has a limit, and no recorded episode's infos hold that number"
            if not settings.train.steps:
                raise Rtd3Error(f"{lack}. Add it to them, or drop the limit.")
            say(f"warning: {lack}, so it is learnt from new steps alone.")
    return records


def rows_of(records: Iterable[Record]) -> int:
    return sum(len(record.reward) + 1 for record in records)
