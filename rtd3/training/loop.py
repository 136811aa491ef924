"""The training loop: collect, learn, log, evaluate, save."""

import contextlib
import copy
import dataclasses
import math
import time
from typing import Any

import numpy as np
from torch import Tensor

from rtd3 import checkpoints
from rtd3.deploy.episode import Episode, Rollout, success_rate
from rtd3.envs.make import time_limit
from rtd3.envs.values import success
from rtd3.errors import Interrupted, Rtd3Error, describe
from rtd3.process import Abandoned, StopRequest
from rtd3.progress import Progress
from rtd3.settings import is_other_task
from rtd3.training.agent import Agent
from rtd3.training.annealing import annealed
from rtd3.training.collector import Diverged
from rtd3.training.environments import Environments
from rtd3.training.history import History
from rtd3.training.metrics import Metrics, write_settings
from rtd3.training.run_folder import RunFolder

# Saves paced by time come at least this far apart, and take at most this share of the run.
_SECONDS_BETWEEN_SAVES = 30
_SAVING_SHARE = 0.025
# Steps between checks that `compute_reward` agrees with the rewards that `step` pays.
_REWARD_CHECK_EVERY = 50


class Loop:
    def __init__(
        self, agent: Agent, envs: Environments, history: History, folder: RunFolder, label: str
    ) -> None:
        self.agent, self.envs, self.history, self.folder = agent, envs, history, folder
        self.settings = agent.settings
        self.progress = Progress(self.settings.train.steps, agent.steps, "steps", label)
        self.stop = StopRequest()
        self._clock = time.perf_counter()
        self._save_at = history.seconds + _SECONDS_BETWEEN_SAVES
        self._logged = agent.steps, history.seconds
        self._said: set[str] = set()
        # A resume changes no file but the summary until it has something to show.
        self._adopted, self._summary_before = False, folder.read_summary()
        self._bad_reading = agent.bad_reading()

    def run(self) -> None:
        with self.stop, self.progress:
            try:
                self._open_folder()
                self.metrics = Metrics(self.folder.path, self.agent.steps)
                self._train()
            except BaseException as error:
                with contextlib.suppress(Rtd3Error):  # A full disk must not hide the cause.
                    if isinstance(error, KeyboardInterrupt):
                        self._write_summary("interrupted")
                    elif not self._adopted and self._summary_before.get("status") == "finished":
                        self.folder.replace_summary(self._summary_before)
                    else:
                        self._write_summary("failed", error=describe(error))
                raise
            self._write_summary("finished")
        self.progress.say(
            f"Finished {self.agent.steps:,} steps and {self.agent.algorithm.updates:,} updates in "
            f"{self.history.seconds:.1f} s{self.history.outcome()}. "
            f"The run is in {self.folder.path}"
        )

    def _open_folder(self) -> None:
        # After a kill, best.pt can be newer than last.pt.
        if (found := self._stored_best()) and not is_other_task(found["settings"], self.settings):
            known = self.history.best_return
            if "mean_return" in found and (known is None or found["mean_return"] > known):
                self.history.best = found
        self._write_summary("running")
        if not self.folder.last.exists():
            self._save()

    def _stored_best(self) -> dict[str, Any] | None:
        try:
            return copy.deepcopy(checkpoints.load(self.folder.best))  # It lets go of the file.
        except Rtd3Error:
            return None

    def _adopt(self) -> None:
        """Bring every file in line with last.pt. A kill may come between any two writes."""
        self._adopted, best, found = True, self.history.best, self._stored_best()
        if found and not (best and best["steps"] == found["steps"]):
            kept = self.folder.set_best_aside(found["steps"])
            self.progress.say(f"The earlier best.pt is not this run's best, and is kept as {kept}")
        if best:
            checkpoints.save(self.folder.best, best)
        else:
            self.folder.best.unlink(missing_ok=True)
        self.folder.write_config(self._saved_settings())
        self.folder.write_evaluations(self.history.evaluations)
        write_settings(self.folder.path, self.settings)

    def _train(self) -> None:
        agent, train, every = self.agent, self.settings.train, self.settings.eval.every
        # The updates just before a point is logged report, so that the actor's is among them.
        reporting = math.ceil(self.settings.algo.policy_delay / train.updates_per_step)
        reported: dict[str, Tensor] = {}
        shown = 0.0
        self._clock = time.perf_counter()
        try:
            self._evaluate_if_due()
            while agent.steps < train.steps and not self.history.reached(train.target_return):
                self.stop.check()
                self._collect()
                reported.update(agent.learn(report=-agent.steps % train.log_every < reporting))
                if agent.steps % train.log_every == 0:
                    self._log(reported)
                self._evaluate_if_due()
                seconds = self._tick()
                if self._save_is_due(seconds):
                    self._save()
                if seconds - shown > 0.2:
                    shown = seconds
                    self.progress.show(agent.steps, self.history.latest())
            self._log(reported)
            if every and self.history.evaluated_at < agent.steps:
                self._evaluate()
        except Abandoned:
            raise
        except Interrupted:
            self._save()
            self.progress.say(
                f'Saved at step {agent.steps:,}. Continue with: resume="{self.folder.path}"'
            )
            raise
        self._save()
        self.progress.show(agent.steps, self.history.latest())

    def _tick(self) -> float:
        now = time.perf_counter()
        self.history.seconds += now - self._clock
        self._clock = now
        return self.history.seconds

    def _collect(self) -> None:
        collector, outcome = self.agent.collect()
        self.metrics.add("train/reward", outcome.reward)
        self.metrics.add_info(outcome.info)
        if outcome.ended:
            self.history.add_episode(collector.total_reward, collector.length)
            self.metrics.add("train/return", collector.total_reward)
            self.metrics.add("train/length", collector.length)
            if (succeeded := success(outcome.info)) is not None:
                self.metrics.add("train/success_rate", succeeded)
        hindsight = self.agent.replay.hindsight
        checking = self.agent.steps % _REWARD_CHECK_EVERY == 1
        if news := self.agent.replay.limit.news():
            self.progress.say(f"warning: {news}")
        if not self._bad_reading and (reading := self.agent.bad_reading()):
            self._bad_reading = reading
            self.progress.say(f"warning: {reading}")
        if hindsight and checking:
            self.agent.replay.limit.trust(hindsight.reward_at_goal(collector.lane))
        if hindsight and checking and not hindsight.explains(collector.lane):
            self._say_once(
                "compute_reward does not give the reward that step() pays, and hindsight trains "
                "on compute_reward's. A wrapper that changes rewards needs its own compute_reward."
            )

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.progress.say(text)

    def _log(self, reported: dict[str, Tensor]) -> None:
        steps, seconds = self.agent.steps, self._tick()
        for tag, value in reported.items():
            if tag.startswith("loss/") and not value.isfinite():
                raise Diverged(f"by step {steps}, {tag}")
            self.metrics.add(tag, value.item())
        reported.clear()
        if steps > self._logged[0]:
            rate = (steps - self._logged[0]) / max(seconds - self._logged[1], 1e-9)
            self.metrics.add("speed/steps_per_second", rate)
            for name, now in annealed(self.settings.algo, steps)._asdict().items():
                if getattr(self.settings.algo, f"final_{name}") is not None:
                    self.metrics.add(f"annealed/{name}", now)
        self._logged = steps, seconds
        self.metrics.write(steps)

    def _evaluate_if_due(self) -> None:
        every = self.settings.eval.every
        due = every and self.agent.steps // every > self.history.evaluated_at // every
        if due and not (self.envs.exclusive and self.agent.collectors[0].running):
            self._evaluate()

    def _evaluate(self) -> None:
        agent, settings, seconds = self.agent, self.settings.eval, self._tick()
        agent.check_finite()
        try:
            with self.envs.for_evaluation() as env:
                # An episode that never ends must not stall the run.
                unlimited = settings.max_steps is None and time_limit(env) is None
                cut = max(1000, 10 * self.history.longest) if unlimited else settings.max_steps
                policy = agent.policy()
                seeds = range(settings.seed, settings.seed + settings.episodes)
                episodes = [self._finish(Rollout(policy, env, seed, cut)) for seed in seeds]
        finally:
            self._clock = time.perf_counter()
        if unlimited and any(episode.length == cut for episode in episodes):
            self._say_once(
                "The environment has no time limit, so evaluation cut its episodes short. "
                "Choose their length with eval.max_steps."
            )
        returns = [episode.total_reward for episode in episodes]
        with np.errstate(under="ignore"):
            mean, deviation = float(np.mean(returns)), float(np.std(returns))
        results = {
            "mean_return": mean,
            "std_return": deviation,
            "mean_length": float(np.mean([episode.length for episode in episodes])),
            "success_rate": success_rate(episodes),
        }
        row = {
            "step": agent.steps,
            "updates": agent.algorithm.updates,
            "train_seconds": round(seconds, 3),
        }
        if not self._adopted:
            self._save()
        if self.history.add_evaluation(row | results):
            self.history.best = self._policy_checkpoint() | {"mean_return": mean}
            checkpoints.save(self.folder.best, self.history.best)
        self.folder.write_evaluations(self.history.evaluations)
        self._write_summary("running")
        scalars = {f"eval/{name}": value for name, value in results.items() if value is not None}
        self.metrics.write_now(scalars, agent.steps)
        rate = results["success_rate"]
        self.progress.say(
            f"step {agent.steps:,}: evaluation return {results['mean_return']:.5g} "
            f"+/- {results['std_return']:.3g}{'' if rate is None else f', success {rate:.0%}'}"
        )

    def _finish(self, rollout: Rollout) -> Episode:
        while True:
            self.stop.check()
            if (episode := rollout.advance(0.2)).ended:
                return episode

    def _save_is_due(self, seconds: float) -> bool:
        every = self.settings.checkpoint.every
        if every is None:
            return seconds >= self._save_at
        return every > 0 and self.agent.steps % every == 0

    def _saved_settings(self) -> dict[str, Any]:
        return dataclasses.asdict(dataclasses.replace(self.settings, resume=None))

    def _policy_checkpoint(self) -> dict[str, Any]:
        return {
            "settings": self._saved_settings(),
            "layout": dataclasses.asdict(self.agent.layout),
            "steps": self.agent.steps,
            "policy": {name: x.cpu().clone() for name, x in self.agent.net.state_dict().items()},
        }

    def _save(self) -> None:
        before = self._tick()
        self.agent.check_finite()
        state = {"training": self.agent.state_dict(), "history": self.history.state_dict()}
        checkpoints.save(self.folder.last, self._policy_checkpoint() | state)
        if not self._adopted:
            self._adopt()
        self._write_summary("running")
        after = self._tick()
        self._save_at = after + max(_SECONDS_BETWEEN_SAVES, (after - before) / _SAVING_SHARE)

    def _write_summary(self, status: str, **more: Any) -> None:
        self.folder.write_summary(
            status,
            steps=self.agent.steps,
            updates=self.agent.algorithm.updates,
            train_seconds=round(self.history.seconds, 3),
            best_return=self.history.best_return,
            final_return=self.history.final_return,
            task_from_step=self.history.task_from_step,
            **more,
        )
