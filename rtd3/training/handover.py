"""Whether a run has shown that its policy should take the controller's place."""

from typing import Any

from rtd3.evaluation.intervals import clearly_above, clearly_higher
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
