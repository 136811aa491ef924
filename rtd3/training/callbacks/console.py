"""What a run prints."""

from collections.abc import Iterator

from rtd3.acting.sources.fed import Fed
from rtd3.runs.limits import broken, in_words
from rtd3.training.callback import Callback, Evaluation
from rtd3.training.handover import beats_controller
from rtd3.training.run import Run


class Console(Callback):
    _shown = 0.0

    def on_steps(self, run: Run) -> None:
        if run.history.seconds - self._shown > 0.2 or run.is_over:
            self._shown, returns = run.history.seconds, run.history.recent_returns
            note = f"training return {returns[-1]:.5g}" if returns else ""
            if left := run.trainer.offline_updates_left:
                note = f"{left:,} offline updates to go"
            run.progress.show(run.steps, note)

    def on_evaluation(self, run: Run, evaluation: Evaluation) -> None:
        rate, name = evaluation.success_rate, run.settings.eval.metric.removeprefix("-")
        text = f"evaluation return {evaluation.mean_return:.5g} (std {evaluation.std_return:.3g})"
        if rate is not None:
            text += f", success {rate:.0%}"
        if name.startswith("info/") and (key := name.removeprefix("info/")) in evaluation.info:
            text += f", {name} {evaluation.info[key]:.5g}"
        means, limits = run.latest["limits"], run.settings.train.info_limits
        text += "".join(f", {in_words(name, means, limits)}" for name in means)
        if run.settings.data.controller and not beats_controller(run, run.latest):
            mark = run.history.controller_return
            is_ahead = mark is not None and evaluation.mean_return > mark
            is_unclear = is_ahead and not run.latest.get("excess")
            text += f"; {'its lead may be luck, so ' * is_unclear}keep the controller"
        run.progress.say(f"step {run.steps:,}: {text}")

    def on_end(self, run: Run) -> None:
        best, metric = run.history.best_return, run.settings.eval.metric
        if run.status == "finished":
            mark = run.history.controller_return
            which = "best return" if metric == "return" else f"the best by {metric} has the return"
            outcome = "" if best is None else f"; {which} {best:.5g}"
            outcome += "" if mark is None or best is None else f", and the controller's {mark:.5g}"
            run.progress.say(
                f"Finished {run.steps:,} steps and {run.updates:,} updates in "
                f"{run.history.seconds:.1f} s{outcome}. The run is in {run.folder}"
            )
            for caution in _cautions(run):
                run.progress.say(caution)
        elif run.whole:
            key = "folder" if isinstance(run.trainer.source, Fed) else "resume"
            run.progress.say(f'Saved at step {run.steps:,}. Continue with: {key}="{run.folder}"')


def _cautions(run: Run) -> Iterator[str]:
    best, limits = run.history.best, run.settings.train.info_limits
    means = best.get("limits", {}) if best else run.trainer.learner.feedback.broken()
    if passed := ", ".join(in_words(name, means, limits) for name in broken(means, limits)):
        yield (
            f"warning: No policy kept within its limits. best.pt comes nearest, with {passed}."
            if best
            else f"warning: The latest episodes were not within the limits: {passed}."
        )
