"""One job of a sweep, whichever launcher runs it.

The training gets a process of its own. So a crash takes no other job with it, and no job
inherits what another left behind in a launcher's worker: each equals the same run started alone.
"""

import contextlib
import dataclasses
import json
import math
import os
import pickle
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rtd3.cli.job_process import Request
from rtd3.config.compose import chosen, explained, resolved
from rtd3.config.offers import offers_in
from rtd3.config.saved import read_config
from rtd3.errors import Rtd3Error, describe
from rtd3.runs.folder import RunFolder
from rtd3.settings import Settings
from rtd3.settings.keys import LAST_KEY
from rtd3.settings.offers import Offers, as_saved
from rtd3.settings.parsing import to_settings
from rtd3.settings.stored import changes
from rtd3.system.files import write_text
from rtd3.system.keeper import is_alive
from rtd3.system.progress import say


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

    @property
    def give_up(self) -> Path:
        """Jobs end unsaved when this file appears."""
        return self.records / "give_up"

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
            offers = offers_in(config, hydra.runtime.choices.get("recipe"))
            settings = self._resumed_if_repeated(settings, folder, hydra.job.num)
            if not self._wanted():
                error = "not started"
            elif _finished(folder, settings, offers):
                say("Finished already.", label)
            else:
                say(" ".join(overrides), label)
                error = self._train(settings, offers, folder, label)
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

    def _resumed_if_repeated(self, settings: Settings, folder: RunFolder, number: int) -> Settings:
        """A cluster starts a job again that it has preempted, and the run is then its own."""
        began = self.records / f"{number}.began"
        if began.exists():
            return dataclasses.replace(settings, resume="auto")
        if self.records.exists() and not folder.holds_run():
            began.touch()
        return settings

    def _wanted(self) -> bool:
        if self.owner and self.owner[0] == socket.gethostname() and not is_alive(self.owner[1]):
            return False
        return self.go_ahead.exists()

    def _train(
        self, settings: Settings, offers: Offers, folder: RunFolder, label: str
    ) -> str | None:
        """Returns None if the run finished, and why not if it was stopped."""
        # A job of a sweep that was just killed may still be saving.
        with contextlib.suppress(Timeout), FileLock(folder.lock, timeout=30):
            pass
        file = self.records / f"{HydraConfig.get().job.num}.request"
        keys = chosen(settings, list(HydraConfig.get().overrides.task))
        request = Request(settings, keys, folder.path, label, os.getpid(), offers)
        file.write_bytes(pickle.dumps(vars(request)))
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(self.python_path),
            "OMP_NUM_THREADS": str(settings.threads),
        }
        command = [sys.executable, "-m", "rtd3.cli.job_process", str(file)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, cwd=self.working_directory, env=environment
        )
        stopping = False
        while process.poll() is None:
            try:
                if stopping := stopping or not self._wanted():
                    file.unlink(missing_ok=True)  # That asks the process to save and stop.
                if self.give_up.exists():
                    process.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
            except KeyboardInterrupt:
                stopping = True
        return self._outcome(process.returncode, folder, file.with_suffix(".txt"))

    def _outcome(self, code: int, folder: RunFolder, complaint: Path) -> str | None:
        summary: dict[str, Any] = folder.read_summary()
        if code == 0 and summary.get("status") == "finished":
            return None
        if complaint.exists():
            raise Rtd3Error(complaint.read_text(encoding="utf-8"))
        if code in (130, 143) or not self._wanted():
            return "interrupted"
        error = f"Its process died with exit code {code}: a crash, or too little memory?"
        if summary.get("status") == "running":
            folder.write_summary(**summary | {"status": "failed", "error": error})
        raise Rtd3Error(error)


def _finished(folder: RunFolder, settings: Settings, offers: Offers) -> bool:
    """The run itself would find this too, but only after importing torch."""
    if settings.resume != "auto" or folder.read_summary().get("status") != "finished":
        return False
    try:
        saved = read_config(folder.config)
    except Rtd3Error:
        return False
    return LAST_KEY in saved and not changes(saved, as_saved(settings, offers, saved))
