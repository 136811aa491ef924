"""The run as its callbacks see it."""

import copy
from pathlib import Path
from typing import Any

from rtd3.acting.curriculum import method_of
from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.errors import Rtd3Error
from rtd3.runs import checkpoints
from rtd3.runs.history import History
from rtd3.settings.plant import is_plant, is_trained
from rtd3.settings.schema import ENDLESS
from rtd3.spaces.columns import Chunk
from rtd3.system.process import Abandoned, StopRequest
from rtd3.system.progress import Progress
from rtd3.training.environments import Environments
from rtd3.training.trainer import Trainer


class Run:
    """docs/callbacks.md lists what is public."""

    def __init__(
        self, trainer: Trainer, envs: Environments, history: History, folder: Path, label: str
    ) -> None:
        self.trainer, self.envs, self.history, self.folder = trainer, envs, history, folder
        self.settings = trainer.settings
        self.status = "running"  # and in the end "finished", "interrupted" or "failed"
        total = self.settings.train.steps
        self.progress = Progress(None if total == ENDLESS else total, trainer.steps, "steps", label)
        self.signals = StopRequest()
        self.chunk: Chunk | None = None  # the latest steps
        self.metrics: dict[str, float] = {}  # of their updates, if a point is due soon
        self.latest: dict[str, Any] = {}  # what best.pt would say of the latest evaluation
        self.new_best: dict[str, Any] | None = None  # what the latest evaluation changes in best.pt
        self.stopping = False
        self.error: BaseException | None = None  # why it ends early
        self.whole = True  # False once it has ended in the middle of a step or an update
        self.callbacks: list[Any] = []
        self.built_in: list[Any] = []  # those of them that are rtd3's own
        self.periods: set[int] = set()  # the steps at whose multiples they want `on_steps`
        self._telling: list[str] = []  # the events under way
        self._said: set[str] = set()

    @property
    def steps(self) -> int:
        return self.trainer.steps

    @property
    def updates(self) -> int:
        return self.trainer.learner.updates

    def policy(self) -> Policy:
        """The policy as it is now, without exploration. Further training does not change it."""
        return Policy(
            NetModel(copy.deepcopy(self.trainer.learner.policy()).cpu(), self.trainer.layout),
            self.trainer.ranges,
        )

    def log(self, name: str, value: float) -> None:
        """Add a point to the chart `name`, in TensorBoard and the tracker."""
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise Rtd3Error(f"run.log({name!r}, {value!r:.100}): give one number.") from None
        # A point that is derived from another is not told to the user again, or it would never end.
        self.tell("on_log", {str(name): number}, users="on_log" not in self._telling)

    def call(self, name: str, *arguments: Any) -> None:
        """Call that method on every training copy of the environment, before its next episode."""
        if name not in self.trainer.job.calls:
            method_of(self.envs.copies[0], str(name))
        try:
            stored = checkpoints.plain(copy.deepcopy(arguments))
        except (Rtd3Error, TypeError):
            raise Rtd3Error(
                f"run.call({name!r}) got {arguments!r:.100}. A checkpoint keeps its arguments, so "
                "give numbers, text, arrays of numbers, or lists and dicts of those."
            ) from None
        self.trainer.call((name, stored))

    def stop(self) -> None:
        """End the run after this event, as if it had taken all its steps."""
        self.stopping = True

    @property
    def is_over(self) -> bool:
        train = self.settings.train
        is_done = self.steps >= train.steps and not self.trainer.offline_updates_left
        return self.stopping or is_done or self.history.reached(train.target_return)

    def may_play(self, steps: int) -> bool:
        """Whether the policy from after so many steps may play episodes on its own."""
        spared = is_plant(self.settings, self.envs.is_single)
        return not spared or is_trained(self.settings, steps, self.updates)

    def warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.progress.say(f"warning: {text}")

    def tell(self, event: str, *details: Any, users: bool = True) -> None:
        """A user's callback that raises leaves the run whole, so that can be saved first."""
        for callback in self.callbacks if users else self.built_in:
            self._telling.append(event)
            try:
                getattr(callback, event)(self, *details)
            except BaseException as error:
                if isinstance(error, Abandoned) or any(callback is x for x in self.built_in):
                    raise
                if isinstance(error, SystemExit):  # Exit code 0 would pass for a finished job.
                    name = type(callback).__name__
                    error = Rtd3Error(f"{name} called sys.exit. To end a run, call run.stop().")
                self.error = self.error or error
            finally:
                self._telling.pop()
