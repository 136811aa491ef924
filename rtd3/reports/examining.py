"""A run's whole verdict, for which its environment is made again."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.envs.make import Env, EnvFactory, factory_id
from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.task import Task
from rtd3.learner.learner import Learner
from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.reports import memory, reliance, robustness, trial
from rtd3.reports.verdict import Verdict
from rtd3.runs import checkpoints
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import Outcome
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings import Settings
from rtd3.settings.keys import under
from rtd3.settings.open_keys import replaced
from rtd3.settings.plant import is_plant, is_trained
from rtd3.spaces.layout import Layout
from rtd3.system.files import exclusive

_SECONDS_PER_PART = 20
_IF_SIMULATOR = "If this is no real plant, add env.single_instance=false."


class _MayBePlant(Exception):
    """Why these episodes are not played on what may be a real plant."""


@dataclass(frozen=True)
class Request:
    settings_of: Callable[[Path, dict[str, Any]], Settings]  # a checkpoint's, with the overrides
    # Each with its key. They change the episodes, so a stored trial does not serve.
    overrides: dict[str, str] = field(default_factory=dict)
    is_whole: bool = True  # Without that, it holds the trial alone.
    factory: EnvFactory | None = None  # It may make other episodes too.

    @property
    def changes(self) -> tuple[str, ...]:
        """The overrides that change the environment."""
        keys = {x: key for x, key in self.overrides.items() if key != "env.single_instance"}
        return tuple(
            x
            for x, key in keys.items()
            if under(key, "env", "eval.env_kwargs", "eval.reset_options", "eval.max_steps")
        )


def stored_verdict(run: Outcome) -> Verdict:
    return Verdict(run, trial.stored(RunFolder(run.path), run.summary))


def examine(run: Outcome, neighbours: list[Outcome], request: Request) -> Verdict:
    """`neighbours` are the runs that may be using the same environment.

    The user's code may have changed since training, so the stored trial serves only where no new
    one can be played.
    """
    verdict, changes = Verdict(run), request.changes
    if request.factory and (given := factory_id(request.factory)) != run.settings["env.id"]:
        changes += (f"env.id={given}",)
    try:
        with _reopened(run, neighbours, request) as (task, on, chosen, name, last):
            with calls.closing(task.make_env()) as env:
                held_out, model = on(env), task.saved.model()
                learner = _learner_in(last, task.settings) if last and not changes else None
                held = trial.hold(held_out, chosen, name, learner, (last or chosen)["steps"])
                verdict = Verdict(run, held, changes=changes)
                if not request.is_whole:
                    return verdict
                _require_simulator(held_out)
                if task.settings.model.lstm:
                    verdict = replace(verdict, memory=memory.measure(held_out, model, held.longest))
                verdict = replace(verdict, reliance=reliance.measure(held_out, model))
            variations = robustness.measure(task, on, HeldOut.seeds)
            return replace(verdict, variations=(*variations,))
    except Exception as error:  # The user's simulator may raise anything.
        missing = "The parts that play episodes are"
        if verdict.trial:
            missing = "eval.vary is" if verdict.reliance else "The tests of what it uses are"
        elif not (request.overrides or request.factory) and (verdict := stored_verdict(run)).trial:
            missing = "These episodes are from the training's end. New ones are"
        why = error if isinstance(error, _MayBePlant) else f"after this error: {describe(error)}"
        return replace(verdict, left_out=f"{missing} left out, {why}")


def _learner_in(checkpoint: dict[str, Any], settings: Settings) -> Learner:
    sizes = Sizes.of(Layout.from_dict(checkpoint["layout"]))
    learner = Learner(PolicyNet(sizes, settings.model), settings)
    learner.load_policy(checkpoint["policy"])
    learner.load_state_dict(checkpoint["training"]["algorithm"])
    return learner


def _require_simulator(held_out: HeldOut) -> None:
    """A run with a controller has one if it evaluated on a copy of its own."""
    settings = held_out.settings
    if settings.env.single_instance or (held_out.may_be_plant and not settings.eval.every):
        raise _MayBePlant(f"since the policy never learnt to act with less. {_IF_SIMULATOR}")


@contextlib.contextmanager
def _reopened(
    run: Outcome, neighbours: list[Outcome], request: Request
) -> Iterator[tuple[Task, Callable[[Env], HeldOut], dict[str, Any], str, dict[str, Any] | None]]:
    """What makes its environments and plays on them, the chosen checkpoint, its name, and last.pt
    if that can be read."""
    folder, last, given = RunFolder(run.path.absolute()), None, request.overrides.values()
    chosen = checkpoints.load(file := checkpoints.find(folder.path))
    settings = request.settings_of(file, chosen["settings"])
    episodes = settings.eval.episodes if "eval.episodes" in given else None
    with contextlib.suppress(Rtd3Error):
        last = checkpoints.load_to_resume(folder.last)
    with contextlib.ExitStack() as stack:
        if settings.env.single_instance or run.summary.get("single_instance"):
            _require_idle(neighbours, stack)
            if "env.single_instance" not in given:  # The user's word beats what training found.
                settings = replaced(settings, {"env.single_instance": True})
        updates = run.summary.get("updates", 0)
        # A controller that only the report is given makes no plant of where training explored.
        was_guided = bool(run.settings.get("data.controller")) or not run.summary.get("steps")
        is_suspected = is_plant(settings) and was_guided and "env.single_instance" not in given
        may_be_plant = settings.env.single_instance or is_suspected
        if may_be_plant and not is_trained(settings, chosen["steps"], updates):
            raise _MayBePlant(f"since {file.name} is untrained. {_IF_SIMULATOR}")
        if settings.env.single_instance and not episodes:
            raise _MayBePlant(
                "since a single instance may be a real plant. To let the policy and any "
                "controller play N episodes each on it, add eval.episodes=N."
            )
        stack.enter_context(preserved_generators())
        stack.enter_context(contextlib.chdir("."))  # A simulator may go elsewhere.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        task = Task(SavedPolicy.of(chosen), settings, request.factory)
        given_too = last["history"]["longest"] if last else 0, _SECONDS_PER_PART, episodes
        yield (
            task,
            lambda env: HeldOut(env, settings, *given_too, may_be_plant),
            chosen,
            file.name,
            last,
        )


def _require_idle(runs: list[Outcome], stack: contextlib.ExitStack) -> None:
    for run in runs:
        if run.summary["status"] == "running":
            try:
                stack.enter_context(exclusive(RunFolder(run.path).lock, run.path))
            except Rtd3Error:
                raise Rtd3Error(
                    f"The environment is a single instance, and {run.path} is using it."
                ) from None
