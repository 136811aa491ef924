"""`tracker=wandb`. The account and the mode come from the `WANDB_*` variables."""

from pathlib import Path
from typing import Any

from rtd3.training.callbacks.tracking import TRACKERS, Points


@TRACKERS.register("wandb")
class WeightsAndBiases:
    def open(
        self, project: str, folder: Path, earlier: str | None, settings: dict[str, Any]
    ) -> str:
        import wandb

        self._run = wandb.init(
            project=project,
            name=folder.name,
            id=earlier,
            resume="allow" if earlier else None,
            dir=folder,
            reinit="create_new",  # A run that the calling program has open is left alone.
            settings=wandb.Settings(console="off"),
        )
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
        self._run.finish(exit_code=int(status != "finished"))
