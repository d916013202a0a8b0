"""The job scripts and their configs, through the Jobs API of a cluster with two nodes."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import httpx
import jsonschema
import numpy as np
import pandas as pd
import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

import offbeat
from programs import ROOT, descendants, free_port, is_listening, redis_server, running, wait_until
from samples import frame, sines, spiked

CLUSTER = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "dashboard_port": int(sys.argv[1])})
for line in sys.stdin:
    worker = cluster.add_node(num_cpus=1) if line == "add\\n" else cluster.remove_node(worker, allow_graceful=False)
    print("done", worker and worker.node_id, flush=True)
cluster.shutdown()
"""


class Nodes:
    def __init__(self, process, port, folder, environment):
        self.process, self.address, self.folder, self.environment = (
            process,
            f"http://127.0.0.1:{port}",
            folder,
            environment,
        )
        self.client = httpx.Client(
            base_url=self.address, headers={"Authorization": f"Bearer {environment['RAY_AUTH_TOKEN']}"}
        )
        runtime_env = yaml.safe_load((ROOT / "jobs/runtime_env.yaml").read_text())
        del runtime_env["pip"]  # there is no network, and these nodes have the dependencies
        runtime_env["env_vars"]["OFFBEAT_STORAGE"] = str(folder)
        (folder / "runtime_env.yaml").write_text(yaml.safe_dump(runtime_env))

    def tell(self, order):
        print(order, file=self.process.stdin, flush=True)
        self.worker_id = next(line for line in self.process.stdout if line.startswith("done")).split()[1]

    def on_worker_node(self, title):
        return any(descendants(title, raylet.pid) for raylet in descendants(self.worker_id, self.process.pid))

    def submit(self, script, config, *options, through=()):
        name = f"{script}-{secrets.token_hex(3)}"
        submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", self.address, "--no-wait"]
        submit += ["--submission-id", name, "--runtime-env", self.folder / "runtime_env.yaml", "--"]
        command = [sys.executable, f"jobs/{script}.py", "--config", f"jobs/configs/{config}.yaml", *options]
        subprocess.run([*submit, *through, *command], cwd=ROOT, env=self.environment, check=True, capture_output=True)
        return name

    def logs(self, job):
        return self.client.get(f"/api/jobs/{job}/logs").json()["logs"]

    def ended(self, job):
        return (status := self.client.get(f"/api/jobs/{job}").json()["status"]) not in ("PENDING", "RUNNING") and status

    def finish(self, job, expected="SUCCEEDED"):
        assert wait_until(lambda: self.ended(job), 300) == expected, self.logs(job)
        return self.logs(job)


@pytest.fixture
def nodes(tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
    }
    environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    port, pipes = free_port(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(sys.executable, "-c", CLUSTER, port, env=environment, **pipes) as process:
        cluster = Nodes(process, port, tmp_path, environment)
        cluster.tell("add")
        wait_until(lambda: is_listening(port))
        yield cluster
        process.stdin.close()
        process.wait(60)


@pytest.mark.ray
@pytest.mark.timeout(900)
def test_the_chain_of_jobs_survives_the_loss_of_a_node(nodes, tmp_path):
    for folder in ("series/plant", "fleet"):
        (tmp_path / folder).mkdir(parents=True)
    frame(sines(600, 1)).to_csv(tmp_path / "history.csv", index=False)
    frame(sines(3000)).to_csv(tmp_path / "series/plant/line.csv", index=False)
    tables = {f"{number}.parquet": frame(spiked(sines(40_000, 1, seed=number), 900)) for number in range(40)}
    for name, table in tables.items():
        table.to_parquet(tmp_path / "fleet" / name)

    nodes.finish(nodes.submit("corpus", "corpus", "--synthetic", "20"))

    settings = ["--preset", "debug", "--set", "steps=400", "--set", "rounds=8"]
    job = nodes.submit("pretrain", "pretrain-laptop", *settings)
    wait_until(lambda: "step 100/" in nodes.logs(job) or nodes.ended(job))
    assert nodes.on_worker_node("RayTrainWorker")
    nodes.tell("remove")
    nodes.tell("add")
    logs = nodes.finish(job)
    assert logs.count("step 50/") == logs.count("step 400/") == 1

    nodes.finish(nodes.submit("sweep", "sweep", "--detector", "dada", "--preset", "debug", "--trials", "2"))

    job = nodes.submit("score", "score")
    wait_until(lambda: nodes.on_worker_node("Scorer"))
    wait_until(lambda: "Scored" in nodes.logs(job) or nodes.ended(job))
    nodes.tell("remove")
    nodes.finish(job)
    scores, winner = pd.read_parquet(tmp_path / "scored/scores"), offbeat.load(tmp_path / "sweep/model")
    assert scores.file.value_counts().to_dict() == dict.fromkeys(tables, 40_000)
    expected = offbeat.detect(tables["7.parquet"], winner).scores.score
    np.testing.assert_allclose(scores.score[scores.file == "7.parquet"], expected, atol=1e-4)

    nodes.tell("add")
    port = free_port()
    # A folder reached through the driver's own file descriptor stands for a disk that no other node can see.
    with_descriptor = ["bash", "-c", f'exec "$@" 9<{tmp_path}', "-"]
    refused = {
        "several nodes": nodes.submit("serve", "serve", "--port", str(port), "--state", str(tmp_path / "streams.db")),
        "not visible from every node": nodes.submit(
            "corpus", "corpus", "--out", "file:///dev/fd/9/local", through=with_descriptor
        ),
    }
    for message, job in refused.items():
        assert message in nodes.finish(job, "FAILED")
    with redis_server(tmp_path) as url:
        job = nodes.submit("serve", "serve", "--port", str(port), "--state", url)
        wait_until(lambda: "Ready" in nodes.logs(job) or nodes.ended(job))
        values = sines(100, 1)[:, 0]
        reply = httpx.post(
            f"http://127.0.0.1:{port}/v1/streams/a",
            json={"values": values.tolist(), "timestamps": list(range(100))},
            timeout=60,
        )
        np.testing.assert_allclose(np.array(reply.json()["scores"], float), winner.stream().update(values), atol=1e-4)
        nodes.client.post(f"/api/jobs/{job}/stop")
        nodes.finish(job, "STOPPED")


@pytest.mark.parametrize("config", sorted((ROOT / "jobs/configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_config_is_valid(run, config, tmp_path, monkeypatch):
    monkeypatch.setenv("OFFBEAT_STORAGE", str(tmp_path))
    for folder in ("series", "fleet", "corpus", "runs/corpus"):
        Path(folder).mkdir(parents=True)
    for file in ("history.csv", "series/a.csv", "fleet/a.csv"):
        frame(sines(400)).to_csv(file, index=False)
    for folder in ("corpus", "runs/corpus"):
        Path(folder, "corpus.json").write_text('{"shards": []}')
    for folder in ("pretrained", "sweep/model"):
        offbeat.load().save(folder)
    port = f"--port {free_port()}" if config.stem == "serve" else ""
    assert "valid" in run(f"{config.stem.partition('-')[0]} --config {config} --check {port}").out


def test_a_misspelt_key_is_refused_before_ray_starts(run):
    Path("job.yaml").write_text("out: model\nwrokers: 2")
    assert "unknown key 'wrokers'" in run("pretrain --config job.yaml", status=2).err


def test_the_cluster_config_is_valid_pinned_and_closed():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    jsonschema.validate(config, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    validate_config(prepare_config(config))
    assert f":{ray.__version__}-" in config["docker"]["image"]
    assert all(config["available_node_types"][name]["min_workers"] == 0 for name in ("cpu", "gpu"))
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert all("RAY_AUTH_MODE=token" in config[f"{node}_start_ray_commands"][-1] for node in ("head", "worker"))
