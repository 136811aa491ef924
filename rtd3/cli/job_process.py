"""The process that trains one job of a sweep. Its argument is the file with its request."""

import pickle
import signal
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from rtd3.errors import Interrupted, Rtd3Error, describe
from rtd3.settings import Settings
from rtd3.settings.offers import Offers
from rtd3.system.files import write_text
from rtd3.system.keeper import is_alive
from rtd3.system.process import command


@dataclass(frozen=True)
class Request:
    settings: Settings
    chosen: list[str]
    folder: Path
    label: str
    parent: int
    offers: Offers


def _stop_when_withdrawn(file: Path, parent: int) -> None:
    """A file, and no pipe: on Windows, a thread that waits on one hangs the loading of a DLL."""
    while file.exists() and is_alive(parent):
        time.sleep(0.1)
    signal.raise_signal(signal.SIGTERM)


def main(file: Path) -> int:
    try:
        request = Request(**pickle.loads(file.read_bytes()))
    except FileNotFoundError:
        return Interrupted().exit_code
    try:
        from rtd3.training.start import start

        threading.Thread(
            target=_stop_when_withdrawn, args=(file, request.parent), daemon=True
        ).start()
        start(
            request.settings,
            request.folder,
            label=request.label,
            chosen=request.chosen,
            offers=request.offers,
        )
    except KeyboardInterrupt:
        return Interrupted().exit_code
    except Exception as error:
        if not isinstance(error, Rtd3Error):
            lines = traceback.format_exc().splitlines()
            sys.stderr.write("".join(f"{request.label}{line}\n" for line in lines))
        write_text(file.with_suffix(".txt"), describe(error))
        return 1
    return 0


if __name__ == "__main__":
    with command():
        sys.exit(main(Path(sys.argv[1])))
