"""What a policy uses: the return that it loses when a reading stays at its usual value."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rtd3.acting.policy import Model, Policy
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.intervals import FEWEST, mean_interval
from rtd3.spaces.images import Image
from rtd3.spaces.layout import Layout
from rtd3.spaces.missing import are_missing

_MOST_GROUPS = 32
_SAMPLED, _MOST_NUMBERS = 5, 20_000_000  # episodes from which the usual values come
_LITTLE = 0.05  # of the lead over chance


class Group(NamedTuple):
    name: str
    parts: list[tuple[int, np.ndarray]]  # each a leaf's index, and some of its elements


@dataclass(frozen=True)
class Reliance:
    whole: list[float]  # the returns with all readings
    losses: dict[str, list[float]]  # by the reading that was hidden, seed by seed

    def judged(self, lead: float) -> tuple[list[str], list[str]]:
        """Those that it clearly needs, the most first, and those that it clearly does not.
        `lead` is the scale: what the policy earns beyond chance."""
        if len(self.whole) < FEWEST:
            return [], []
        ranked = sorted(self.losses, key=lambda name: -fmean(self.losses[name]))
        bounds, little = {x: mean_interval(self.losses[x]) for x in ranked}, _LITTLE * abs(lead)
        spare = [x for x in ranked if bounds[x][1] <= little]
        return [x for x in ranked if bounds[x][0] > 0 and x not in spare], spare


class _Editing:
    """The model, with its readings passed through `edit` on their way in."""

    def __init__(self, model: Model, edit: Any) -> None:
        self.layout, self.state_size = model.layout, model.state_size
        self.reads_reward, self._model, self._edit = model.reads_reward, model, edit

    def act(self, values: list[np.ndarray], prev_action: Any, reward: Any, state: Any) -> Any:
        self._edit(values)
        return self._model.act(values, prev_action, reward, state)


def groups_of(layout: Layout) -> list[Group]:
    """Each number on its own, or else runs of neighbours. An image is hidden whole."""
    single = []
    for index, leaf in enumerate(layout.obs.arrays):
        count = int(np.prod(leaf.kept_shape)) * (not leaf.is_base)
        if isinstance(leaf, Image) or (count and not leaf.kept_shape):
            single.append(Group(leaf.name, [(index, np.arange(count))]))
        else:
            names = (f"{leaf.name}[{i}]" for i in leaf.kept or range(count))
            single += [Group(name, [(index, np.array([i]))]) for i, name in enumerate(names)]
    size = -(-len(single) // _MOST_GROUPS) or 1
    runs = (single[start : start + size] for start in range(0, len(single), size))
    return [
        Group(f"{x[0].name} to {x[-1].name}", [part for y in x for part in y.parts])
        if x[1:]
        else x[0]
        for x in runs
    ]


def measure(held_out: HeldOut, model: Model) -> Reliance:
    usual, groups = _usual_readings(held_out, model), groups_of(model.layout)

    def without(group: Group) -> Policy:
        def hide(values: list[np.ndarray]) -> None:
            for index, elements in group.parts:
                values[index][:, elements] = usual[index][elements]

        return Policy(_Editing(model, hide))

    whole, agents = Policy(_Editing(model, len)), {x.name: without(x) for x in groups}
    found = Reliance([], {name: [] for name in agents})
    for seed in held_out.seeds(most=20, least=1, parts=3):
        found.whole.append(held_out.total(whole, seed))
        for name, agent in agents.items():
            found.losses[name].append(found.whole[-1] - held_out.total(agent, seed))
    return found


def _usual_readings(held_out: HeldOut, model: Model) -> list[np.ndarray]:
    """Each element's median. It is a value that occurred, so a category stays one."""
    seen: list[list[np.ndarray]] = []

    def note(values: list[np.ndarray]) -> None:
        if len(seen) * sum(x.size for x in values) < _MOST_NUMBERS:
            seen.append(values)

    agent, usual = Policy(_Editing(model, note)), []
    for _, seed in zip(held_out.within(_SAMPLED, 1), held_out.seeds(), strict=False):
        held_out.play(agent, seed)
    for column in zip(*seen, strict=True):
        rows = np.concatenate(column)
        absent = are_missing(rows, model.layout.obs.missing)
        order = np.lexsort((rows, absent), axis=0)  # those that are absent last
        middle = np.take_along_axis(order, ((~absent).sum(axis=0) // 2)[None], axis=0)
        usual.append(np.take_along_axis(rows, middle, axis=0)[0])
    return usual
