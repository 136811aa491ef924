"""The errors that are shown as a short message, with no traceback."""

import difflib
import signal
from collections.abc import Iterable


class Rtd3Error(Exception):
    """Something the user can put right. The message gives the cause, the value and the remedy."""


class Diverged(Rtd3Error):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Training diverged: {what} became NaN or infinite. The last good checkpoint is kept. "
            "Resume it with a lower algo.lr, and algo.final_lr if that is set. "
            "See also whether `rtd3 check` reports anything."
        )


class WorkersFailed(Rtd3Error):
    """The fault lay in another process, so the run is whole and can be saved."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after it was saved."""

    def __init__(self, signal_number: int = signal.SIGINT) -> None:
        super().__init__(signal_number)
        self.exit_code = 128 + signal_number


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest known word; empty if none is."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""


def missing_extra(what: str, extra: str) -> Rtd3Error:
    return Rtd3Error(
        f"{what} needs the extra '{extra}', which is not installed. "
        f'In a clone of rtd3, run: pip install ".[{extra}]". '
        f'From its git URL: pip install "rtd3[{extra}] @ git+URL"'
    )


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Rtd3Error) else f"{type(error).__name__}: {error}"
