"""Ray's own autoscaler, with nodes that are processes of this machine and are slow to start."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)


class SlowProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *arguments, **options):
        time.sleep(8)
        return super().create_node_with_resources_and_labels(*arguments, **options)


@contextlib.contextmanager
def growing_cluster(version, most_nodes):
    """Yields the variables for a driver. The head has no CPU, and each further node has one."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    node = {"CPU": 1, "object_store_memory": 100_000_000}
    config = {
        "cluster_name": "test",
        "max_workers": most_nodes,
        "provider": {
            "type": "external",
            "module": f"{__name__}.SlowProvider",
            "gcs_address": address,
            "head_node_id": FAKE_HEAD_NODE_ID,
            "launch_multiple": True,
            **dict.fromkeys(
                ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True
            ),
        },
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "node": {
                "resources": node,
                "node_config": {},
                "min_workers": 0,
                "max_workers": most_nodes,
            },
        },
        "head_node_type": "ray.head.default",
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": 5,
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{
            f"{key}_commands": []
            for key in (
                *("initialization", "setup", "head_setup", "worker_setup"),
                *("head_start_ray", "worker_start_ray"),
            )
        },
        "cluster_synced_files": [],
        "file_mounts_sync_continuously": False,
    }
    variables = {**os.environ, "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (file := Path(folder, "cluster.json")).write_text(json.dumps(config))
        head = subprocess.Popen(
            [
                *(sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"),
                *("--include-dashboard=false", "--num-cpus=0", "--object-store-memory=100000000"),
                f"--port={address.partition(':')[2]}",
                f"--temp-dir={folder}",
                f"--autoscaling-config={file}",
            ],
            cwd=folder,
            stdout=subprocess.PIPE,
            env={
                **variables,
                "PYTHONUNBUFFERED": "1",
                "RAY_FAKE_CLUSTER": "1",
                "RAY_enable_autoscaler_v2": str(int(version == 2)),
                "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
                "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
            },
        )
        try:
            assert any(b"Ray runtime started" in line for line in head.stdout)
            yield {**variables, "RAY_ADDRESS": address}
        finally:  # Not `ray stop`, which ends every Ray on the machine.
            for process in psutil.Process(head.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            head.kill()
            head.communicate()
