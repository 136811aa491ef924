"""Reinforcement learning with memory. The names in `__all__` are the whole public interface."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtd3.errors import Rtd3Error
from rtd3.training.callback import Callback, Evaluation
from rtd3.version import __version__ as __version__

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from os import PathLike

    from gymnasium import Space

    from rtd3.acting.policy import Policy
    from rtd3.cli.agent import Agent
    from rtd3.cli.report import Report
    from rtd3.envs.check import Findings
    from rtd3.envs.make import EnvFactory

__all__ = [
    "Agent",
    "Callback",
    "Rtd3Error",
    "check",
    "evaluate",
    "export",
    "load",
    "report",
    "train",
]

# The functions import late, so that `import rtd3` and an ONNX policy need no torch.


def __getattr__(name: str) -> Any:
    if name != "Agent":
        raise AttributeError(f"module 'rtd3' has no attribute {name!r}")
    from rtd3.cli.agent import Agent

    return Agent


def train(
    *overrides: str,
    env: EnvFactory | None = None,
    callbacks: Sequence[Callback] = (),
    episodes: Iterable[Any] | None = None,
    observation_space: Space[Any] | None = None,
    action_space: Space[Any] | None = None,
) -> Path:
    """Train with Hydra overrides such as "train.steps=20000", and return the run's folder.

    `env` is a function that returns a new Gymnasium environment each time it is called.
    `callbacks` hear of the run's events, after those that the setting of that name lists.
    `episodes` are recorded ones, each a mapping or an object with Minari's fields.
    `observation_space` and `action_space` are the records', for a run without an environment.
    """
    from rtd3.cli.from_python import call
    from rtd3.cli.train import train_once

    spaces = {"observation_space": observation_space, "action_space": action_space}
    with call(env):
        return train_once(list(overrides), None, env, callbacks, episodes, spaces)


def check(*overrides: str, env: EnvFactory | None = None) -> Findings:
    """`rtd3 check`. The result has `problems` and `warnings`, which are lists of text."""
    from rtd3.cli.check import checked
    from rtd3.cli.from_python import call

    with call(env):
        return checked(list(overrides), None, env)


def evaluate(
    run: str | PathLike[str], *overrides: str, env: EnvFactory | None = None
) -> Evaluation:
    """`rtd3 eval`. The result is what a callback's `on_evaluation` gets, with `mean_return`."""
    from rtd3.cli.eval import evaluation
    from rtd3.cli.from_python import call, paths

    with call(env):
        return evaluation([*paths(run=run), *overrides], None, env)


def report(run: str | PathLike[str], *overrides: str, env: EnvFactory | None = None) -> Report:
    """`rtd3 report`. The result has `page`, a path, and `findings`. A notebook shows the page."""
    from rtd3.cli.from_python import call, paths
    from rtd3.cli.report import report

    with call(env):
        return report([*paths(run=run), *overrides], None, env)


def export(
    run: str | PathLike[str], out: str | PathLike[str], env: EnvFactory | None = None
) -> Path:
    """`rtd3 export`. It returns the path of the file."""
    from rtd3.cli.export import export
    from rtd3.cli.from_python import call, paths

    with call(env):
        return export(paths(run=run, out=out), None, env)


def load(path: str | PathLike[str]) -> Policy:
    """Load the policy of a run folder (its best checkpoint), a checkpoint or an ONNX file."""
    if Path(path).suffix.lower() == ".onnx":
        from rtd3.exports.onnx_policy import read_onnx

        return read_onnx(Path(path))
    from rtd3.runs.saved_policy import SavedPolicy

    return SavedPolicy.read(Path(path)).policy(warns=True)
