"""These start Ray, so `make test` leaves them out."""

import os
from pathlib import Path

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


def test_a_cluster_of_two_nodes_gives_the_same_episodes_as_one_process(run, monkeypatch):
    from ray.cluster_utils import Cluster

    assert evaluate(run, "out=alone.csv")[0] == 0
    small = {"num_cpus": 1, "object_store_memory": 100_000_000}
    with monkeypatch.context() as elsewhere:  # The nodes can import none of the user's code.
        elsewhere.chdir("../nodes")
        cluster = Cluster(
            initialize_head=True, head_node_args={**small, "include_dashboard": False}
        )
        cluster.add_node(**small)
    try:
        cluster.wait_for_nodes()
        code, output = evaluate(
            run, "eval.backend=ray", "eval.workers=4", "out=ray.csv", RAY_ADDRESS=cluster.address
        )
    finally:
        cluster.shutdown()
    assert code == 0, output
    assert Path("ray.csv").read_bytes() == Path("alone.csv").read_bytes()
    sources = [file.read_text() for file in Path("../nodes").iterdir()]
    assert len(sources) == 2
    assert not any(source.startswith(str(Path.cwd())) for source in sources)


def test_a_local_ray_survives_a_worker_that_dies(run):
    code, output = evaluate(
        run, "eval.backend=ray", "eval.workers=2", "env.kwargs.deadly=10002", "out=a.csv"
    )
    assert code == 2
    assert "The worker of episode 2 died" in output
    assert [row["episode"] for row in rows("a.csv")] == list("0134567")
