"""`tracker=mlflow`. Its server is `MLFLOW_TRACKING_URI`, or else MLflow's local default."""

import itertools
import os
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from filelock import FileLock

from rtd3.system.files import replacing
from rtd3.training.callbacks.tracking import TRACKERS, Points

_STATUS = {"finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}


def _name(text: str) -> str:
    """MLflow takes few characters in a name, and makes a path of it."""
    parts = (re.sub(r"[^\w. -]|^\.+$", "_", part) or "_" for part in text.split("/"))
    return "/".join(parts)[:250]


def _connect(folder: Path) -> Any:
    """The first client of a database makes its tables. Two at once, or a kill, leave it broken."""
    import mlflow

    uri = mlflow.get_tracking_uri()
    if uri.startswith("sqlite:///"):
        file = Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0]))
        if not file.exists():
            with (
                FileLock(f"{file}.lock"),
                TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            ):
                if not file.exists():
                    mlflow.MlflowClient(f"sqlite:///{scratch}/new.db")
                    with replacing(file) as whole:
                        whole.write(Path(scratch, "new.db").read_bytes())
    elif uri.startswith(("postgresql", "mysql", "mssql")):
        with FileLock(folder.parent / ".mlflow.lock"):  # All jobs of a sweep see that folder.
            return mlflow.MlflowClient()
    return mlflow.MlflowClient()


@TRACKERS.register("mlflow")
class MLflow:
    _id = ""

    def open(
        self, project: str, folder: Path, earlier: str | None, settings: dict[str, Any]
    ) -> str:
        # By default, it takes minutes to say that a server is away.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        import mlflow

        self._mlflow, self._client = mlflow, _connect(folder)
        client = self._client
        if not self._id:  # Else an earlier attempt failed further down.
            self._id = (
                earlier
                if earlier and self._exists(earlier)
                else client.create_run(self._experiment(project), run_name=folder.name).info.run_id
            )
        client.update_run(self._id, "RUNNING")
        # A parameter cannot change, so what a resume changes goes into a tag.
        known = client.get_run(self._id).data
        texts = {_name(key): str(value) for key, value in settings.items()}
        params = [
            mlflow.entities.Param(key, x) for key, x in texts.items() if key not in known.params
        ]
        tags = [
            mlflow.entities.RunTag(f"now.{key}", x)
            for key, x in texts.items()
            if known.params.get(key, x) != x or f"now.{key}" in known.tags
        ]
        client.log_batch(self._id, params=params, tags=tags)
        return self._id

    def _exists(self, run: str) -> bool:
        try:
            return bool(self._client.get_run(run).info.lifecycle_stage == "active")
        except self._mlflow.MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return False
            raise

    def _experiment(self, project: str) -> str:
        """A deleted experiment keeps its name and takes no runs, so a number is added."""
        name, numbers = project, itertools.count(2)
        while (
            found := self._client.get_experiment_by_name(name)
        ) and found.lifecycle_stage != "active":
            name = f"{project}-{next(numbers)}"
        try:
            return str(found.experiment_id if found else self._client.create_experiment(name))
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another job was quicker.
                raise
            return str(self._client.get_experiment_by_name(name).experiment_id)

    def log(self, points: Points) -> None:
        now = int(1000 * time.time())
        metrics = [
            self._mlflow.entities.Metric(_name(name), value, now, step)
            for step, values in points
            for name, value in values.items()
        ]
        self._client.log_batch(self._id, metrics)

    def upload(self, file: Path) -> None:
        self._client.log_artifact(self._id, str(file))

    def close(self, status: str) -> None:
        self._client.set_terminated(self._id, _STATUS[status])
