"""Turning a run's events into points for its charts."""

from rtd3.learner.schedules import annealed
from rtd3.spaces.columns import Episode
from rtd3.spaces.values import Means
from rtd3.training.callback import Callback, Evaluation
from rtd3.training.run import Run


class Charting(Callback):
    """A point is a mean over `train.log_every` steps, or comes from the latest update."""

    def on_start(self, run: Run) -> None:
        self._since, self._rewards = (run.steps, run.history.seconds), 0.0
        self._means, self._latest = Means(), dict[str, float]()

    def step_period(self, run: Run) -> int:
        return run.settings.train.log_every

    def on_episode(self, run: Run, episode: Episode) -> None:
        self._means.add({"train/return": episode.total_reward, "train/length": episode.length})
        if episode.success is not None:
            self._means.add({"train/success_rate": episode.success})

    def on_steps(self, run: Run) -> None:
        if run.chunk:
            self._rewards += sum(run.chunk.reward.tolist())
            self._latest |= run.metrics
            for numbers in run.chunk.numbers:
                self._means.add(numbers)
        steps, seconds = run.steps - self._since[0], run.history.seconds - self._since[1]
        if not steps or (run.steps % self.step_period(run) and not run.is_over):
            return
        values = self._means.result() | self._latest | run.trainer.learner.feedback.charts()
        values["train/reward"] = self._rewards / steps
        values["speed/steps_per_second"] = steps / max(seconds, 1e-9)
        for name, now in annealed(run.settings.algo, run.steps)._asdict().items():
            if getattr(run.settings.algo, f"final_{name}") is not None:
                values[f"annealed/{name}"] = now
        self.on_start(run)
        run.tell("on_log", values)

    def on_evaluation(self, run: Run, evaluation: Evaluation) -> None:
        results = {k: x for k, x in vars(evaluation).items() if k not in ("info", "score")}
        results |= {f"info/{key}": value for key, value in evaluation.info.items()}
        points = {f"eval/{name}": x for name, x in results.items() if x is not None}
        for name, mean in run.latest["limits"].items():
            points[f"{name.replace('info', 'limits', 1)}/evaluated"] = mean
        run.tell("on_log", points)
