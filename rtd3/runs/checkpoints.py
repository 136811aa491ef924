"""The checkpoint file: tensors and plain data with a format version."""

import zipfile
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch

from rtd3.errors import Rtd3Error
from rtd3.runs import migrations
from rtd3.system.files import replacing

FORMAT_VERSION = 3


def save(path: Path, contents: dict[str, Any]) -> None:
    with replacing(path) as file:
        try:
            torch.save(plain(contents) | {"format_version": FORMAT_VERSION}, file)
        except RuntimeError as error:
            # torch reports a failed write as a RuntimeError raised while closing its archive.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def plain(value: Any) -> Any:
    """`value` in the types that `weights_only=True` loads."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value)
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        # torch saves the whole storage of a view, which for the replay is mostly empty.
        if value.is_contiguous() and value.untyped_storage().nbytes() > value.nbytes:
            return torch.from_numpy(value.numpy())
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PurePath):
        return str(value)
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return value
    raise Rtd3Error(
        f"A checkpoint cannot hold the {type(value).__name__} {value!r:.100}, so it could not be "
        "read again. Keep a core's state in parameters and buffers, and settings in plain YAML."
    )


def find(path: Path, names: tuple[str, ...] = ("best.pt", "last.pt")) -> Path:
    """`path` if it is a file, else the first of `names` that the run folder holds."""
    if not path.exists():
        raise Rtd3Error(f"{path} does not exist. Give a run folder or a checkpoint file.")
    if path.is_file():
        return path
    for name in names:
        for candidate in (path / "checkpoints" / name, path / name):
            if candidate.is_file():
                return candidate
    raise Rtd3Error(
        f"{path} holds no checkpoints/{names[-1]}. Give the folder of one run, or a checkpoint."
    )


def _read(path: Path) -> Any:
    # Format 1 names the class of a Dict's Enum keys. Their values do, and nothing is imported.
    def value_of(value: str | int) -> str | int:
        if not isinstance(value, str | int):
            raise TypeError(value)
        return value

    named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(value_of, name) for name in named]):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def load(path: Path, verify: bool = True) -> dict[str, Any]:
    """Read a checkpoint, with its settings and policy in today's format.

    Its tensors map the file: copy what outlives the result.
    Verifying reads all of it, so a first look at a file that will be loaded again may do without.
    """
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums.
            if verify and archive.testzip() is not None:
                raise ValueError("a checksum does not match")
        contents = _read(path)
    except PermissionError as error:
        raise Rtd3Error(f"Cannot read {path}: {error.strerror}.") from None
    except Exception:
        raise Rtd3Error(
            f"{path} is damaged, or is not an rtd3 checkpoint. "
            "Copy it again from its source. Only last.pt can be resumed; "
            "either it or best.pt can be evaluated, exported and loaded."
        ) from None
    version = contents.get("format_version") if isinstance(contents, dict) else None
    if not isinstance(version, int) or "policy" not in contents:
        raise Rtd3Error(f"{path} is not an rtd3 checkpoint. Give a run's last.pt or best.pt.")
    if version > FORMAT_VERSION:
        raise Rtd3Error(
            f"{path} has format version {version}, and this rtd3 reads up to {FORMAT_VERSION}. "
            "Upgrade rtd3."
        )
    migrations.upgrade_policy(contents)
    return dict(contents)


def load_to_resume(path: Path) -> dict[str, Any]:
    """With the state of its training in today's format."""
    contents = load(path)
    if "training" not in contents:
        raise Rtd3Error(
            f"{path} holds a policy alone. Resume from the run's folder or its last.pt."
        )
    migrations.upgrade_training(contents)
    return contents
