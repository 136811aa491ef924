"""What other systems need, tried on stand-ins."""

import subprocess
import sys
import types
from pathlib import Path

import pytest

from rtd3.system.files import write_text
from tests.support.runs import QUICK, finish, start

NOTES_ITS_INPUT = """
import os, pathlib, rtd3

class Input(rtd3.Callback):
    def on_start(self, run):
        is_empty = os.path.samestat(os.fstat(0), os.stat(os.devnull))
        pathlib.Path("input.txt").write_text(str(is_empty))
"""


def test_macos_is_asked_to_empty_the_drives_cache(monkeypatch):
    asked = []
    fcntl = types.SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, request: asked.append(request))
    monkeypatch.setitem(sys.modules, "fcntl", fcntl)
    monkeypatch.setattr(sys, "platform", "darwin")
    write_text(Path("a.txt"), "text")
    assert asked == [51]


@pytest.mark.long
def test_a_sweeps_job_has_no_pipe_to_block_on():
    """On Windows, a thread that reads standard input hangs the import of SciPy."""
    Path("noting.py").write_text(NOTES_ITS_INPUT)
    process = start("train", "-m", *QUICK, "callbacks=[noting:Input]", stdin=subprocess.PIPE)
    assert finish(process)[0] == 0
    assert Path("input.txt").read_text() == "True"


@pytest.mark.long
def test_a_sweep_does_not_build_hydras_parser(cli, monkeypatch):
    """Python 3.14 refuses a help text that is no string, as this does."""
    import argparse

    add = argparse.ArgumentParser.add_argument

    def strict(self, *names, **options):
        assert isinstance(options.get("help", ""), str)
        return add(self, *names, **options)

    monkeypatch.setattr(argparse.ArgumentParser, "add_argument", strict)
    assert cli("train", "-m", *QUICK)[0] == 0


@pytest.mark.long
@pytest.mark.parametrize(("marks", "is_chosen"), [("long", False), ("ray", True)])
def test_ray_starts_only_where_its_mark_is_named(marks, is_chosen):
    file = Path(__file__).with_name("cli") / "test_sweep.py"
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", marks, file]
    assert ("[ray]" in subprocess.check_output(command, text=True)) == is_chosen
