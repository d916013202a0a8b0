"""`offbeat serve` on real Ray Serve: nothing acknowledged is lost or doubled, whatever happens to the replicas."""

import itertools
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import psutil
import pytest
import yaml
from ray import serve
from ray.serve.schema import ServeDeploySchema

from offbeat import InputError
from offbeat.serving.deployments import from_config
from offbeat.streams.stores import open_store
from programs import OFFBEAT, ROOT, all_gone, descendants, free_port, redis_server, running, wait_until
from samples import sines
from servers import library_scores, replica

pytestmark = pytest.mark.ray

CLIENTS, CHUNK, ROWS = 14, 8, 8000
RETRIED = {429, 500, 503, None}


def status(client, method, path, **request):
    """None if there is no answer."""
    try:
        return client.request(method, path, **request).status_code
    except httpx.TransportError:
        return None


def answers_to_a_post(client, done):
    """The statuses that a new point gets, until `done` says to stop."""
    point, seen = {"values": [0], "timestamps": [0]}, []
    wait_until(lambda: seen.append(status(client, "POST", "/v1/streams/restart", json=point)) or done(seen[-1]))
    return set(seen)


@contextmanager
def server(state):
    port = free_port()
    command = [OFFBEAT, "serve", "--port", port, "--state", state, "--downscale-seconds", 2]
    with (
        running(*command, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90) as client,
    ):
        assert answers_to_a_post(client, lambda status: status == 200) <= RETRIED | {200}
        wait_until(lambda: status(client, "GET", "/healthz") == 200)
        assert [status(client, "GET", f"/v1/streams/{name}") for name in ("none", "%FF")] == [404, 422]
        assert status(client, "GET", "/docs/assets/swagger-ui.css") == 200
        yield process, client


class Sender:
    """A client that sends each chunk until it is acknowledged."""

    def __init__(self, number):
        self.path, self.values, self.scores = f"/v1/streams/{number}", sines(ROWS, 1, seed=number)[:, 0], []

    def send(self, client):
        rows = range(len(self.scores), len(self.scores) + CHUNK)
        body = {"values": self.values[rows].tolist(), "timestamps": list(rows)}

        def acknowledged():
            reply = client.post(self.path, json=body)
            assert reply.status_code in RETRIED | {200}, reply.text
            return reply.is_success and reply.json()["scores"]

        self.scores += wait_until(acknowledged, pause=0.2)

    def send_until(self, client, stop):
        while not stop.is_set() and len(self.scores) < ROWS - 10 * CHUNK:
            self.send(client)

    def assert_nothing_is_lost_or_doubled(self, client):
        self.send(client)
        assert client.get(self.path).json()["points"] == len(self.scores)
        expected = library_scores(self.values[: len(self.scores)], origin=0, step=1)
        np.testing.assert_allclose(np.array(self.scores, float), expected, atol=1e-4)


def test_stored_streams_go_on_through_scaling_and_a_killed_replica(tmp_path):
    senders, stop, state = list(map(Sender, range(CLIENTS))), threading.Event(), str(tmp_path / "streams.db")
    with replica(state) as earlier:
        for sender in senders:
            sender.send(earlier)
    store = open_store(state)
    for name in store.all("metrics"):  # or that replica would count as one of Serve's
        store.put("metrics", name, None)
    with server(state) as (process, client), ThreadPoolExecutor(CLIENTS) as pool:

        def replicas():
            return descendants("ServeReplica:offbeat-online", process.pid)

        def replicas_that_scored():
            return client.get("/metrics").text.count('offbeat_points_total{mode="streams"')

        assert len(replicas()) == 1
        load = [pool.submit(sender.send_until, client, stop) for sender in senders]
        try:
            wait_until(lambda: len(replicas()) == 3 and replicas_that_scored() >= 3, pause=0.5)
            replicas()[0].kill()
            reached = len(senders[0].scores)
            wait_until(lambda: len(senders[0].scores) > reached + 5 * CHUNK)
        finally:
            stop.set()
        for future in load:
            future.result()
        turns = itertools.cycle(senders)
        wait_until(lambda: next(turns).send(client) or len(replicas()) == 1, pause=0.25)
        for sender in senders:
            sender.assert_nothing_is_lost_or_doubled(client)


def test_a_server_that_stops_finishes_its_requests_and_keeps_its_streams(tmp_path):
    sender, state = Sender(0), str(tmp_path / "streams.db")
    with server(state) as (process, client), ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            sender.send(client)
        family = psutil.Process(process.pid).children(recursive=True)
        (batch,) = descendants("ServeReplica:offbeat-batch", process.pid)
        idle = batch.cpu_times().user
        slow = pool.submit(client.post, "/v1/detect", json={"values": sines(600_000, 1)[:, 0].round(2).tolist()})
        wait_until(lambda: batch.cpu_times().user > idle + 0.3 or slow.done())  # it is being scored
        process.terminate()
        assert answers_to_a_post(client, lambda _: process.poll() is not None) <= RETRIED | {200}
        assert len(slow.result().json()["scores"]) == 600_000
        assert process.wait(60) == 0
        wait_until(lambda: all_gone(family), 30)
    with replica(state) as client:
        sender.assert_nothing_is_lost_or_doubled(client)


@pytest.fixture
def redis_url(tmp_path):
    with redis_server(tmp_path) as url:
        yield url


def test_the_config_file_deploys_with_a_key_and_sheds_overload(cluster, redis_url, monkeypatch):
    config = ServeDeploySchema.model_validate(yaml.safe_load((ROOT / "jobs/serve_config.yaml").read_text()))
    local = {"state": redis_url, "max_replicas": 1}
    with pytest.raises(InputError, match="needs a key"):
        from_config(config.applications[0].args | local)
    monkeypatch.setenv("OFFBEAT_API_KEY", "sesame")
    port = free_port()
    serve.start(http_options={"host": "127.0.0.1", "port": port}, controller_options=config.controller_options)
    early = httpx.post(f"http://127.0.0.1:{port}/v1/streams/a")
    serve.run_many(
        [serve.RunTarget(from_config(app.args | local), app.name, app.route_prefix) for app in config.applications]
    )
    try:
        assert (early.status_code, early.headers["retry-after"]) == (503, "1")
        with (
            httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": "sesame"}, timeout=90) as client,
            ThreadPoolExecutor(30) as pool,
        ):
            assert client.post("/v1/streams/a", json={"values": [0], "timestamps": [0]}).json()["points"] == 1
            body = "\n".join(map(str, sines(40_000, 1)[:, 0].round(2)))
            replies = list(pool.map(lambda _: client.post("/v1/detect", content=body), range(30)))
            assert {reply.status_code for reply in replies} == {200, 429}
            assert all(reply.is_success or reply.headers["retry-after"] == "1" for reply in replies)
    finally:
        serve.shutdown()
