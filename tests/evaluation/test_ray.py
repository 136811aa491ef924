"""These start Ray, so `make test` leaves them out."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.runs import CORES, ENVS, finish, quick, rows, start

pytestmark = pytest.mark.ray

PLANT = f"""
import os
from pathlib import Path
from {ENVS} import SeedLengths

class Plant(SeedLengths):
    def __init__(self, nodes, **kwargs):
        super().__init__(**kwargs)
        if "RAY_JOB_ID" in os.environ:
            import ray
            assert Path("checkpoints/plant.dat").read_text() == "data"
            (Path(nodes) / ray.get_runtime_context().get_node_id()).write_text(__file__)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Its environment is in the working directory, and its core on PYTHONPATH."""
    for folder in ("nodes", "library", "project"):
        Path(folder).mkdir()
    Path("library/ray_core.py").write_text(f"from {CORES} import Elman")
    Path("project/ray_plant.py").write_text(PLANT)
    Path("project/checkpoints").mkdir()
    Path("project/checkpoints/plant.dat").write_text("data")
    Path("project/.gitignore").write_text("*.dat")
    monkeypatch.syspath_prepend(tmp_path / "library")
    monkeypatch.chdir("project")
    return quick(
        "env=ray_plant:Plant",
        f"env.kwargs.nodes={tmp_path / 'nodes'}",
        "model.core=ray_core:Elman",
        "eval.episodes=8",
    )


def evaluate(run, *overrides, **variables):
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path("../library").resolve())])
    return finish(
        start("eval", f"run={run}", *overrides, env={**os.environ, "PYTHONPATH": path, **variables})
    )


@pytest.fixture(scope="module")
def on_cluster(tmp_path_factory):
    """The variables that lead to two nodes, which can import none of the user's code."""
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 100_000_000}
    with contextlib.chdir(tmp_path_factory.mktemp("elsewhere")):
        cluster = Cluster(
            initialize_head=True, head_node_args={**small, "include_dashboard": False}
        )
        cluster.add_node(**small)
    try:
        cluster.wait_for_nodes()
        yield {"RAY_ADDRESS": cluster.address, "AUTOSCALER_UPDATE_INTERVAL_S": "0.5"}
    finally:
        cluster.shutdown()


def sources():
    """For each node that was used, where it found the environment's module."""
    return [file.read_text() for file in Path("../nodes").iterdir()]


def test_a_cluster_of_two_nodes_gives_the_same_episodes_as_one_process(run, on_cluster):
    assert evaluate(run, "out=alone.csv")[0] == 0
    code, output = evaluate(run, "eval.backend=ray", "eval.workers=4", "out=ray.csv", **on_cluster)
    assert code == 0, output
    assert Path("ray.csv").read_bytes() == Path("alone.csv").read_bytes()
    assert len(sources()) == 2
    assert not any(source.startswith(str(Path.cwd())) for source in sources())


def test_a_submitted_job_keeps_its_own_working_directory(run, on_cluster):
    """`ray job submit` needs the dashboard, so this sets the variable that it sets."""
    shutil.copytree(".", "../submitted", ignore=shutil.ignore_patterns("outputs"))
    with Path("../submitted/ray_plant.py").open("a") as file:
        file.write("__file__ = os.environ['FROM_THE_JOB']")
    given = {
        "working_dir": "../submitted",
        "excludes": ["*.log"],
        "env_vars": {"FROM_THE_JOB": "job"},
    }
    job = {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": given, "metadata": {}})}
    code, output = evaluate(run, "eval.backend=ray", "out=ray.csv", **on_cluster, **job)
    assert code == 0, output
    assert sources() == ["job"]


def test_a_working_directory_past_the_limit_is_used_in_place(run, on_cluster):
    with Path("mesh.bin").open("wb") as file:
        file.truncate(600 * 2**20)
    with Path("ray_plant.py").open("a") as file:
        file.write("assert Path('mesh.bin').stat().st_size == 600 * 2**20")
    code, output = evaluate(run, "eval.backend=ray", "out=ray.csv", **on_cluster)
    assert code == 0, output
    assert len(rows("ray.csv")) == 8


def test_code_and_small_files_are_shipped_first_and_ignored_ones_take_no_room(monkeypatch, capsys):
    from rtd3.workers import ray_files

    monkeypatch.setattr(ray_files, "_MOST_BYTES", 100_000)
    sizes = {"plant.py": 45_000, "data/a.dat": 20_000, "data/b.dat": 40_000, "data/old.log": 19_000}
    for name, size in (sizes | {"outputs/x": 1, "logs/x": 1, "data/logs": 1}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(bytes(size))
    Path(".rayignore").write_text("logs/")
    Path("data/.rayignore").write_text("/*.log")
    Path("empty").mkdir()
    with ZipFile(ray_files.runtime_env([], Path())["working_dir"]) as archive:
        assert set(archive.namelist()) == {
            *(".rayignore", "plant.py", "empty/"),
            *("data/", "data/.rayignore", "data/a.dat", "data/logs"),
        }
    assert "lack 1 of its files, such as data/b.dat" in capsys.readouterr().out


def test_a_local_ray_survives_a_worker_that_dies(run):
    code, output = evaluate(
        run, "eval.backend=ray", "eval.workers=2", "env.kwargs.deadly=10002", "out=a.csv"
    )
    assert code == 2
    assert "The worker of episode 2 died" in output
    assert [row["episode"] for row in rows("a.csv")] == list("0134567")
