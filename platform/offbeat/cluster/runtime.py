"""Join a Ray cluster, or start an embedded one that keeps to this machine."""

import ipaddress
import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray

from offbeat.cluster import capacity, internals
from offbeat.errors import InputError

RAY_LOGGERS = ("ray", "ray.data", "ray.train", "ray.tune", "ray.serve")
HOME_VARIABLES = ("HOME", "USERPROFILE")  # the second is for Windows
ON_ONE_MACHINE = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",  # each round of training takes at least this long, by default 2 s
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process that waits for a cloud to take the node away
    "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",  # look for new log files twice a second, not ten times
    "REPORTER_UPDATE_INTERVAL_MS": "60000",  # of figures for the dashboard, which is off
}
"""Ray's settings for the embedded cluster, unless the user has set them."""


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
    internals.bind_to_loopback()
    # Ray asks the cloud metadata addresses where it runs, unless its home holds this file.
    (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    real_home = {"env_vars": dict.fromkeys(HOME_VARIABLES, str(Path.home()))}  # workers need it for credentials
    labels = {capacity.EMBEDDED_LABEL: "true"}
    unset = {name: value for name, value in ON_ONE_MACHINE.items() if name not in os.environ}
    with _environment(unset | dict.fromkeys(HOME_VARIABLES, str(home))):
        ray.init("local", include_dashboard=False, runtime_env=real_home, labels=labels, **options)
    if not ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback:
        raise InputError("This Ray does not keep to loopback. Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, and run again.")


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    """Ray's processes keep the environment that they were started in."""
    before = {name: os.environ.get(name) for name in changes}
    os.environ |= changes
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
