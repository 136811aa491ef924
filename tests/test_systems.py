"""What other systems need, tried on stand-ins."""

import subprocess
import sys
import types
from pathlib import Path

from rtd3.system.files import write_text
from tests.support.runs import QUICK


def test_macos_is_asked_to_empty_the_drives_cache(monkeypatch):
    asked = []
    fcntl = types.SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, request: asked.append(request))
    monkeypatch.setitem(sys.modules, "fcntl", fcntl)
    monkeypatch.setattr(sys, "platform", "darwin")
    write_text(Path("a.txt"), "text")
    assert asked == [51]


def test_a_sweeps_job_has_no_pipe_to_block_on(cli, monkeypatch):
    """On Windows, a thread that reads standard input hangs the import of SciPy."""
    inputs, popen = [], subprocess.Popen

    def noting(*arguments, **options):
        inputs.append(options.get("stdin"))
        return popen(*arguments, **options)

    monkeypatch.setattr(subprocess, "Popen", noting)
    assert cli("train", "-m", *QUICK)[0] == 0
    assert inputs[-1] == subprocess.DEVNULL


def test_a_sweep_does_not_build_hydras_parser(cli, monkeypatch):
    """Python 3.14 refuses a help text that is no string, as this does."""
    import argparse

    add = argparse.ArgumentParser.add_argument

    def strict(self, *names, **options):
        assert isinstance(options.get("help", ""), str)
        return add(self, *names, **options)

    monkeypatch.setattr(argparse.ArgumentParser, "add_argument", strict)
    assert cli("train", "-m", *QUICK)[0] == 0
