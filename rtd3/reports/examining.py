"""A run's whole verdict, for which its environment is made again."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.envs.make import EnvFactory, factory_id
from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.task import Task
from rtd3.learner.learner import Learner
from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.reports import memory, trial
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
_IF_SIMULATOR = "If this is no real plant, add env.single_instance=false data.controller=null."


class _MayBePlant(Exception):
    """Why these episodes are not played on what may be a real plant."""


@dataclasses.dataclass(frozen=True)
class Request:
    settings_of: Callable[[Path, dict[str, Any]], Settings]  # a checkpoint's, with the overrides
    # Each with its key. They change the episodes, so a stored trial does not serve.
    overrides: dict[str, str] = dataclasses.field(default_factory=dict)
    memory: bool = True
    factory: EnvFactory | None = None  # It may make other episodes too.

    @property
    def changes(self) -> tuple[str, ...]:
        """The overrides that change the environment."""
        keys = {x: key for x, key in self.overrides.items() if key != "env.single_instance"}
        return tuple(
            x
            for x, key in keys.items()
            if under(key, "env", "eval.env_kwargs", "eval.reset_options")
        )


def stored_verdict(run: Outcome) -> Verdict:
    return Verdict(run, trial.stored(RunFolder(run.path), run.summary))


def examine(run: Outcome, neighbours: list[Outcome], request: Request) -> Verdict:
    """`neighbours` are the runs that may be using the same environment."""
    verdict = Verdict(run) if request.overrides or request.factory else stored_verdict(run)
    changes = request.changes
    if request.factory and (given := factory_id(request.factory)) != run.settings["env.id"]:
        changes += (f"env.id={given}",)
    try:
        with _reopened(run, neighbours, request) as (held_out, chosen, name, last):
            if not (held := verdict.trial):
                learner = _learner_in(last, held_out.settings) if last and not changes else None
                held = trial.hold(held_out, chosen, name, learner, (last or chosen)["steps"])
                verdict = Verdict(run, held, changes=changes)
            if request.memory and held_out.settings.model.lstm:
                _require_simulator(held_out.settings)
                curve = memory.measure(held_out, SavedPolicy.of(chosen).model(), held.longest)
                verdict = dataclasses.replace(verdict, memory=curve)
    except Exception as error:  # The user's simulator may raise anything.
        missing = "The memory curve is" if verdict.trial else "The parts that play episodes are"
        why = error if isinstance(error, _MayBePlant) else f"after this error: {describe(error)}"
        return dataclasses.replace(verdict, left_out=f"{missing} left out, {why}")
    return verdict


def _learner_in(checkpoint: dict[str, Any], settings: Settings) -> Learner:
    sizes = Sizes.of(Layout.from_dict(checkpoint["layout"]))
    learner = Learner(PolicyNet(sizes, settings.model), settings)
    learner.load_policy(checkpoint["policy"])
    learner.load_state_dict(checkpoint["training"]["algorithm"])
    return learner


def _require_simulator(settings: Settings) -> None:
    """A run with a controller has one if it evaluated on a copy of its own."""
    if settings.env.single_instance or (settings.data.controller and not settings.eval.every):
        raise _MayBePlant(f"since the policy never learnt to act with less memory. {_IF_SIMULATOR}")


@contextlib.contextmanager
def _reopened(
    run: Outcome, neighbours: list[Outcome], request: Request
) -> Iterator[tuple[HeldOut, dict[str, Any], str, dict[str, Any] | None]]:
    """The run's environment, the chosen checkpoint, its name, and last.pt if that can be read."""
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
        if is_plant(settings) and not is_trained(settings, chosen["steps"], updates):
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
        env = Task(SavedPolicy.of(chosen), settings, request.factory).make_env()
        stack.callback(calls.close, env)
        longest = last["history"]["longest"] if last else 0
        yield HeldOut(env, settings, longest, _SECONDS_PER_PART, episodes), chosen, file.name, last


def _require_idle(runs: list[Outcome], stack: contextlib.ExitStack) -> None:
    for run in runs:
        if run.summary["status"] == "running":
            try:
                stack.enter_context(exclusive(RunFolder(run.path).lock, run.path))
            except Rtd3Error:
                raise Rtd3Error(
                    f"The environment is a single instance, and {run.path} is using it."
                ) from None
