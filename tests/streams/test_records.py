"""Both stores' ordered tables, against a dictionary."""

import random

from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import Change, Record
from servers import state

__all__ = ["state"]
KEYS = [f"{number:02d}" for number in range(12)]


def test_swaps_reads_and_scans_act_as_a_dictionary(state):
    store, truth, rng = open_store(state), {}, random.Random(0)

    def records(most):
        return [Record(rng.choice("ab"), rng.choice(KEYS), rng.choice([None, b"x", b"\0y"])) for _ in range(most)]

    for _ in range(60):
        expected, writes, consumed = records(rng.randrange(2)), records(5), records(4)
        holds = all(truth.get(record[:2]) == record.value for record in expected)
        assert store.swap(expected, writes, consumed) == holds
        if holds:
            truth |= {record[:2]: record.value for record in writes}
            truth |= {record[:2]: None for record in consumed if truth.get(record[:2]) == record.value}
        assert store.read("a", KEYS[::-1]) == [truth.get(("a", key)) for key in KEYS[::-1]]
        lowest, below = rng.choices(KEYS, k=2)
        rows = [(key, truth["b", key]) for key in KEYS if lowest <= key < below and truth.get(("b", key))]
        assert store.scan("b", 3, lowest, below) == rows[:3]
        assert store.scan("b", 3, lowest, below, descending=True) == rows[::-1][:3]


def test_records_are_written_only_with_a_change_that_is_made(state):
    store = open_store(state)
    changes = [Change("s", None, b"head", "log", 1, b"e", None, 0, records=[Record("t", key, b"v")]) for key in "ab"]
    assert store.commit(changes) == [True, False]
    assert store.scan("t", 10) == [("a", b"v")]


def test_a_swap_holds_many_records(state):
    store, records = open_store(state), [Record("t", f"{number:05d}", b"v") for number in range(10_000)]
    assert store.swap([], records)
    assert store.swap(records, [], records[1:])
    assert store.scan("t", 10) == [("00000", b"v")]
