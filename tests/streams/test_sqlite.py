"""One SQLite file with several writing processes."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from offbeat.streams.stores import open_store, sqlite
from offbeat.streams.stores.base import Change, Removal, UnavailableError

WRITER = """
import sys
from offbeat.streams.stores import open_store

store = open_store(sys.argv[1])
store._db.execute("PRAGMA wal_autocheckpoint = 1")
for number in range(100):
    store.put(sys.argv[2], str(number), bytes(3000))
"""


def test_no_write_starts_while_another_process_writes_or_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0)
    one = open_store(str(tmp_path / "streams.db"))
    (tmp_path / "link.db").symlink_to(tmp_path / "streams.db")
    other = open_store(str(tmp_path / "link.db"))
    with one._writing() as db:
        db.execute(sqlite.PUT, ["kind", "key", b"1"])
        db.commit()  # SQLite's own lock is free from here on
        assert other.get("kind", "key") == b"1"
        for write in (
            lambda: other.put("kind", "key", b"2"),
            lambda: other.commit([Change("a", None, b"head", "log", 1, b"entry", None, 0)]),
            lambda: other.delete([Removal("a", b"head", "log")]),
        ):
            with pytest.raises(UnavailableError, match="locked"):
                write()
    other.put("kind", "key", b"2")


def test_processes_that_checkpoint_after_every_write_lose_nothing(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert [len(open_store(str(tmp_path)).all(name)) for name in "abc"] == [100] * 3
    with closing(sqlite3.connect(tmp_path / "streams.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_commits_reach_the_disk_on_macos_too(tmp_path):
    db = open_store(str(tmp_path))._db
    assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("fullfsync", "synchronous")] == [1, 2]
