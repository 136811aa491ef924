"""Whether a run has shown that its policy should take the controller's place."""

from statistics import fmean
from typing import Any

from rtd3.evaluation.intervals import clear_sign, clearly_above, clearly_higher
from rtd3.reports.verdict import Verdict
from rtd3.reports.yardsticks import CONTROLLER
from rtd3.runs.folder import RunFolder
from rtd3.training.run import Run


def beats_controller(run: Run, entry: dict[str, Any]) -> bool:
    """Of an evaluation: within the limits, and clearly ahead on the same seeds."""
    returns = [result[1] for result in entry.get("results", ())]
    return not entry.get("excess") and clearly_above(returns, run.history.controller_returns)


def keeps_controller(run: Run) -> bool:
    """By best.pt. Where nothing is evaluated, the training episodes at full freedom decide."""
    if run.history.best:
        return not beats_controller(run, run.history.best)
    feedback = run.trainer.learner.feedback
    is_ahead = clearly_higher(feedback.takeover.free, feedback.takeover.reference)
    return not is_ahead or bool(feedback.broken())


def settle(run: Run, verdict: Verdict | None = None) -> str | None:
    """The last word on a finished run's controller, which summary.json then repeats.

    The verdict's new episodes outweigh the few on which best.pt was picked as the highest of many.
    """
    if not (run.settings.data.controller and run.status == "finished"):
        return None
    keeps, takeover = keeps_controller(run), run.trainer.learner.feedback.takeover
    if verdict and (trial := verdict.trial) and trial.controller:
        is_behind = clear_sign(trial.lead_over(CONTROLLER)) < 0
        keeps = (keeps or is_behind) if verdict.why_unjudged else not verdict.is_fit
        folder = RunFolder(run.folder)
        folder.replace_summary(folder.read_summary() | {"keep_controller": keeps})
    if keeps:
        return "Keep the controller: the policy has not shown that it is better."
    if run.history.best:
        return None
    return (
        f"The policy is ahead: its last {len(takeover.free)} episodes earned "
        f"{fmean(takeover.free):.4g}, and the controller's {fmean(takeover.reference):.4g}."
    )
