"""The user's files that a Ray cluster's nodes get."""

import json
import os
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from pathspec import GitIgnoreSpec

from rtd3.system.progress import say

_NOT_SHIPPED = [
    *(".git", ".venv", "venv", "__pycache__", "/outputs", "events.out.*"),
    "**/checkpoints/last.pt",  # with a run's replay
]
_MOST_BYTES = 500 * 2**20  # Ray refuses an archive of 512 MiB.
_LEFT_OUT = "RTD3_LEFT_OUT"  # tells the workers the working directory, and its largest file


def runtime_env(names: Iterable[str], scratch: Path) -> dict[str, Any]:
    """`names` are those of the user's code. `scratch` must last until Ray has connected."""
    # `ray job submit` describes its job there, and Ray refuses a field that both give.
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    env: dict[str, Any] = {}
    if modules := _modules_on_path(names):  # An empty list fails on the nodes.
        env = {"py_modules": modules, "excludes": _NOT_SHIPPED}
    if "working_dir" not in job:
        env["working_dir"] = str(archive := scratch / "working_dir.zip")
        if left_out := _pack(archive):
            env["env_vars"] = {_LEFT_OUT: json.dumps([str(Path.cwd()), str(left_out[-1])])}
            say(
                f"warning: Ray ships {_MOST_BYTES / 2**20:.0f} MiB at most, so nodes that do not "
                f"see {Path.cwd()} lack {len(left_out):,} of its files, such as {left_out[-1]}. "
                "To choose what stays behind, name it in a file .rayignore."
            )
    return {key: value for key, value in env.items() if key == "env_vars" or key not in job}


def enter_shared_folder() -> None:
    """In a worker: if the shipped copy lacks files, work in the original where this node has it."""
    if _LEFT_OUT in os.environ:
        folder, largest = json.loads(os.environ[_LEFT_OUT])
        if os.access(Path(folder, largest), os.R_OK):
            os.chdir(folder)


def _pack(archive: Path) -> list[Path]:
    """Pack the working directory, code and small files first. Returns those that did not fit."""
    paths = _shipped(Path(), [(Path(), GitIgnoreSpec.from_lines(_NOT_SHIPPED))])
    files = sorted((x.suffix != ".py", x.stat().st_size, x) for x in paths)
    room, left_out = _MOST_BYTES, []
    with ZipFile(archive, "w", strict_timestamps=False) as packed:
        for _, size, path in files:
            needed = size + 2 * len(bytes(path)) + 100  # with its two headers
            if needed > room:
                left_out.append(path)
            else:
                packed.write(path)
                room -= needed
    return left_out


def _shipped(folder: Path, ignored: list[tuple[Path, GitIgnoreSpec]]) -> Iterator[Path]:
    """Not by .gitignore: a simulator's data and binaries are just what that names."""
    if (file := folder / ".rayignore").is_file():
        lines = file.read_text("utf-8", "replace").splitlines()
        ignored = [*ignored, (folder, GitIgnoreSpec.from_lines(lines))]
    for path in folder.iterdir():
        if not (os.access(path, os.R_OK) and (path.is_file() or path.is_dir())):
            continue
        end = "/" * path.is_dir()
        if not any(x.match_file(f"{path.relative_to(at)}{end}") for at, x in ignored):
            yield path
            yield from _shipped(path, ignored) if end else ()


def _modules_on_path(names: Iterable[str]) -> list[str]:
    """The user's modules and packages that come from PYTHONPATH, and not the working directory."""
    modules = {name.partition(":")[0].partition(".")[0] for name in names} - {"rtd3"}
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [x for x in folders if Path(x).resolve() != Path.cwd()]
    specs = [PathFinder.find_spec(name, folders) for name in sorted(modules)]
    return [
        next(iter(spec.submodule_search_locations or [str(spec.origin)])) for spec in specs if spec
    ]
