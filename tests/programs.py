"""Running the command line and the servers that tests need."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

OFFBEAT = str(Path(sys.executable).with_name("offbeat"))
ROOT = Path(__file__).parent.parent


def find(program):
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("OFFBEAT_TEST_EVERYTHING") else pytest.skip)(f"{program} is not installed")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return result


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, **options):
    """A process that ends with the block."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@contextmanager
def redis_server(folder, port=None):
    port = port or free_port()
    arguments = ["--bind", "127.0.0.1", "--port", port, "--dir", folder, "--appendonly", "yes"]
    with running(find("redis-server"), *arguments, stdout=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def prometheus_server(folder, samples=(), *flags, scraping=None, port=None):
    """`samples` are lines of OpenMetrics, which are back-filled. `scraping` is a config."""
    port, data = port or free_port(), folder / "tsdb"
    (folder / "prometheus.yml").write_text(json.dumps(scraping or {}))
    if samples:
        (folder / "samples.txt").write_text("\n".join([*samples, "# EOF\n"]))
        backfill = ["tsdb", "create-blocks-from", "--max-block-duration=1000h", "openmetrics", folder / "samples.txt"]
        subprocess.run([find("promtool"), *backfill, data], check=True, stdout=subprocess.DEVNULL)
    paths = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={data}"]
    with _ready(port, find("prometheus"), *paths, *flags) as url:
        yield url


@contextmanager
def alertmanager_server(folder, webhook=None, port=None):
    """It notifies `webhook` of each change within a second."""
    receiver = {"name": "test", "webhook_configs": [{"url": webhook}] if webhook else []}
    route = {"receiver": "test", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    (folder / "alertmanager.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))
    paths = [f"--config.file={folder}/alertmanager.yml", f"--storage.path={folder}/alertmanager"]
    with _ready(port or free_port(), find("prometheus-alertmanager"), *paths, "--cluster.listen-address=") as url:
        yield url


@contextmanager
def _ready(port, *command):
    url = f"http://127.0.0.1:{port}"
    with running(*command, f"--web.listen-address=127.0.0.1:{port}", stderr=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port) and httpx.get(f"{url}/-/ready", trust_env=False).is_success)
        yield url


def descendants(title, parent=None):
    """The live processes below `parent`, by default this one, whose command line holds `title`."""
    found = []
    with suppress(psutil.NoSuchProcess):
        for process in psutil.Process(parent).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if title in " ".join(process.cmdline()) else []
    return found


def all_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))
