"""Both stores' logs, against lists. SQLite's staging is made small, so that it fills and empties."""

import random

from offbeat.streams.stores import open_store, sqlite_logs
from offbeat.streams.stores.base import Change
from servers import state

__all__ = ["state"]


def test_logs_keep_their_order_and_forget_what_they_are_told_to(state, monkeypatch):
    monkeypatch.setattr(sqlite_logs, "LAST_BUCKET", 3)
    monkeypatch.setattr(sqlite_logs, "BUCKET_ENTRIES", 4)
    store, truth, rng = open_store(state), {log: [] for log in "abc"}, random.Random(0)
    for sequence in range(1, 60):
        changes = []
        for log, entries in truth.items():
            entry, snapshot = b"%d" % sequence * rng.choice([1, 1, 1, 600]), rng.choice([b"state", *[None] * 9])
            changes.append(
                Change(log, b"head" if entries else None, b"head", log, sequence, entry, snapshot, sequence - 2)
            )
            entries.append((sequence, entry))
            del entries[: -2 if snapshot else 0]
        assert all(store.commit(changes))
        after = rng.randrange(sequence)
        wanted = [[entry for number, entry in entries if number > after] for entries in truth.values()]
        assert store.entries([(log, after) for log in truth]) == wanted
