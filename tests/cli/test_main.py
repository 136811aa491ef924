import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import rtd3
from tests.support.runs import QUICK, quick, same_weights

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", ["", "train", "check", "eval", "export", "report"])
def test_help_shows_examples_and_imports_nothing_heavy(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rtd3", *command.split(), "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"examples:\n  rtd3 {command}" in result.stdout
    assert not {"torch", "hydra", "numpy"} & {
        line.split()[-1] for line in result.stderr.splitlines()
    }


def test_version():
    assert (
        subprocess.check_output([sys.executable, "-m", "rtd3", "--version"], text=True)
        == f"rtd3 {rtd3.__version__}\n"
    )


def test_a_misspelt_command(cli):
    assert cli("trian") == (2, "rtd3: error: There is no command 'trian'. Did you mean train?\n")


def test_cfg_prints_the_settings(cli):
    assert yaml.safe_load(cli("train", "env=pendulum_v", "--cfg", "job")[1])["env"]["keep"] == [2]


def test_train_py_trains_into_outputs_of_the_working_directory():
    subprocess.run([sys.executable, ROOT / "train.py", *QUICK], check=True)
    (run,) = Path("outputs").iterdir()
    assert same_weights(run, quick())


def test_the_public_interface_is_small():
    calls = ["check", "evaluate", "export", "load", "report", "train"]
    assert rtd3.__all__ == ["Agent", "Callback", "Rtd3Error", *calls]


def test_training_works_inside_a_program_that_uses_hydra_itself():
    import hydra

    with hydra.initialize(version_base="1.3"):
        inside = quick()
        assert hydra.compose(overrides=["+mine=1"]) == {"mine": 1}
    assert same_weights(inside, quick())
