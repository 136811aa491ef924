"""These start Ray, so `make test` leaves them out."""

import os
from pathlib import Path

import pytest

from tests.support.runs import (
    QUICK,
    finish,
    quick,
    same_weights,
    start,
    steps_done,
    summary,
    wait_for,
)
from tests.support.simulators import COUNTER, episodes_in, none_is_left, processes

pytestmark = pytest.mark.ray


def test_a_local_ray_gives_the_run_that_processes_give(tmp_path):
    common = COUNTER, "env.num_envs=2", "eval.every=200", "eval.episodes=1"
    on_ray = "env.backend=ray", f"env.kwargs.folder={tmp_path}", "hydra.run.dir=run"
    code, output = finish(start("train", *QUICK, *common, *on_ray))
    assert code == 0, output
    assert same_weights("run", quick(*common, "env.backend=process"))
    assert len(processes(tmp_path)) == 4
    assert none_is_left(tmp_path)


def test_a_run_outlives_a_node_and_no_worker_outlives_a_run(tmp_path):
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 100_000_000}
    cluster = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    try:
        node = cluster.add_node(**small)
        cluster.wait_for_nodes()
        command = (
            "train",
            *QUICK,
            COUNTER,
            "env.backend=ray",
            "env.num_envs=2",
            "checkpoint.every=32",
        )
        command += ("env.kwargs.pause=0.05", f"env.kwargs.folder={tmp_path}")
        variables = {
            **os.environ,
            "RAY_ADDRESS": cluster.address,
            "AUTOSCALER_UPDATE_INTERVAL_S": "0.5",
        }

        code, output = finish(start("train", *QUICK, "env.backend=ray", env=variables))
        assert code == 0, output  # Gymnasium's own environment: there is no module to ship.

        process = start(*command, "hydra.run.dir=outputs/run", "train.steps=400", env=variables)
        wait_for(lambda: steps_done("outputs/run") > 0, process)
        cluster.remove_node(node, allow_graceful=False)
        code, output = finish(process)
        assert code == 0, output
        assert output.count("failed, and is replaced") == 1, output
        assert summary("outputs/run")["steps"] == 400
        assert sum(not whole for whole in episodes_in("outputs/run")) <= 3

        process = start(*command, "hydra.run.dir=outputs/killed", "train.steps=1e6", env=variables)
        wait_for(lambda: steps_done("outputs/killed") > 0, process)
        process.kill()
        assert none_is_left(tmp_path)
        finish(process)
    finally:
        cluster.shutdown()


LOCATED = """
import os
from pathlib import Path
from tests.support.simulators import Counter

def make(nodes):
    if "RAY_JOB_ID" in os.environ:
        import ray
        (Path(nodes) / ray.get_runtime_context().get_node_id()).touch()
    return Counter()
"""


@pytest.mark.parametrize(("version", "copies"), [(1, 3), (2, 2)])
def test_the_workers_run_on_the_nodes_that_an_autoscaler_can_add(tmp_path, version, copies):
    from tests.support.autoscaling import FAKE_HEAD_NODE_ID, growing_cluster

    Path("located.py").write_text(LOCATED)
    (nodes := tmp_path / "nodes").mkdir()
    env = "env=located:make", f"env.kwargs.nodes={nodes}", f"env.num_envs={copies}"
    with growing_cluster(version, most_nodes=2) as variables:
        code, output = finish(start("train", *QUICK, *env, "env.backend=ray", env=variables))
    assert code == 0, output
    used = {file.name for file in nodes.iterdir()}
    assert (len(used), FAKE_HEAD_NODE_ID in used) == (2, False), output
