"""Folders and stores that several nodes use."""

import fcntl
import os
import sqlite3
import sys
from contextlib import closing, suppress

import pytest

import offbeat
from offbeat.cluster import capacity, relay, sharing
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import UnavailableError
from programs import descendants, wait_until
from samples import frame, sines

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("cluster")]


@pytest.fixture
def private_folder(tmp_path):
    """Reached through this process's own file descriptor, it stands for a disk that no other node has."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's /dev/fd")
    opened = os.open(tmp_path, os.O_RDONLY)
    descriptor = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, 900)
    yield f"file:///dev/fd/{descriptor}/out"
    os.close(opened)
    os.close(descriptor)


def test_a_folder_is_refused_if_a_node_that_is_up_cannot_see_it(private_folder, tmp_path, monkeypatch):
    nodes = [{"NodeID": "ab" * 28}, *capacity.live_nodes()]  # the first has left since it was listed
    monkeypatch.setattr(capacity, "live_nodes", lambda: nodes)
    with sharing.shared(tmp_path):
        pass
    with pytest.raises(offbeat.InputError, match="not visible from every node"), sharing.shared(private_folder):
        pass


def test_a_folder_is_refused_by_a_worker_whose_node_was_not_checked(run, private_folder):
    frame(sines(400)).to_csv("in.csv", index=False)
    assert "not visible from every node" in run(f"score in.csv --workers 1 --out {private_folder}", status=2).err


def test_a_relayed_store_fails_as_a_local_one_does_and_comes_back(tmp_path):
    path = str(tmp_path / "streams.db")
    store = relay._Relay(capacity.live_nodes()[0]["NodeID"], path)
    store.put("model", "a", b"1")
    assert open_store(path).get("model", "a") == b"1"
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE heads")
    with pytest.raises(UnavailableError) as failure:
        store.count()
    assert failure.type is UnavailableError  # the HTTP status goes by the exact type

    def read_again():
        with suppress(UnavailableError):
            return store.get("model", "a")

    descendants("ray::_Keeper")[0].kill()
    assert wait_until(read_again) == b"1"
