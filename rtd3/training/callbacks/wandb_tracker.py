"""`tracker=wandb`. The account and the mode come from the `WANDB_*` variables."""

import functools
import os
from pathlib import Path
from typing import Any

from rtd3.training.callbacks.tracking import SECONDS_TO_END, TRACKERS, Points


@TRACKERS.register("wandb")
class WeightsAndBiases:
    def open(
        self, project: str, folder: Path, earlier: str | None, settings: dict[str, Any]
    ) -> str:
        # So W&B gives up, and closes its log for `wandb sync`, before its process is ended.
        os.environ.setdefault("WANDB_FINISH_TIMEOUT", str(0.75 * SECONDS_TO_END))
        os.environ.setdefault("WANDB_FINISH_TIMEOUT_RAISES", "true")
        import wandb

        start = functools.partial(
            wandb.init,
            project=project,
            name=folder.name,
            dir=folder,
            settings=wandb.Settings(console="off"),
        )
        try:
            self._run = start(id=earlier, resume="allow" if earlier else None)
        except wandb.Error:  # The id of a deleted run is refused, or only times out.
            if not earlier:
                raise
            self._run = start()
        self._run.config.update(settings, allow_val_change=True)
        # W&B's own step may never go back, and a resume after a kill does.
        self._run.define_metric("*", step_metric="steps")
        return str(self._run.id)

    def log(self, points: Points) -> None:
        for step, values in points:
            self._run.log({**values, "steps": step})

    def upload(self, file: Path) -> None:
        self._run.log_artifact(
            file, f"{self._run.id}-{file.stem}", "model" if file.suffix == ".pt" else "config"
        )

    def close(self, status: str) -> None:
        import wandb

        try:
            self._run.finish(exit_code=int(status != "finished"))
        finally:
            wandb.teardown()
