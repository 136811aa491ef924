"""Evaluating the policy as it trains."""

import math
from statistics import fmean
from typing import Any

from rtd3.acting.policy import Policy
from rtd3.data.controller import Controller
from rtd3.errors import Rtd3Error, suggest
from rtd3.evaluation import comparison
from rtd3.evaluation.compliance import Compliance, affordable
from rtd3.evaluation.play import play_all
from rtd3.evaluation.rollout import mean_info, step_limit
from rtd3.runs.limits import excess
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.spaces.columns import Episode
from rtd3.training.callback import Callback, Evaluation
from rtd3.training.evaluations import evaluation_of
from rtd3.training.run import Run


class Evaluating(Callback):
    def __init__(self) -> None:
        self._reported = {"return", "success"}  # and the numbers that `info` has held

    def step_period(self, run: Run) -> int:
        return run.settings.eval.every

    def on_steps(self, run: Run) -> None:
        every, last = self.step_period(run), run.history.evaluated_at
        if run.chunk and "info/" in run.settings.eval.metric:
            self._reported.update(*run.chunk.numbers)
        if not every or run.error:
            return
        _check_workers(run)  # One that cannot start is known before it is needed.
        waits = run.envs.exclusive and run.trainer.source.is_running(0)
        if run.settings.data.controller and run.history.controller_return is None and not waits:
            _evaluate_controller(run)
        latest = run.history.latest_evaluation
        if not run.steps:
            is_new = run.updates > (latest["updates"] if latest else 0)
            due = is_new and not run.trainer.offline_updates_left
        elif last == run.steps and latest:
            due = False
        else:
            # A policy that is still learning from the controller is not let loose on the plant.
            waits |= (
                bool(run.settings.data.controller) and run.steps < run.settings.train.warmup_steps
            )
            due = run.is_over or (run.steps // every > last // every and not waits)
        if due and run.may_play(run.steps):
            if run.settings.data.controller and run.history.controller_cut not in (None, _cut(run)):
                _evaluate_controller(run)
            run.tell("on_evaluation", self._evaluate(run))

    def _evaluate(self, run: Run) -> Evaluation:
        run.trainer.check_finite()
        episodes = _episodes(run, policy := run.policy())
        entry, best = self._entry(run, episodes), run.history.best
        run.history.note_longest(run.steps, entry["longest"], entry["cut"])
        run.new_best = None
        if best and not run.may_play(best["steps"]):
            run.history.best = None
        elif best and not _holds_under(best, entry["cut"]):
            again = _episodes(run, SavedPolicy.of(best).policy())
            run.new_best = run.history.best = best | self._entry(run, again)
        run.latest = entry
        if _wins(run, policy, entry, _cannot_rank(run, episodes)):
            run.new_best = entry
        run.history.latest_excess = entry["excess"]
        return evaluation_of(episodes, run.settings.eval.metric)

    def _entry(self, run: Run, episodes: list[Episode]) -> dict[str, Any]:
        """What best.pt says of its policy's evaluation."""
        evaluation = evaluation_of(episodes, run.settings.eval.metric)
        self._reported.update(mean_info(episodes))
        if evaluation.score == -math.inf:
            self._unreported(run)
        results = _results(run, episodes)
        return {
            "score": evaluation.score,
            "mean_return": evaluation.mean_return,
            "results": results,
            **_limits(run, results),
            "cut": _cut(run),
            "longest": max(episode.length for episode in episodes),
        }

    def _unreported(self, run: Run) -> None:
        metric = run.settings.eval.metric
        name, best = metric.removeprefix("-"), run.history.best
        if not (name in self._reported or (best and math.isfinite(best["score"]))):
            raise Rtd3Error(
                f"eval.metric={metric}, but the environment's info has held no such number."
                f"{suggest(name, self._reported)} Resume the run with another eval.metric."
            )
        run.warn(f"eval.metric={metric}: an evaluation did not report it, and so ranks last.")


def _results(run: Run, episodes: list[Episode]) -> list[comparison.Result]:
    settings = run.settings
    return [
        comparison.result_of(x, settings.eval.metric, settings.train.info_limits) for x in episodes
    ]


def _limits(run: Run, results: list[comparison.Result]) -> dict[str, Any]:
    means = comparison.limited_means(results, limits := run.settings.train.info_limits)
    return {"limits": means, "excess": excess(means, limits)}


def _cut(run: Run) -> int | None:
    """The step at which rtd3 ends an episode that has no time limit. It grows with training's."""
    if run.settings.eval.max_steps:
        return None
    return step_limit(None, run.envs.evaluated, run.history.longest)


def _holds_under(best: dict[str, Any], cut: int | None) -> bool:
    """Whether the best's episodes would be the same under this `cut`."""
    if cut is None or best.get("cut") == cut:
        return True
    return bool(best.get("cut") and best["longest"] < min(best["cut"], cut))


def _cannot_rank(run: Run, episodes: list[Episode]) -> bool:
    """Where a rare loss seldom shows in an evaluation, the policy that risks it would win."""
    steps, outliers = sum(episode.length for episode in episodes), run.trainer.replay.outliers
    run.history.rare_losses = outliers.hides_losses(steps)
    if blind := run.history.rare_losses and run.settings.eval.metric == "return":
        run.warn(
            "Training has met rare losses that an evaluation is too short to see, so best.pt is "
            "the latest policy. More eval.episodes would see them."
        )
    return blind


def _wins(run: Run, policy: Policy, entry: dict[str, Any], by_age: bool) -> bool:
    """The limits come first. After them the score decides, or else the newer one wins `by_age`."""
    settings, best = run.settings.eval, run.history.best
    usual = 0 if run.envs.is_single else comparison.ROUNDS
    rounds = usual if settings.playoffs is None else settings.playoffs
    if not best:
        return True

    def contender(who: Policy, steps: int, its: dict[str, Any]) -> comparison.Contender:
        def play(numbers: range) -> list[comparison.Result]:
            episodes = _episodes(run, who, numbers)
            its["longest"] = max(its.get("longest", 0), *(x.length for x in episodes))
            its.update(_limits(run, its["results"] + (results := _results(run, episodes))))
            return results

        return comparison.Contender(steps, its.setdefault("results", []), play)

    new = contender(policy, run.steps, entry)
    old = contender(SavedPolicy.of(best).policy(), best["steps"], best)

    def is_ahead() -> bool:
        is_scored = math.isfinite(entry["score"]) and math.isfinite(best["score"])
        if by_age or not (rounds and is_scored):
            return by_age or run.history.is_best(entry)
        best["cut"] = entry["cut"]
        return comparison.wins(new, old, settings.episodes, rounds)

    if not (limits := run.settings.train.info_limits):
        return is_ahead()
    least = (1 + rounds) * settings.episodes
    may_go_on = rounds and settings.playoffs is None
    most = max(least, affordable(run.steps, entry["longest"]) if may_go_on else 0)
    test = Compliance(limits, run.trainer.learner.feedback.deviations, least, most)
    if not any(theirs := test.of(old)):  # The longest test comes last.
        return not entry["excess"] and is_ahead() and not any(test.of(new))
    return is_ahead() if (own := test.of(new)) == theirs else own < theirs


def _evaluate_controller(run: Run) -> None:
    episodes = _episodes(run, Controller(str(run.settings.data.controller), run.trainer.layout))
    run.history.controller_returns = [x.total_reward for x in episodes]
    run.history.controller_return = mark = fmean(run.history.controller_returns)
    cut = _cut(run)
    run.history.controller_cut = cut if any(x.length == cut for x in episodes) else None
    run.progress.say(f"The controller's evaluation return, the mark to beat: {mark:.5g}")
    run.tell("on_log", {"eval/controller_return": mark})


def _episodes(run: Run, policy: Policy | Controller, numbers: range | None = None) -> list[Episode]:
    settings = run.settings.eval
    numbers = numbers or range(settings.episodes)
    seeds = range(settings.seed + numbers.start, settings.seed + numbers.stop)
    with run.envs.players() as pool:
        cut = settings.max_steps or _cut(run)
        episodes = play_all(pool, seeds, cut, policy, run.signals.check)
    _check_workers(run)
    if run.envs.exclusive:
        run.trainer.source.was_lent()
    if cut != settings.max_steps and any(episode.length == cut for episode in episodes):
        run.warn(
            "The environment has no time limit, so evaluation cut its episodes short. "
            "Choose their length with eval.max_steps."
        )
    return episodes


def _check_workers(run: Run) -> None:
    if pool := run.envs.evaluators:
        list(pool.answers(0))
        for warning in pool.warnings():
            run.warn(f"At step {run.steps:,}: {warning}")
        pool.check()
