"""Evaluating the policy as it trains."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from statistics import fmean

import numpy as np

from rtd3.acting.episode import Rollout, mean_info, step_limit, success_rate
from rtd3.acting.policy import Policy
from rtd3.acting.sources.parallel import Parallel
from rtd3.callback import Callback, Evaluation
from rtd3.envs.columns import Episode
from rtd3.envs.controller import Controller
from rtd3.errors import Rtd3Error, suggest
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.training import playoff
from rtd3.training.run import Run


class Evaluating(Callback):
    def __init__(self) -> None:
        self._reported: set[str] = set()  # the numbers that `info` has held

    def step_period(self, run: Run) -> int:
        return run.settings.eval.every

    def on_steps(self, run: Run) -> None:
        every, last = self.step_period(run), run.history.evaluated_at
        if run.chunk and "info/" in run.settings.eval.metric:
            self._reported.update(*run.chunk.numbers)
        if not every or run.error:
            return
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
        if due:
            run.tell("on_evaluation", self._evaluate(run))

    def _evaluate(self, run: Run) -> Evaluation:
        run.trainer.check_finite()
        episodes = _episodes(run, policy := run.policy())
        returns, info = [episode.total_reward for episode in episodes], mean_info(episodes)
        with np.errstate(under="ignore"):
            mean, deviation = float(np.mean(returns)), float(np.std(returns))
        rate, length = success_rate(episodes), float(np.mean([x.length for x in episodes]))
        score = self._score(run, {"return": mean, "success": rate, **info})
        results = [playoff.result_of(x, run.settings.eval.metric) for x in episodes]
        won = _wins(run, policy, results, score, mean)
        run.new_best = {"score": score, "mean_return": mean, "results": results} if won else None
        by_key = {name.removeprefix("info/"): value for name, value in info.items()}
        return Evaluation(mean, deviation, length, rate, by_key, score)

    def _score(self, run: Run, results: dict[str, float | None]) -> float:
        metric = run.settings.eval.metric
        name, best = metric.removeprefix("-"), run.history.best
        self._reported.update(results)
        if (value := results.get(name)) is not None:
            return value if name == metric else -value
        if not (name in self._reported or (best and math.isfinite(best["score"]))):
            raise Rtd3Error(
                f"eval.metric={metric}, but the environment's info has held no such number."
                f"{suggest(name, self._reported)} Resume the run with another eval.metric."
            )
        run.warn(f"eval.metric={metric}: an evaluation did not report it, and so ranks last.")
        return -math.inf


def _wins(
    run: Run, policy: Policy, results: list[playoff.Result], score: float, mean_return: float
) -> bool:
    settings, best = run.settings.eval, run.history.best
    usual = 0 if run.envs.is_single else playoff.ROUNDS
    rounds = usual if settings.playoffs is None else settings.playoffs
    if not (rounds and best and math.isfinite(score) and math.isfinite(best["score"])):
        return run.history.is_best(score, mean_return)

    def player(who: Policy) -> Callable[[range], list[playoff.Result]]:
        return lambda numbers: [
            playoff.result_of(x, settings.metric) for x in _episodes(run, who, numbers)
        ]

    return playoff.wins(
        playoff.Contender(run.steps, results, player(policy)),
        playoff.Contender(
            best["steps"], best.setdefault("results", []), player(SavedPolicy.of(best).policy())
        ),
        settings.episodes,
        rounds,
    )


def _evaluate_controller(run: Run) -> None:
    episodes = _episodes(run, Controller(str(run.settings.data.controller), run.trainer.layout))
    run.history.controller_return = mark = fmean(x.total_reward for x in episodes)
    run.progress.say(f"The controller's evaluation return, the mark to beat: {mark:.5g}")
    run.tell("on_log", {"eval/controller_return": mark})


def _episodes(run: Run, policy: Policy | Controller, numbers: range | None = None) -> list[Episode]:
    settings, source = run.settings.eval, run.trainer.source
    numbers = numbers or range(settings.episodes)
    seeds = range(settings.seed + numbers.start, settings.seed + numbers.stop)
    in_workers = isinstance(source, Parallel)
    with nullcontext(run.envs.copies[0]) if in_workers else run.envs.for_evaluation() as env:
        cut = step_limit(settings.max_steps, env, run.history.longest)
        if isinstance(source, Parallel):
            episodes = source.evaluators.episodes(policy, seeds, cut, run.signals.check)
            for warning in source.warnings():
                run.warn(warning)
        else:
            applied = run.settings.env.applied_action
            rollouts = (Rollout(policy, env, seed, cut, applied_key=applied) for seed in seeds)
            episodes = [_to_its_end(run, rollout) for rollout in rollouts]
    if run.envs.exclusive:
        source.was_lent()
    if cut != settings.max_steps and any(episode.length == cut for episode in episodes):
        run.warn(
            "The environment has no time limit, so evaluation cut its episodes short. "
            "Choose their length with eval.max_steps."
        )
    return episodes


def _to_its_end(run: Run, rollout: Rollout) -> Episode:
    run.signals.check()
    while not (episode := rollout.advance(0.2)).ended:
        run.signals.check()
    return episode
