"""The training loop: collect, learn, and tell the callbacks."""

import contextlib
from collections.abc import Iterator

from rtd3.errors import Interrupted, Rtd3Error, WorkersFailed
from rtd3.settings.pace import updates_due
from rtd3.system.process import Abandoned
from rtd3.training.run import Run

_OFFLINE_AT_ONCE = 20  # updates


def train(run: Run) -> None:
    with run.signals, run.progress:
        with noting_errors(run):
            begin(run)
            while not (run.is_over or run.error):
                advance(run)
            if not run.error and run.steps < run.settings.train.steps:
                run.tell("on_steps", users=False)  # What is due at a run's last step.
        end(run)
    if run.error:
        raise run.error


@contextlib.contextmanager
def noting_errors(run: Run) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        run.error = error
        run.whole = isinstance(error, Interrupted | WorkersFailed) and not isinstance(
            error, Abandoned
        )


def begin(run: Run) -> None:
    """All that comes before the first step."""
    run.tell("on_start")
    run.periods = {period for x in run.callbacks if (period := x.step_period(run))}
    run.tell("on_steps")  # A resume may have something due at once.
    _learn_offline(run)


def advance(run: Run, learns: bool = True) -> None:
    """Take some steps, and make the updates that they earn."""
    trainer, train = run.trainer, run.settings.train
    run.signals.check()
    until = min(train.steps, *(run.steps + n - run.steps % n for n in run.periods))
    with run.history.timed():
        run.chunk = trainer.collect(until)
        if run.chunk and learns:
            # The updates just before a point is logged report, so that the actor's is among them.
            point = min(run.steps + -run.steps % train.log_every, train.steps)
            left = updates_due(train, point) - updates_due(train, run.steps)
            run.metrics = trainer.learn(report=left < run.settings.algo.policy_delay)
    for warning in trainer.warnings():
        run.warn(warning)
    if not run.chunk:
        return
    for episode in run.chunk.episodes:
        run.history.add_episode(episode.total_reward, episode.length)
        run.tell("on_episode", episode)
    run.tell("on_steps")
    run.chunk = None


def _learn_offline(run: Run) -> None:
    trainer = run.trainer
    while trainer.offline_updates_left and not (run.is_over or run.error):
        run.signals.check()
        with run.history.timed():
            metrics = trainer.learn_offline(_OFFLINE_AT_ONCE)
        for warning in trainer.warnings():
            run.warn(warning)
        if not trainer.offline_updates_left:
            run.tell("on_log", metrics)
        run.tell("on_steps")


def end(run: Run) -> None:
    def status() -> str:
        stopped = isinstance(run.error, KeyboardInterrupt)
        return "interrupted" if stopped else "failed" if run.error else "finished"

    run.status = status()
    try:
        run.tell("on_end")
    except BaseException as error:  # The last save failed. Those after it must still hear of it.
        run.error, run.whole = error if run.whole else run.error, False
        run.status = status()
        with contextlib.suppress(Rtd3Error):  # A full disk must not hide the cause.
            run.tell("on_end")
