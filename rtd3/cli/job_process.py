"""The process that trains one job of a sweep. Its request is one line of JSON on its input."""

import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path

from rtd3.errors import Interrupted, Rtd3Error, describe
from rtd3.files import write_text
from rtd3.settings import from_dict


def _stop_when_input_closes() -> None:
    """That is how the job asks, on any system, and it also happens if the job is killed."""
    while os.read(0, 1):
        pass
    signal.raise_signal(signal.SIGTERM)


def main() -> int:
    settings, folder, label, complaint = json.loads(sys.stdin.buffer.readline())
    try:
        from rtd3.training.run import run

        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
        run(from_dict(settings), Path(folder), label=label)
    except KeyboardInterrupt:
        return Interrupted().exit_code
    except Exception as error:
        if not isinstance(error, Rtd3Error):
            sys.stderr.write(
                "".join(f"{label}{line}\n" for line in traceback.format_exc().splitlines())
            )
        write_text(Path(complaint), describe(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
