"""Health reflects a store that can be read but not written."""

import resource
import sqlite3
import sys
from contextlib import closing

import pytest
import redis

from programs import redis_server, wait_until
from servers import assert_as_the_library, points, replica, replica_process, send


def assert_unwritable(client, stop):
    assert client.post("/v1/streams/a", json=points(150, stop)).status_code == 503
    for _ in range(2):
        reply = client.get("/healthz")
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert all(client.get(path).is_success for path in ("/livez", "/metrics", "/v1/streams/a"))


def assert_recovers(client, scores):
    wait_until(lambda: client.get("/healthz").is_success)
    assert_as_the_library(scores + send(client, 150, 200)["scores"])


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
@pytest.mark.parametrize(("room", "stop"), [(0, 151), (100_000, 1700)])
def test_a_full_disk(tmp_path, room, stop):
    with replica_process(tmp_path) as (process, client):
        scores = send(client, 0, 150)["scores"]
        with closing(sqlite3.connect(tmp_path / "streams.db-lock")) as writers:
            writers.execute("BEGIN IMMEDIATE")  # a background write that failed halfway would leave room
            size = (tmp_path / "streams.db-wal").stat().st_size
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + room, resource.RLIM_INFINITY))
        assert_unwritable(client, stop)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert_recovers(client, scores)


@pytest.mark.parametrize("setting", ["maxmemory", "min-replicas-to-write"])
def test_a_redis_that_refuses_writes(tmp_path, setting):
    with redis_server(tmp_path) as url, replica(url) as client, redis.Redis.from_url(url) as server:
        scores = send(client, 0, 150)["scores"]
        server.config_set(setting, 1)
        assert client.get("/healthz").status_code == 503
        assert_unwritable(client, 151)
        server.config_set(setting, 0)
        assert_recovers(client, scores)
