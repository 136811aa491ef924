"""The cache of compiled kernels, from fresh processes on a copy of their code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rtd3.kernels
from tests.support.runs import posix

pytestmark = pytest.mark.long

PROGRAM = """
import numpy as np
from rtd3.kernels import jit, scaling
jit.prepare()
x, out, scaler = np.float32([[100]]), np.float32([[0]]), np.float32([0, 1, 3, 0])
at = scaler.ctypes.data
scaling.scale_rows(out, x, np.array([at, 1, at + 4, 1, at + 8, 2]))
print(out.item(), len(scaling.scale_rows.stats.cache_hits))
"""


@pytest.fixture
def code(tmp_path):
    target = tmp_path / "code" / "rtd3" / "kernels"
    shutil.copytree(Path(*rtd3.kernels.__path__), target, ignore=shutil.ignore_patterns("__py*"))
    (target.parent / "__init__.py").touch()
    return target


def runs(code, cache, count=1, first=""):
    """Each one's result, whether it came from the cache, and whether it said that it compiles."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": env}
    command, found = [sys.executable, "-c", first + PROGRAM], []
    for process in [
        subprocess.Popen(command, cwd=code.parents[1], **options) for _ in range(count)
    ]:
        output, said = process.communicate(timeout=200)
        assert process.returncode == 0, said
        found.append((float(output.split()[0]), output.split()[1] == "1", "Compiling" in said))
    return sorted(found)


def test_of_many_that_start_at_once_one_compiles_and_none_writes_to_the_install(code, tmp_path):
    files = {*code.parent.rglob("*")}
    assert runs(code, tmp_path / "cache", 5) == [(3, False, True), *[(3, True, False)] * 4]
    assert {*code.parent.rglob("*")} == files


def test_a_change_in_another_file_than_the_kernels_own_reaches_it(code, tmp_path):
    runs(code, tmp_path / "cache")
    helpers = code / "arithmetic.py"
    helpers.write_text(helpers.read_text().replace("x = bound if", "x = bound / 2 if"))
    assert runs(code, tmp_path / "cache") == [(1.5, False, True)]


def test_without_a_folder_to_write_to_they_are_compiled_each_time(code, tmp_path):
    (tmp_path / "file").touch()
    assert runs(code, tmp_path / "file" / "cache") == [(3, False, True)]
    assert not [*code.rglob("*.nb*")]


@posix
def test_a_disk_that_fills_up_stops_neither_this_run_nor_the_next(code, tmp_path):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (4000, 4000))"
    assert runs(code, tmp_path / "cache", first=limit) == [(3, False, True)]
    assert [runs(code, tmp_path / "cache")[0][:2] for _ in range(2)] == [(3, False), (3, True)]


def test_training_imports_none_of_torchs_slow_parts():
    program = (
        "import sys, rtd3; rtd3.train('train.steps=1010', 'eval.every=0');"
        "print({'sympy', 'torch._dynamo'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")
