"""Reading text as people save it, and writing so that a crash leaves the old file whole."""

import io
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from rtd3.errors import Rtd3Error

# In the package once it is installed, and beside it in a checkout.
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 as PowerShell writes it, with any line ends."""
    try:
        data = path.read_bytes()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise Rtd3Error(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Rtd3Error(f"{path} is not UTF-8 at line {line}. Save it as UTF-8.") from None


def absolute(path: str) -> Path:
    """Call it before any environment is made: a simulator may change the working directory."""
    return Path(path).expanduser().absolute()


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # There, that only hands the data to the drive's cache.
        import fcntl

        with suppress(OSError):  # Network volumes lack it.
            fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)


def cannot_write(path: Path, error: OSError) -> Rtd3Error:
    return Rtd3Error(
        f"Cannot write {path}: {error.strerror or error}. "
        "Free some space or choose another folder; what was saved before is unchanged."
    )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a temporary file, and rename it to `path` once it is on the disk and closed."""
    partial = path.with_name(f".{path.name}.partial")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                _sync(file)
            move(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def move(source: Path, destination: Path) -> None:
    """Windows refuses while a reader, such as a virus scanner, has either file open."""
    with _writing(destination):
        for pause in (0.05, 0.2, 1.0, 4.0) if os.name == "nt" else ():
            with suppress(PermissionError):
                source.replace(destination)
                return
            time.sleep(pause)
        source.replace(destination)


def append(path: Path, data: bytes, durable: bool = False) -> None:
    with _writing(path), path.open("ab") as file:
        file.write(data)
        if durable:
            _sync(file)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8"))


@contextmanager
def exclusive(lock_file: Path, guarded: Path) -> Iterator[None]:
    """Hold a lock that the system frees when this process ends, however it ends."""
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(lock_file, thread_local=False)  # Any thread may close an Agent.
        held = lock.acquire(timeout=0.2)  # `is_held` takes it for a moment.
    except Timeout:
        raise Rtd3Error(
            f"Another process is writing {guarded}. Wait for it to end, or choose another path."
        ) from None
    except OSError as error:
        raise cannot_write(guarded, error) from None
    with held:
        yield


def is_held(lock_file: Path) -> bool:
    """Whether a process is within `exclusive`. Where that cannot be tried, one may be."""
    try:
        if lock_file.exists():
            with FileLock(lock_file, timeout=0):
                pass
    except OSError:  # Timeout is one.
        return True
    return False
