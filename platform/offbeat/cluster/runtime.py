"""Join a Ray cluster, or start an embedded one that keeps to this machine."""

import logging
import os
import secrets
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private import ray_constants
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from offbeat.data import storage
from offbeat.data.storage import Location
from offbeat.errors import InputError

RAY_LOGGERS = ("ray", "ray.data", "ray.train", "ray.tune", "ray.serve")


@contextmanager
def connect(address: str | None = None, verbose: bool = False) -> Iterator[None]:
    """Use the cluster at `address` or in `RAY_ADDRESS`, else an embedded one that ends with the block."""
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS")
    options = {"log_to_driver": verbose, "logging_level": logging.INFO if verbose else logging.ERROR}
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        if address:
            _join(address, options)
        else:
            _embed(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="offbeat-"))), options)
            stack.callback(ray.shutdown)  # before its home is removed
        if threading.current_thread() is threading.main_thread():  # Ray's own handler prints a crash dump
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        if not verbose:
            for name in RAY_LOGGERS:
                logging.getLogger(name).setLevel(logging.CRITICAL)
        yield


def _join(address: str, options: dict[str, Any]) -> None:
    if address.startswith(("http://", "https://", "ray://")):
        raise InputError(f"{address} is not a head node's host:port. From outside a cluster, use `ray job submit`.")
    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None


def _embed(home: Path, options: dict[str, Any]) -> None:
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    ray_constants.ENABLE_RAY_CLUSTER = False  # read from the variable at import; false binds Ray to loopback
    # Ray asks the cloud metadata addresses where it runs, unless its home holds this file.
    (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    real_home = {"env_vars": {"HOME": str(Path.home())}}  # workers need it for storage credentials
    with mock.patch.dict(os.environ, HOME=str(home)):
        ray.init("local", include_dashboard=False, runtime_env=real_home, **options)


def count(resource: str) -> float:
    """How many of "CPU" or "GPU" the cluster has now."""
    return ray.cluster_resources().get(resource, 0)


def live_nodes() -> list[str]:
    return [node["NodeID"] for node in ray.nodes() if node["Alive"]]


def require_shared(folder: Location) -> None:
    """Refuse a folder that some node cannot see, before results are scattered over the nodes' own disks."""
    if "/runtime_resources/working_dir_files/" in storage.absolute(folder):
        raise InputError(f"{folder} is inside the job's own copy of the code, which Ray deletes. Use an absolute path.")
    marker = storage.join(folder, f".shared-{uuid.uuid4().hex}")
    storage.write_bytes(marker, b"")
    try:
        nodes = live_nodes()
        probe = ray.remote(num_cpus=0)(storage.exists)
        on_nodes = (probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, False)) for node in nodes)
        if len(nodes) > 1 and not all(ray.get([task.remote(marker) for task in on_nodes])):
            raise InputError(f"{folder} is not visible from every node. Use shared storage, such as an s3:// URI.")
    finally:
        storage.delete(marker)
