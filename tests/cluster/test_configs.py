"""The job configs and `cluster.yaml`."""

import json
from pathlib import Path

import jsonschema
import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.runtime_env import RuntimeEnvConfig

import offbeat
from offbeat.cluster.sweep.search import WINNER
from programs import ROOT, free_port
from samples import frame, sines


@pytest.mark.parametrize("config", sorted((ROOT / "jobs/configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_config_is_valid(run, config, tmp_path, monkeypatch):
    monkeypatch.setenv("OFFBEAT_STORAGE", str(tmp_path))
    for folder in ("series", "fleet", "corpus", "runs/corpus", "runs/pages"):
        Path(folder).mkdir(parents=True)
    for file in ("history.csv", "series/a.csv", "fleet/a.csv"):
        frame(sines(400)).to_csv(file, index=False)
    for folder in ("corpus", "runs/corpus", "runs/pages"):
        Path(folder, "corpus.json").write_text('{"shards": []}')
    for folder in ("pretrained", "sweep/model"):
        offbeat.load().save(folder)
    port = f"--port {free_port()}" if config.stem == "serve" else ""
    assert "valid" in run(f"{config.stem.partition('-')[0]} --config {config} --check {port}").out


def test_each_job_reads_what_the_one_before_it_writes():
    corpus, pretrain, sweep, score, serve = (
        yaml.safe_load((ROOT / f"jobs/configs/{name}.yaml").read_text())
        for name in ("corpus", "pretrain-laptop", "sweep", "score", "serve")
    )
    assert (pretrain["corpus"], sweep["model"]) == (corpus["out"], pretrain["out"])
    assert score["model"] == serve["model"] == f"{sweep['out']}/{WINNER}"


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


def test_the_cluster_config_leaves_nothing_to_rays_aws_defaults():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    for node_type in config["available_node_types"].values():
        assert node_type["node_config"]["ImageId"]
        assert node_type["node_config"]["IamInstanceProfile"]
    assert "boto3" in config["head_setup_commands"][0]
    setup = RuntimeEnvConfig(**yaml.safe_load((ROOT / "jobs/runtime_env.yaml").read_text())["config"])
    assert setup["setup_timeout_seconds"] > 600
    assert f"RAY_JOB_START_TIMEOUT_SECONDS={setup['setup_timeout_seconds']} " in config["head_start_ray_commands"][-1]
