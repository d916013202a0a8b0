"""Only one watcher runs on a state."""

import threading

import pytest
import redis
import yaml

from monitoring import config_for
from offbeat import InputError
from offbeat.monitor import lock
from offbeat.streams.stores import open_store
from offbeat.streams.stores.redis import LEASES
from programs import redis_server, wait_until
from servers import state

__all__ = ["state"]
KEY = LEASES + "watcher"


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(lock, "HANDOVER_SECONDS", 0)
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.01)


@pytest.fixture
def url(tmp_path):
    with redis_server(tmp_path) as url:
        yield url


@pytest.fixture
def server(url):
    with redis.Redis.from_url(url) as server:
        yield server


def watching(state, stopping=None):
    return lock.as_only_watcher(state, open_store(state), stopping or threading.Event())


def test_a_second_watcher_is_refused_until_the_first_has_stopped(prometheus, run, tmp_path, state):
    (tmp_path / "watch.yaml").write_text(yaml.dump(config_for(prometheus, {"query": "vector(1)", "backfill": "1h"})))
    with watching(state):
        assert "Another watcher" in run(f"watch watch.yaml --once --state {state}", 2).err
    assert "in 1 series" in run(f"watch watch.yaml --once --state {state}").out


def test_the_lease_of_a_killed_watcher_is_waited_out(url, server, monkeypatch):
    monkeypatch.setattr(lock, "HANDOVER_SECONDS", 60)
    server.set(KEY, "killed", px=300)
    with watching(url):
        assert server.get(KEY) != b"killed"
        assert server.ttl(KEY) > 0


def test_a_lease_is_renewed_and_is_taken_again_if_redis_loses_it(url, server):
    with watching(url, stopping := threading.Event()):
        server.expire(KEY, 1000)
        wait_until(lambda: server.ttl(KEY) <= lock.LEASE_SECONDS)
        server.flushall()
        wait_until(lambda: server.exists(KEY))
    assert not stopping.is_set()


def test_a_watcher_stops_if_another_has_taken_over(url, server):
    def run_until_replaced():
        with watching(url, stopping := threading.Event()):
            server.set(KEY, "another")
            assert stopping.wait(60)

    with pytest.raises(InputError, match="Another watcher"):
        run_until_replaced()
    assert server.get(KEY) == b"another"
