"""One job of a sweep, whichever launcher runs it.

The training gets a process of its own. So a crash takes no other job with it, and no job
inherits what another left behind in a launcher's worker: each equals the same run started alone.
"""

import contextlib
import dataclasses
import json
import math
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rtd3.config.compose import chosen, explained, resolved
from rtd3.config.open_keys import settle
from rtd3.config.saved import read_config
from rtd3.errors import Rtd3Error, describe
from rtd3.runs.folder import RunFolder
from rtd3.settings import Settings
from rtd3.settings.keys import LAST_KEY
from rtd3.settings.open_keys import OpenKeys
from rtd3.settings.parsing import to_settings
from rtd3.settings.stored import changes
from rtd3.system.files import write_text
from rtd3.system.process import command
from rtd3.system.progress import say
from rtd3.workers.pool import Answer, WorkerPool
from rtd3.workers.processes import JobWorker
from rtd3.workers.watchdog import is_alive
from rtd3.workers.worker import WorkerDied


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
                open_keys, settings = settle(config), to_settings(resolved(config))
            settings = self._resumed_if_repeated(settings, folder, hydra.job.num)
            if not self._wanted():
                error = "not started"
            elif _finished(folder, settings, open_keys):
                say("Finished already.", label)
            else:
                say(" ".join(overrides), label)
                error = self._train(settings, open_keys, folder, label)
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
        self, settings: Settings, open_keys: OpenKeys, folder: RunFolder, label: str
    ) -> str | None:
        """Returns None if the run finished, and why not if it was stopped."""
        # A job of a sweep that was just killed may still be saving.
        with contextlib.suppress(Timeout), FileLock(folder.lock, timeout=30):
            pass
        hydra, answer = HydraConfig.get(), None
        keys = chosen(settings, list(hydra.overrides.task))
        (running := self.records / f"{hydra.job.num}.running").touch()
        training = _Training(self, running, os.getpid(), folder.path, label)
        pool = WorkerPool(1, JobWorker, lambda _: lambda: training, math.inf)
        with contextlib.closing(pool):
            pool.call(0, "run", settings, keys, open_keys)
            while pool.busy(0):
                try:
                    if not self._wanted():
                        running.unlink(missing_ok=True)
                    if self.give_up.exists():
                        pool.kill()
                    if answer := next(pool.answers(0.2), None):
                        pool.close()
                except KeyboardInterrupt:
                    running.unlink(missing_ok=True)
        return self._outcome(answer, folder, label)

    def _outcome(self, answer: Answer | None, folder: RunFolder, label: str) -> str | None:
        """There is no `answer` if the worker was given up."""
        error = answer.error if answer else None
        if answer and not error:
            return None
        if error and not isinstance(error, WorkerDied):
            for traceback in getattr(error, "__notes__", ()):
                sys.stderr.write("".join(f"{label}{line}\n" for line in traceback.splitlines()))
            raise Rtd3Error(str(error))
        code = error.exit_code if isinstance(error, WorkerDied) else None
        stopped = code in (None, 130, 143) or not self._wanted()
        cause = f"Its process died with exit code {code}: a crash, or too little memory?"
        if (summary := folder.read_summary()).get("status") == "running":
            ending = {"status": "interrupted"} if stopped else {"status": "failed", "error": cause}
            folder.write_summary(**summary | ending)
        if stopped:
            return "interrupted"
        raise Rtd3Error(cause)


@dataclass(frozen=True)
class _Training:
    """Lives in the job's worker."""

    job: Job
    running: Path  # It saves and stops when this file or its parent is gone.
    parent: int
    folder: Path
    label: str

    def run(self, settings: Settings, keys: list[str], open_keys: OpenKeys) -> None:
        os.chdir(self.job.working_directory)
        sys.path[:0] = self.job.python_path
        os.environ["PYTHONPATH"] = os.pathsep.join(self.job.python_path)
        os.environ["OMP_NUM_THREADS"] = str(settings.threads)
        multiprocessing.set_start_method(None, force=True)  # The default, as in a run alone.
        from rtd3.training.start import start  # Only now: torch reads the number of threads.

        threading.Thread(target=self._stop_when_withdrawn, daemon=True).start()
        with command():
            start(settings, self.folder, label=self.label, chosen=keys, open_keys=open_keys)

    def _stop_when_withdrawn(self) -> None:
        """A file, and no pipe: on Windows, a thread that waits on one hangs the loading of DLLs."""
        while self.running.exists() and is_alive(self.parent):
            time.sleep(0.1)
        signal.raise_signal(signal.SIGTERM)

    def close(self) -> None:
        return


def _finished(folder: RunFolder, settings: Settings, open_keys: OpenKeys) -> bool:
    """The run itself would find this too, but only after importing torch."""
    if settings.resume != "auto" or folder.read_summary().get("status") != "finished":
        return False
    try:
        saved = read_config(folder.config)
    except Rtd3Error:
        return False
    return LAST_KEY in saved and not changes(saved, open_keys.as_saved(settings, saved))
