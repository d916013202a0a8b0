"""Ray clusters for tests: the embedded one, and `scripts/local_cluster.py` with its jobs, nodes and processes."""

import os
import secrets
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import yaml

from programs import ROOT, all_gone, descendants, free_port, running, wait_until

HEAD = "f" * 51 + "0" * 5


@contextmanager
def embedded_cluster():
    """Commands that are run in this process join it."""
    from offbeat.cluster.runtime import connect

    with connect():
        yield
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


class LocalCluster:
    def __init__(self, process, client, folder, environment):
        self.process, self.client, self.folder, self.environment = process, client, folder, environment

    def raylets(self):
        """By node id."""
        found = {}
        for raylet in descendants("raylet/raylet", self.process.pid):
            with suppress(psutil.Error, StopIteration):
                found[next(word[10:] for word in raylet.cmdline() if word.startswith("--node_id="))] = raylet
        return found

    def workers(self):
        return self.raylets().keys() - {HEAD}

    def hosts_of(self, title):
        """The processes with this title, by node id."""
        found = {node: descendants(title, raylet.pid) for node, raylet in self.raylets().items()}
        return {node: processes for node, processes in found.items() if processes}

    def kill(self, node):
        raylet = self.raylets()[node]
        for process in (raylet, *raylet.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def wait_until_only_the_head_is_left(self):
        """The autoscaler rereads its file. Idle nodes otherwise stay for long, so that none leaves at a bad moment."""
        (monitor,) = descendants("v2/monitor.py", self.process.pid)
        file = Path(monitor.environ()["HOME"], "ray_bootstrap_config.yaml")
        config = yaml.safe_load(file.read_text())

        def write(changes):
            file.with_suffix(".new").write_text(yaml.safe_dump(config | changes))
            file.with_suffix(".new").replace(file)

        write({"idle_timeout_minutes": 0.01})
        try:
            wait_until(lambda: not self.workers())
        finally:
            write({})

    def submit(self, script, config, *options):
        """The nodes share the checkout. They would also share an upload, which each new node unpacks afresh."""
        body = {"entrypoint": shlex.join(self._command(script, config, *options))}
        return self.client.post("/api/jobs/", json=body).raise_for_status().json()["submission_id"]

    def upload_and_submit(self, script, config, *options):
        """With `jobs/runtime_env.yaml`, for a job that adds no node."""
        runtime_env = yaml.safe_load((ROOT / "jobs/runtime_env.yaml").read_text())
        del runtime_env["pip"]  # there is no network, and these nodes have the dependencies
        runtime_env["env_vars"]["OFFBEAT_STORAGE"] = str(self.folder)
        (self.folder / "runtime_env.yaml").write_text(yaml.safe_dump(runtime_env))
        name = f"{script}-{secrets.token_hex(3)}"
        submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", str(self.client.base_url)]
        submit += ["--no-wait", "--submission-id", name, "--runtime-env", self.folder / "runtime_env.yaml", "--"]
        command = [*submit, *self._command(script, config, *options)]
        subprocess.run(command, cwd=ROOT, env=self.environment, check=True, capture_output=True)
        return name

    @staticmethod
    def _command(script, config, *options):
        return [sys.executable, f"jobs/{script}.py", "--config", f"jobs/configs/{config}.yaml", *map(str, options)]

    def logs(self, job):
        return self.client.get(f"/api/jobs/{job}/logs").json()["logs"]

    def ended(self, job):
        return (status := self.client.get(f"/api/jobs/{job}").json()["status"]) not in ("PENDING", "RUNNING") and status

    def during(self, job, condition):
        """Waits for something that must happen before the job ends."""

        def happened():
            ended, result = self.ended(job), condition()
            assert result or not ended, self.logs(job)
            return result

        return wait_until(happened, 300, pause=0.25)

    def finish(self, job, expected="SUCCEEDED"):
        assert wait_until(lambda: self.ended(job), 300, pause=0.25) == expected, self.logs(job)
        return self.logs(job)

    def stop(self, job):
        self.client.post(f"/api/jobs/{job}/stop")
        return self.finish(job, "STOPPED")


@contextmanager
def local_cluster(folder):
    """A head of one CPU, and up to two workers of one each."""
    token, port = secrets.token_hex(16), free_port()
    environment = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token, "OFFBEAT_STORAGE": str(folder)}
    environment |= {"REPORTER_UPDATE_INTERVAL_MS": "60000", "LOG_NAME_UPDATE_INTERVAL_S": "5"}  # nobody is looking
    options = ["--port", free_port(), "--dashboard-port", port, "--max-workers", 2, "--idle-seconds", 600]
    headers = {"Authorization": f"Bearer {token}"}
    with (
        running(sys.executable, ROOT / "scripts/local_cluster.py", *options, cwd=ROOT, env=environment) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as client,
    ):

        def is_up():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return client.get("/api/jobs/").is_success and descendants("DashboardAgent", process.pid)

        wait_until(is_up)
        yield LocalCluster(process, client, folder, environment)
        family = psutil.Process(process.pid).children(recursive=True)
    wait_until(lambda: all_gone(family))
