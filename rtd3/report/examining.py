"""A close look at one run, for which its environment is made again."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.workers import Task
from rtd3.runs import checkpoints
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import Outcome
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings import Settings
from rtd3.system.files import exclusive
from rtd3.verdict import memory, trial, values
from rtd3.verdict.arena import Arena
from rtd3.verdict.verdict import Verdict

_SECONDS_PER_PART = 20


@dataclasses.dataclass(frozen=True)
class Request:
    settings_of: Callable[[Path, dict[str, Any]], Settings]  # a checkpoint's, with the overrides
    overrides: tuple[str, ...] = ()  # They change the episodes, so a stored trial does not serve.
    changes: tuple[str, ...] = ()  # those of them that change the environment
    episodes: int | None = None
    memory: bool = True


def glance(run: Outcome) -> Verdict:
    return Verdict(run, trial.stored(RunFolder(run.path), run.summary))


def examine(run: Outcome, neighbours: list[Outcome], request: Request) -> Verdict:
    """`neighbours` are the runs that may be using the same environment."""
    verdict = Verdict(run) if request.overrides else glance(run)
    changes = request.changes
    try:
        with _arena(run, neighbours, request) as (arena, chosen, name, last):
            if not (held := verdict.trial):
                learner = values.learner_in(last, arena.settings) if last and not changes else None
                held = trial.hold(arena, chosen, name, learner, (last or chosen)["steps"])
                verdict = Verdict(run, held, changes=changes)
            if request.memory and arena.settings.model.lstm:
                curve = memory.measure(arena, SavedPolicy.of(chosen).model(), held.longest)
                verdict = dataclasses.replace(verdict, memory=curve)
    except Exception as error:  # The user's simulator may raise anything.
        missing = "The memory curve is" if verdict.trial else "The parts that play episodes are"
        return dataclasses.replace(
            verdict, left_out=f"{missing} left out, after this error: {describe(error)}"
        )
    return verdict


@contextlib.contextmanager
def _arena(
    run: Outcome, neighbours: list[Outcome], request: Request
) -> Iterator[tuple[Arena, dict[str, Any], str, dict[str, Any] | None]]:
    """With it come the chosen checkpoint, its name, and last.pt if that can be read."""
    folder, last = RunFolder(run.path.absolute()), None
    chosen = checkpoints.load(file := checkpoints.find(folder.path))
    settings = request.settings_of(file, chosen["settings"])
    with contextlib.suppress(Rtd3Error):
        last = checkpoints.load_to_resume(folder.last)
    with contextlib.ExitStack() as stack:
        if settings.env.single_instance or run.summary.get("single_instance"):
            _require_idle(neighbours, stack)
            env_settings = dataclasses.replace(settings.env, single_instance=True)
            settings = dataclasses.replace(settings, env=env_settings)
        stack.enter_context(preserved_generators())
        stack.enter_context(contextlib.chdir("."))  # A simulator may go elsewhere.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        env = Task(SavedPolicy.of(chosen), settings).make_env()
        stack.callback(calls.close, env)
        longest = last["history"]["longest"] if last else 0
        arena = Arena(env, settings, longest, _SECONDS_PER_PART, request.episodes)
        yield arena, chosen, file.name, last


def _require_idle(runs: list[Outcome], stack: contextlib.ExitStack) -> None:
    """A run that was killed still calls itself running, and only its lock tells."""
    for run in runs:
        if run.summary["status"] == "running":
            try:
                stack.enter_context(exclusive(RunFolder(run.path).lock, run.path))
            except Rtd3Error:
                raise Rtd3Error(
                    f"The environment is a single instance, and {run.path} is using it."
                ) from None
