"""One job of a sweep, whichever launcher runs it.

The training gets a process of its own. So a crash takes no other job with it, and no job
inherits what another left behind in a launcher's worker: each equals the same run started alone.
"""

import contextlib
import dataclasses
import json
import math
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rtd3.config.compose import explained, resolved, to_settings
from rtd3.config.saved import read_config
from rtd3.errors import Rtd3Error, describe
from rtd3.files import write_text
from rtd3.progress import say
from rtd3.settings import Settings, changes
from rtd3.training.run_folder import RunFolder


@dataclass(frozen=True)
class Job:
    """Hydra's task function. The launcher sends it to its workers."""

    records: Path  # where each job says how it ended
    working_directory: Path
    python_path: list[str]
    # The host and process of the sweep, if jobs are to end with it.
    owner: tuple[str, int] | None

    @property
    def go_ahead(self) -> Path:
        """Jobs save and stop when this file is gone, wherever they run."""
        return self.records / "go"

    def __call__(self, config: DictConfig) -> float:
        """Returns the score for a sweeper. It never raises, which would stop the other jobs."""
        hydra = HydraConfig.get()
        folder = RunFolder(self.working_directory / hydra.runtime.output_dir)
        label = f"[job {hydra.job.num}] "
        overrides = [str(override) for override in hydra.overrides.task]
        error = None
        try:
            with explained([]):
                settings = to_settings(resolved(config))
            if not self._wanted():
                error = "not started"
            elif _finished(folder, settings):
                say("Finished already.", label)
            else:
                say(" ".join(overrides), label)
                error = self._train(settings, folder, label)
        except Exception as failure:
            error = describe(failure)
            say(f"Failed: {error}", label)
            with contextlib.suppress(Rtd3Error):
                if not folder.holds_run():
                    folder.write_summary("failed", error=error)
        score = None if error else folder.read_summary().get("final_return")
        record = {
            "folder": str(folder.path),
            "overrides": overrides,
            "error": error,
            "score": score,
        }
        if self.records.exists():
            write_text(self.records / f"{hydra.job.num}.json", json.dumps(record))
        return -math.inf if score is None else float(score)

    def _wanted(self) -> bool:
        if self.owner and self.owner[0] == socket.gethostname():
            try:
                if psutil.Process(self.owner[1]).status() == psutil.STATUS_ZOMBIE:
                    return False
            except psutil.NoSuchProcess:
                return False
        return self.go_ahead.exists()

    def _train(self, settings: Settings, folder: RunFolder, label: str) -> str | None:
        """Returns None if the run finished, and why not if it was stopped."""
        # A job of a sweep that was just killed may still be saving.
        with contextlib.suppress(Timeout), FileLock(folder.lock, timeout=30):
            pass
        complaint = self.records / f"{HydraConfig.get().job.num}.txt"
        request = [dataclasses.asdict(settings), str(folder.path), label, str(complaint)]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(self.python_path),
            "OMP_NUM_THREADS": str(settings.threads),
        }
        command = [sys.executable, "-m", "rtd3.cli.job_process"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, cwd=self.working_directory, env=environment
        ) as process:
            assert process.stdin is not None
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            with contextlib.suppress(KeyboardInterrupt):
                while process.poll() is None and self._wanted():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.2)
        # Leaving the block closed the pipe, which asks the process to save and stop, and waited.
        return self._outcome(process.returncode, folder, complaint)

    def _outcome(self, code: int, folder: RunFolder, complaint: Path) -> str | None:
        if code == 0:
            return None
        if complaint.exists():
            raise Rtd3Error(complaint.read_text(encoding="utf-8"))
        summary: dict[str, Any] = folder.read_summary()
        if code in (130, 143) or not self._wanted():
            return "interrupted"
        error = f"Its process died with exit code {code}: a crash, or too little memory?"
        if summary.get("status") == "running":
            folder.write_summary(**summary | {"status": "failed", "error": error})
        raise Rtd3Error(error)


def _finished(folder: RunFolder, settings: Settings) -> bool:
    """The run itself would find this too, but only after importing torch."""
    if settings.resume != "auto" or folder.read_summary().get("status") != "finished":
        return False
    return not changes(read_config(folder.config), settings)
