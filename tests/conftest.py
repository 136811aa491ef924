import functools
import os
import re
from pathlib import Path

import omegaconf.base
import pytest
import torch
from hypothesis import HealthCheck, settings

import rtd3
from rtd3.cli.main import main
from rtd3.evaluation import held_out
from tests.support.runs import QUICK
from tests.support.startup import sitecustomize

ROOT = Path(__file__).parents[1]
# So that `tests.support.envs:Name` is found by the processes that tests start, in any folder.
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(Path(sitecustomize.__file__).parent)])
os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112  Else they starve beside other tests.
torch.set_num_threads(1)
# Each of thousands of runs would parse the same few interpolations anew.
omegaconf.base.parse = functools.cache(omegaconf.base.parse)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """A test that contacts outside addresses runs only where `-m` names its mark, whatever other
    marks it has."""
    unnamed = {"ray", "tracker"} - set(re.findall(r"\w+", config.option.markexpr))
    items[:] = [x for x in items if not any(map(x.get_closest_marker, unnamed))]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def brief_verdict(request, monkeypatch):
    """The verdict plays its fewest episodes, except in the tests that are about it."""
    if request.path.parent.name not in ("reports",) and request.path.name != "test_docs.py":
        monkeypatch.setattr(held_out, "_MOST_STEPS", 0)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its exit code and all that it printed."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A short run on the default task. Copy it before changing it."""
    return rtd3.train(*QUICK, "eval.every=100", f"hydra.run.dir={tmp_path_factory.mktemp('run')}")
