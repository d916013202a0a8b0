"""Each job, through the Jobs API, grows a cluster of one CPU, uses the new nodes and lets them go."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

import offbeat
from local_cluster import HEAD, local_cluster
from programs import free_port, wait_until
from samples import frame, sines, spiked

pytestmark = [pytest.mark.ray, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("storage")) as cluster:
        yield cluster


@pytest.fixture
def nodes(started):
    assert not started.workers()
    yield started
    for job in started.client.get("/api/jobs/").json():
        if job["status"] == "RUNNING" and job["submission_id"]:
            started.stop(job["submission_id"])
    started.wait_until_only_the_head_is_left()
    shutil.rmtree(started.folder)
    started.folder.mkdir()


@pytest.fixture(scope="module")
def model():
    """Small, so that the jobs spend their time on the cluster."""
    return offbeat.create("dada", "debug").fit(frame(sines(600, 1)))


@contextmanager
def head_held_up(nodes, job, title):
    """Suspends the head's worker as it starts, so that whatever is done within the block was done on other nodes."""
    (worker,) = nodes.during(job, lambda: nodes.hosts_of(title).get(HEAD))
    worker.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.resume()


def test_uploaded_code_runs_and_refuses_to_write_into_its_own_copy(nodes):
    job = nodes.upload_and_submit("pretrain", "pretrain-laptop", "--corpus", "", "--out", "relative")
    assert "the job's own copy" in nodes.finish(job, "FAILED")


def test_pretraining_adds_a_node_and_outlives_its_loss(nodes):
    (nodes.folder / "series/plant").mkdir(parents=True)
    frame(sines(3000)).to_csv(nodes.folder / "series/plant/line.csv", index=False)
    nodes.finish(nodes.submit("corpus", "corpus", "--synthetic", 20))
    nodes.wait_until_only_the_head_is_left()

    job = nodes.submit("pretrain", "pretrain-laptop", "--preset", "debug", "--set", "steps=60", "--set", "rounds=6")
    nodes.during(job, lambda: "step 20/" in nodes.logs(job))
    hosts = nodes.hosts_of("RayTrainWorker")
    assert len(hosts) == 2
    nodes.kill(max(hosts))
    logs = nodes.finish(job)
    assert "Waiting for more nodes. The cluster has room for 1 of 2 workers" in logs
    assert logs.count("step 10/") == logs.count("step 60/") == 1
    assert offbeat.load(nodes.folder / "pretrained").provenance["workers"] == 2


def test_a_sweep_adds_nodes_with_no_flag(nodes, model):
    model.save(nodes.folder / "pretrained")
    frame(sines(600, 1)).to_csv(nodes.folder / "history.csv", index=False)
    job = nodes.submit("sweep", "sweep", "--detector", "dada", "--preset", "debug", "--trials", 2)
    with head_held_up(nodes, job, "ray::ImplicitFunc"):
        nodes.during(job, lambda: "dada trial" in nodes.logs(job))
        assert nodes.workers()
    nodes.finish(job)
    board = pd.read_csv(nodes.folder / "sweep/leaderboard.csv")
    assert len(board) == 3
    assert "failed" not in set(board.status)


def test_scoring_adds_a_node_outlives_its_loss_and_logs_no_error(nodes, model):
    model.save(nodes.folder / "sweep/model")
    (nodes.folder / "fleet").mkdir()
    tables = {f"{number}.parquet": frame(spiked(sines(40_000, 1, seed=number), 900)) for number in range(40)}
    for name, table in tables.items():
        table.to_parquet(nodes.folder / "fleet" / name)

    job = nodes.submit("score", "score", "--workers", 2)
    with head_held_up(nodes, job, "Scorer"):
        nodes.during(job, lambda: "Scored" in nodes.logs(job))
        assert all(line.endswith((" units.", " to score.")) for line in own_lines(nodes.logs(job)))
        nodes.kill(max(nodes.hosts_of("Scorer")))
    nodes.finish(job)
    scores = pd.read_parquet(nodes.folder / "scored/scores")
    assert scores.file.value_counts().to_dict() == dict.fromkeys(tables, 40_000)
    expected = offbeat.detect(tables["7.parquet"], model).scores.score
    np.testing.assert_allclose(scores.score[scores.file == "7.parquet"], expected, atol=1e-4)


def own_lines(logs):
    """What follows the Jobs API's own introduction."""
    return logs.partition("Running entrypoint")[2].splitlines()[1:]


def test_a_loaded_server_adds_a_node_and_gives_it_back(nodes, model):
    model.save(nodes.folder / "sweep/model")
    port, stop = free_port(), threading.Event()
    options = ["--port", port, "--state", nodes.folder / "streams.db", "--downscale-seconds", 2]
    job = nodes.submit("serve", "serve", *options)
    nodes.during(job, lambda: "Ready" in nodes.logs(job))
    assert len(nodes.workers()) == 1  # the head holds one of the two first replicas
    values = sines(40_000, 1)[:, 0]

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90) as client, ThreadPoolExecutor(8) as pool:

        def send(stream):
            scores = []
            while not stop.is_set() and len(scores) < len(values):
                rows = range(len(scores), len(scores) + 4)
                body = {"values": values[rows].tolist(), "timestamps": list(rows)}
                reply = client.post(f"/v1/streams/{stream}", json=body)
                assert reply.status_code in (200, 429, 503), reply.text
                scores += reply.json()["scores"] if reply.is_success else []
            return scores

        def replicas_that_scored():
            return stop.wait(1) or client.get("/metrics").text.count('offbeat_points_total{mode="streams"')

        load = [pool.submit(send, stream) for stream in range(8)]
        try:
            nodes.during(job, lambda: replicas_that_scored() == 2)
            assert len(nodes.hosts_of("ServeReplica:offbeat-online")) == len(nodes.workers()) == 2
        finally:
            stop.set()
        scores = np.array(load[0].result(), float)
        assert all(future.result() for future in load)
        np.testing.assert_allclose(scores, model.stream().update(values[: len(scores)]), atol=1e-4)
        wait_until(lambda: len(nodes.hosts_of("ServeReplica:offbeat-online")) == 1)
    assert "Stopped." in nodes.stop(job)
