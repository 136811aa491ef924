import functools
import os
from pathlib import Path

import omegaconf.base
import pytest
import torch
from hypothesis import HealthCheck, settings

import rtd3
from rtd3.cli.main import main
from rtd3.training import closing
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

# The longest trainings and sweeps, which CI runs beside `make test`.
LONG = (
    "test_the_tutorial_ends",
    "needs_hindsight[true",
    "finishes_each_job_once[basic-SIGTERM]",
    "test_a_search_ends_with_its_best_settings",
    "kills_at_random_moments_change_nothing[3]",
    "test_the_file_acts_as_the_policy_does_alone_and_in_a_batch",
)
# Controls, and further variants of what a quicker test covers. CI has no time for them.
SLOW = (
    "finishes_each_job_once[joblib-SIGKILL]",
    "hide_no_other[submitit_local]",
    "hide_no_other[basic]",
    "from_twelve_steps_ago[plain]",
    "from_twelve_steps_ago[no memory]",
    "needs_hindsight[false",
    "test_the_pendulum_is_still_solved",
    "kills_at_random_moments_change_nothing[1]",
    "a_worker_that_fails_is_replaced[hangs",
    "a_worker_that_fails_is_replaced[raises",
    "test_after_a_kill_only_the_missing_episodes_run",
    "test_a_signal_in_the_middle_of_a_round",
    "no_second_process_gets_in[SIGINT]",
    "no_second_process_gets_in[SIGHUP]",
    "leaves_no_process[eval-native]",
    "leaves_no_process[workers-native]",
    "leaves_no_process[sweep-native]",
    "reset_at_different_times[nested spaces]",
    "reset_at_different_times[own lstm",
    "reset_at_different_times[goals, no memory",
    "can_be_moved_by_them[Pendulum",
    "remembered_for_ten_steps[own core]",
    "remembered_for_ten_steps[extreme scales]",
    "reset_at_different_times[lru, layers",
    "reset_at_different_times[r2d2, start",
    "test_with_an_average_a_cue_outlasts_the_window",
    "closed_form[true-4.096-td3]",
    "closed_form[false-10.000000000000002-r2d2]",
    "is_learnt_and_remembered[3-True]",
    "saved_loaded_and_exported[Channel]",
    "saved_loaded_and_exported[Slot]",
    "a_resume_is_exact[multi-obs]",
    "leaves_no_process[train-python]",
    # Every pair of choices stays among the rest.
    *(
        f"trains_and_resumes_exactly[{algo}-{choices}]"
        for algo in ("td3", "ddpg", "r2d2")
        for choices in (
            "True-True-False",
            "True-False-True",
            "False-True-True",
            "False-False-False",
        )
    ),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for marker, parts in ("long", LONG), ("slow", SLOW):
            if any(part in item.name for part in parts):
                item.add_marker(marker)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def brief_verdict(request, monkeypatch):
    """The verdict plays its fewest episodes, except in the tests that are about it."""
    if (
        request.path.parent.name not in ("verdict", "report")
        and request.path.name != "test_docs.py"
    ):
        monkeypatch.setattr(closing, "_SECONDS", 0)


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
