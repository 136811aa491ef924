"""Keeping the run's folder in step with the run."""

import copy
import dataclasses
from typing import Any

from rtd3.errors import Rtd3Error, describe
from rtd3.runs import checkpoints
from rtd3.runs.folder import EVAL_COLUMNS, RunFolder
from rtd3.settings.stored import task_changes
from rtd3.training.callback import Callback, Evaluation
from rtd3.training.handover import keeps_controller
from rtd3.training.run import Run

# Saves paced by time come at least this far apart, and take at most this share of the run.
_SECONDS_BETWEEN_SAVES = 30
_SAVING_SHARE = 0.025


class Saving(Callback):
    def __init__(self, run: Run) -> None:
        self._folder = RunFolder(run.folder)
        self._save_at, self._saved = run.history.seconds + _SECONDS_BETWEEN_SAVES, _place(run)
        # A resume changes no file but the summary until it has something to show.
        self._adopted, self._summary_before = False, self._folder.read_summary()

    def step_period(self, run: Run) -> int | None:
        return run.settings.checkpoint.every

    def on_start(self, run: Run) -> None:
        # After a kill, best.pt can be newer than last.pt.
        found = self._stored_best()
        comparable = (
            found and "score" in found and not task_changes(found["settings"], run.settings)
        )
        if found and comparable:
            best = run.history.best or found
            is_alike = found.get("cut") == best.get("cut")
            if found["steps"] > best["steps"] or (is_alike and run.history.is_best(found)):
                run.history.best = found
        self._write_summary(run)

    def on_steps(self, run: Run) -> None:
        if not (self._adopted or self._folder.last.exists()):
            self._save(run)
        every = self.step_period(run)
        due = (
            run.history.seconds >= self._save_at
            if every is None or (every and not run.steps)
            else every and not run.steps % every
        )
        if due and _place(run) > self._saved and not run.is_over:
            self._save(run)

    def on_evaluation(self, run: Run, evaluation: Evaluation) -> None:
        history = run.history
        if not self._adopted:
            self._save(run)
        row = {
            "step": run.steps,
            "updates": run.updates,
            "train_seconds": round(history.seconds, 3),
        }
        history.evaluations.append({name: (row | vars(evaluation))[name] for name in EVAL_COLUMNS})
        if improved := run.new_best:
            history.best = _policy(run) | improved
            checkpoints.save(self._folder.best, history.best)
        self._folder.write_evaluations(history.evaluations)
        self._write_summary(run)
        if improved:
            run.tell("on_checkpoint", self._folder.best)

    def on_end(self, run: Run) -> None:
        failed = run.status == "failed"
        if run.whole and (self._adopted or _place(run) > self._saved or not failed):
            self._save(run)
            if not isinstance(run.error, KeyboardInterrupt) and run.error:
                run.status = "failed"  # A callback may have raised just now.
        if failed and not self._adopted and self._summary_before.get("status") == "finished":
            self._folder.replace_summary(self._summary_before)
        else:
            self._write_summary(run, run.status)

    def _save(self, run: Run) -> None:
        history, before = run.history, run.history.seconds
        with history.timed():
            run.trainer.check_finite()
            state = {"training": run.trainer.state_dict(), "history": history.state_dict()}
            checkpoints.save(self._folder.last, _policy(run) | state)
            if not self._adopted:
                self._adopt(run)
            self._write_summary(run)
        pause = max(_SECONDS_BETWEEN_SAVES, (history.seconds - before) / _SAVING_SHARE)
        self._save_at, self._saved = history.seconds + pause, _place(run)
        run.tell("on_checkpoint", self._folder.last)

    def _stored_best(self) -> dict[str, Any] | None:
        try:
            return copy.deepcopy(checkpoints.load(self._folder.best))  # It lets go of the file.
        except Rtd3Error:
            return None

    def _adopt(self, run: Run) -> None:
        """Bring every file in line with last.pt. A kill may come between any two writes."""
        self._adopted, folder, best, found = (
            True,
            self._folder,
            run.history.best,
            self._stored_best(),
        )
        if found and not (best and best["steps"] == found["steps"]):
            kept = folder.set_best_aside(found["steps"])
            run.progress.say(f"The earlier best.pt is not this run's best, and is kept as {kept}")
        if best:
            checkpoints.save(folder.best, best)
        else:
            folder.best.unlink(missing_ok=True)
        folder.trial.unlink(missing_ok=True)
        folder.write_config(_settings(run))
        folder.write_evaluations(run.history.evaluations)

    def _write_summary(self, run: Run, status: str = "running") -> None:
        history = run.history
        self._folder.write_summary(
            status,
            steps=run.steps,
            updates=run.updates,
            train_seconds=round(history.seconds, 3),
            best_return=history.best_return,
            final_return=history.final_return,
            controller_return=history.controller_return,
            earlier_evaluations=history.earlier_evaluations,
            long_evaluations=history.long_evaluations,
            **({"limits": limits} if (limits := (history.best or {}).get("limits")) else {}),
            **({"keep_controller": keeps_controller(run)} if run.settings.data.controller else {}),
            rare_losses=history.rare_losses,
            single_instance=run.envs.is_single,
            **({"error": describe(run.error)} if run.error and status == "failed" else {}),
        )


def _place(run: Run) -> tuple[int, int]:
    return run.steps, run.updates


def _settings(run: Run) -> dict[str, Any]:
    return dataclasses.asdict(dataclasses.replace(run.settings, resume=None))


def _policy(run: Run) -> dict[str, Any]:
    weights = run.trainer.learner.policy().state_dict()
    return {
        "settings": _settings(run),
        "layout": dataclasses.asdict(run.trainer.layout),
        "steps": run.steps,
        "ranges": run.trainer.ranges,
        "policy": {name: x.cpu().clone() for name, x in weights.items()},
    }
