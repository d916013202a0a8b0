"""Run an autoscaling Ray cluster on this machine until Ctrl-C. Its nodes are local processes."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

HEAD_ID = "f" * 51 + "0" * 5  # the fake provider's name for its head
STEPS = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
OBJECT_STORE_BYTES = 2**28  # by default, every node would claim 30% of the machine's memory


def describe_cluster(options: argparse.Namespace) -> dict[str, object]:
    node = {"CPU": options.cpus, "object_store_memory": OBJECT_STORE_BYTES}
    return {
        "cluster_name": "offbeat-local",
        "max_workers": options.max_workers,
        "idle_timeout_minutes": options.idle_seconds / 60,
        "provider": {
            # Under its own name, the provider needs a file of defaults that Ray's wheel lacks.
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": f"127.0.0.1:{options.port}",
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "cluster_synced_files": [],
        "file_mounts": {},
        **{f"{step}_commands": [] for step in STEPS},
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": node, "node_config": {}, "max_workers": 0},
            "worker": {"resources": dict(node), "node_config": {}, "max_workers": options.max_workers},
        },
    }


def start_head(options: argparse.Namespace, home: Path) -> psutil.Popen:
    # Under this name, the file also stops Ray from asking the cloud metadata addresses where it runs.
    config = home / "ray_bootstrap_config.yaml"
    config.write_text(yaml.safe_dump(describe_cluster(options)))
    environment = {"RAY_AUTH_TOKEN_PATH": str(Path.home() / ".ray/auth_token"), **os.environ} | {
        "HOME": str(home),
        "RAY_AUTH_MODE": "token",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds Ray to loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # `ray start` sends one report even when they are off
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",  # as `ray up` does
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_NODE_TYPE_NAME": "ray.head.default",
        "RAY_JOB_STOP_WAIT_TIME_S": "300",  # as in jobs/runtime_env.yaml
        "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",  # or each node lists all the nodes' logs ten times a second
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    command = [
        *(Path(sys.executable).with_name("ray"), "start", "--head", "--block", f"--autoscaling-config={config}"),
        *(f"--port={options.port}", f"--dashboard-port={options.dashboard_port}", "--dashboard-host=127.0.0.1"),
        *(f"--num-cpus={options.cpus}", "--num-gpus=0", f"--object-store-memory={OBJECT_STORE_BYTES}"),
    ]
    return psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, start_new_session=True)


def stop(head: psutil.Popen) -> None:
    """End this cluster's processes alone, where `ray stop` would end every Ray process on the machine."""
    family = [head, *head.children(recursive=True)] if head.is_running() else []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--cpus", type=int, default=1, help="of each node")
    parser.add_argument("--max-workers", type=int, default=3, help="nodes besides the head")
    parser.add_argument("--idle-seconds", type=float, default=30, help="when an idle node leaves")
    parser.add_argument("--port", type=int, default=6379, help="the head's")
    parser.add_argument("--dashboard-port", type=int, default=8265, help="for the dashboard and the Jobs API")
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="offbeat-") as home:
        head = start_head(options, Path(home))
        try:
            sys.exit(head.wait())
        except KeyboardInterrupt:
            stop(head)


if __name__ == "__main__":
    main()
