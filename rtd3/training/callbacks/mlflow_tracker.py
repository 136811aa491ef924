"""`tracker=mlflow`. Its server is `MLFLOW_TRACKING_URI`, or else MLflow's local default."""

import os
import re
import time
from pathlib import Path
from typing import Any

from rtd3.training.callbacks.tracking import TRACKERS, Points

_STATUS = {"finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}


def _name(text: str) -> str:
    """MLflow takes few characters in a name, and makes a path of it."""
    parts = (re.sub(r"[^\w. -]|^\.+$", "_", part) or "_" for part in text.split("/"))
    return "/".join(parts)[:250]


@TRACKERS.register("mlflow")
class MLflow:
    """Through a client, so a run that the calling program has open is left alone."""

    def open(
        self, project: str, folder: Path, earlier: str | None, settings: dict[str, Any]
    ) -> str:
        # By default, a server that is away holds each call up for minutes.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        import mlflow

        self._entities, self._client = mlflow.entities, mlflow.MlflowClient()
        client = self._client
        if earlier:
            client.update_run(earlier, "RUNNING")
        elif not client.get_experiment_by_name(project):
            try:
                client.create_experiment(project)
            except mlflow.MlflowException:  # Another job of the sweep may have been quicker.
                if not client.get_experiment_by_name(project):
                    raise
        experiment = client.get_experiment_by_name(project)
        self._id: str = (
            earlier or client.create_run(experiment.experiment_id, run_name=folder.name).info.run_id
        )
        # A parameter cannot change, so what a resume changes goes into a tag.
        known = client.get_run(self._id).data
        texts = {_name(key): str(value) for key, value in settings.items()}
        params = [
            self._entities.Param(key, x) for key, x in texts.items() if key not in known.params
        ]
        tags = [
            self._entities.RunTag(f"now.{key}", x)
            for key, x in texts.items()
            if known.params.get(key, x) != x or f"now.{key}" in known.tags
        ]
        client.log_batch(self._id, params=params, tags=tags)
        return self._id

    def log(self, points: Points) -> None:
        now = int(1000 * time.time())
        metrics = [
            self._entities.Metric(_name(name), value, now, step)
            for step, values in points
            for name, value in values.items()
        ]
        self._client.log_batch(self._id, metrics)

    def upload(self, file: Path) -> None:
        self._client.log_artifact(self._id, str(file))

    def close(self, status: str) -> None:
        self._client.set_terminated(self._id, _STATUS[status])
