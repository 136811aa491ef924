"""The verdict with which a training ends."""

from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.held_out import HeldOut
from rtd3.reports import trial
from rtd3.reports.verdict import Verdict
from rtd3.reports.words import command
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome
from rtd3.settings.plant import is_plant
from rtd3.system.process import StopRequest
from rtd3.system.progress import say
from rtd3.training import handover
from rtd3.training.run import Run

# On a slow environment, each part of the trial may take this share of the training's time,
# or else so many seconds.
_SHARE, _SECONDS = 0.02, 5


def conclude(run: Run, label: str) -> None:
    """Call it once the run is saved. Nothing that goes wrong here undoes that."""
    folder, held, left_out = RunFolder(run.folder), None, None
    if run.status != "finished":
        left_out = "No new episodes were played, since the run was stopped."
    elif not run.settings.eval.every:
        left_out = "No new episodes were played, since evaluation is off."
    elif not (run.history.best and run.may_play(run.history.best["steps"])):
        left_out = "No new episodes were played, since the run ended before it had learnt."
    elif run.envs.is_single:
        left_out = "No new episodes were played, since the environment is a single instance."
    else:
        try:
            trial.store(held := _hold(run), folder)
        except Exception as error:
            left_out = f"Trying it on new episodes failed: {describe(error)}"
    try:
        verdict = Verdict(read_outcome(folder), held, None, left_out)
    except Rtd3Error:  # It was stopped before it had written anything.
        return
    more = f"  The whole picture: {command('report', {'run': run.folder})}"
    for line in filter(None, (handover.settle(run, verdict), *verdict.lines(), more)):
        say(line, label)


def _hold(run: Run) -> trial.Trial:
    history = run.history
    assert history.best
    with StopRequest(at_once=True), run.envs.for_evaluation() as env:
        seconds, may_be_plant = max(_SHARE * history.seconds, _SECONDS), is_plant(run.settings)
        held_out = HeldOut(env, run.settings, history.longest, seconds, None, may_be_plant)
        return trial.hold(held_out, history.best, "best.pt", run.trainer.learner, run.steps)
