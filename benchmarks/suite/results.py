"""Making one run, and storing its result with the code and the settings that made it."""

import ast
import contextlib
import functools
import hashlib
import io
import json
from collections.abc import Container
from pathlib import Path
from typing import Any

import rtd3
from benchmarks import common
from benchmarks.suite.controllers import play
from benchmarks.suite.tasks import TASKS
from rtd3.runs.folder import RunFolder
from rtd3.settings.keys import comparable
from rtd3.system.files import write_text

HERE = Path(__file__).parent
# What decides a run's weights, beside its settings.
_LEARNER = (
    *(
        "algos/*.py",
        "kernels/*.py",
        "nets/*.py",
        "replay/*.py",
        "learner/**/*.py",
        "settings/pace.py",
    ),
    *(
        f"acting/{name}.py"
        for name in (
            "compiled_step",
            "actors",
            "copy",
            "exploration",
            "ez_greedy",
            "sources/inline",
        )
    ),
    *(f"training/{name}.py" for name in ("build", "trainer")),
)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def without_prose(source: str) -> str:
    """The code alone, without its comments, docstrings and layout."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


@functools.cache
def code() -> str:
    files = sorted(
        file for pattern in _LEARNER for file in Path(rtd3.__file__).parent.glob(pattern)
    )
    return _digest("".join(without_prose(file.read_text(encoding="utf-8")) for file in files))


@functools.cache
def _settings(*overrides: str) -> dict[str, Any]:
    return comparable(common.decided(*overrides)[0])


def identity(overrides: list[str], without: Container[str] = ()) -> dict[str, str]:
    settings = {key: x for key, x in _settings(*overrides).items() if key not in without}
    return {"code": code(), "settings": _digest(json.dumps(settings, sort_keys=True))}


def adopt(file: Path, overrides: list[str], older_code: str, new_keys: Container[str]) -> None:
    """Take a result for today's, if code that is known to give the same weights made it."""
    stored = json.loads(file.read_bytes())
    if stored["made_by"] == identity(overrides, new_keys) | {"code": older_code}:
        write_text(file, json.dumps(stored | {"made_by": identity(overrides)}) + "\n")


def current(file: Path, overrides: list[str]) -> dict[str, Any] | None:
    """The stored result, if today's code and settings made it."""
    stored = json.loads(file.read_bytes()) if file.exists() else None
    return stored if stored and stored["made_by"] == identity(overrides) else None


def folder_of(task: str, overrides: list[str]) -> Path:
    made_by = identity(overrides)
    return Path(f"outputs/suite/{made_by['code']}/{task}_{made_by['settings']}")


def trained(task: str, overrides: list[str]) -> Path:
    """Train, or go on with a run that was stopped."""
    with contextlib.redirect_stdout(io.StringIO()):
        return rtd3.train(*overrides, f"hydra.run.dir={folder_of(task, overrides)}", "resume=auto")


def run(task: str, overrides: list[str], file: Path) -> dict[str, Any]:
    """Store a run's result."""
    folder = trained(task, overrides)
    result = {
        "made_by": identity(overrides),
        "machine": common.machine(),
        "seconds": round(common.evaluations(folder)[-1].seconds),
        "results": [round(x, 3) for x in TASKS[task].results(folder)],
    }
    if controller := TASKS[task].controller:
        env, episodes = common.decided(*overrides)[1], TASKS[task].episodes
        policies = rtd3.load(RunFolder(folder).last), controller()
        result["travel"] = [round(play(env, x, episodes)[1], 4) for x in policies]
    write_text(file, json.dumps(result) + "\n")
    return result
