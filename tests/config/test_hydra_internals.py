"""What rtd3 does through Hydra's internals is what Hydra's documented ways do."""

import re
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import yaml

import rtd3
from rtd3.config.compose import compose, multirun, resolved
from rtd3.config.overrides import first_choice, quoted
from rtd3.config.sources import Sources
from rtd3.system.files import CONF

SWEEP = ["env=cue,pendulum_v", "env.id=x", "seed=range(2)", "algo=glob(d*)"]
PROGRAM = f"""
import hydra, yaml
import rtd3
from rtd3.config.compose import resolved

@hydra.main(version_base="1.3", config_path={str(CONF)!r}, config_name="config")
def main(config):
    with open("jobs.yaml", "a") as file:
        yaml.safe_dump([resolved(config)], file)

main()
"""


def test_our_reader_composes_what_hydras_does_and_a_quoted_path_stays_whole():
    overrides = ["env=walker_v", "algo=ddpg", quoted("out", "it's a \\ [path], é")]
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        theirs = resolved(hydra.compose("config", overrides))
    assert compose(overrides).values == theirs
    assert theirs["out"] == "it's a \\ [path], é"


@pytest.mark.long
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="hydra.main fails there")
def test_a_sweep_has_the_jobs_of_hydra_main():
    Path("app.py").write_text(PROGRAM)
    subprocess.run([sys.executable, "app.py", "-m", *SWEEP], check=True)
    jobs = []
    multirun(lambda config: jobs.append(resolved(config)), SWEEP, Sources())
    assert jobs == yaml.safe_load(Path("jobs.yaml").read_text())
    assert len(jobs) == 4
    assert compose([*filter(None, map(first_choice, SWEEP)), "algo=ddpg"]).values == jobs[0]


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"torch\.(_[a-z]|ops\.)|\._(parameters|buffers)\b", "compiled.py"),
        (
            r"hydra\.(_internal|core\.(global_hydra|override_parser))|HydraConfig\.instance",
            "hydra_internals.py",
        ),
    ],
)
def test_undocumented_calls_stand_in_one_module(pattern, home):
    files = Path(rtd3.__file__).parent.rglob("*.py")
    assert [x.name for x in files if re.search(pattern, x.read_text(encoding="utf-8"))] == [home]
