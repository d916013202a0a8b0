"""Filing events into incidents, durably."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from books import ORIGIN, at, event, listed, open_book, report
from offbeat.alarms.grouping import Span
from offbeat.durable.incidents import book as book_module
from offbeat.durable.incidents import draft, excerpts, tables
from offbeat.durable.incidents.excerpts import Excerpt
from offbeat.durable.incidents.news import news
from offbeat.errors import InputError
from offbeat.pipeline.incidents import Candidate, find_incidents
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import Record


def random_events(seed, count=60):
    rng = np.random.default_rng(seed)
    starts, lengths = rng.choice(400, count, replace=False).tolist(), rng.integers(0, 15, count).tolist()
    return [
        (f"{'ab'[rng.integers(2)]}/{rng.integers(4)}", at, at + size) for at, size in zip(starts, lengths, strict=True)
    ]


def naive_incidents(events):
    parts = {one: {one} for one in events}
    for a, b in combinations(events, 2):
        if a[0][0] == b[0][0] and a[1] <= b[2] and b[1] <= a[2]:
            parts |= dict.fromkeys(joined := parts[a] | parts[b], joined)
    return {tuple(event(*one)["id"] for one in sorted(part, key=lambda one: one[1])) for part in parts.values()}


def filed(book):
    return {tuple(member.event["id"] for member in book.members(incident.id)) for incident in listed(book)}


def test_an_outage_is_one_incident_whose_id_lasts(state):
    book = open_book(state)
    report(book, "cart/0", 10, 10, ongoing=True)
    (first,), cursor = book.changes()
    for number in range(1, 15):
        report(book, f"cart/{number}", 9 + number % 3, 12, 2 + number, ongoing=True)
    report(book, "search/0", 10, 12)
    (cart, search), cursor = open_book(state).changes(cursor)
    assert (cart.id, cart.labels, cart.series_count, cart.firing) == (first.id, {"service": "cart"}, 15, True)
    assert (cart.start, cart.end, cart.score) == (at(9), at(12), 16)
    assert [member.stream for member in cart.leaders] == ["cart/12", "cart/9", "cart/6", "cart/3", "cart/13"]
    assert (book.ongoing(), search.ongoing) == ([cart], False)

    report(book, "cart/0", 10, 10, ongoing=True)
    assert book.changes(cursor) == ([], cursor)
    book.close(*(f"cart/{number}" for number in range(14)))
    assert [member.stream for member in book.members(first.id) if member.event["ongoing"]] == ["cart/14"]
    book.close("cart/14", "unknown")
    assert [(one.id, one.firing) for one in book.changes(cursor)[0]] == [(first.id, False)]


@pytest.mark.parametrize("seed", range(4))
def test_live_and_offline_grouping_match_a_naive_one_in_any_order(book, seed, monkeypatch):
    monkeypatch.setattr(book_module, "NEWS_AT_ONCE", 3)
    events, rng = random_events(seed), np.random.default_rng(seed)
    for stream, start, _ in events:
        report(book, stream, start, start, settle=rng.random() < 0.2)
    book.settle()
    given_out = [incident.id for incident in listed(book)]
    for one in events:
        report(book, *one, settle=rng.random() < 0.2)
    book.settle()
    offline = find_incidents(
        (Candidate(event(*one), one[0], {"service": one[0][0]}, Span.of(*one[1:], 1)) for one in events), ["service"]
    )
    assert filed(book) == {tuple(incident["events"]) for incident in offline} == naive_incidents(events)
    assert {book.get(name).id for name in given_out} == {incident.id for incident in listed(book)}


def test_writers_that_race_lose_nothing(state):
    events = random_events(9)
    books = [open_book(state) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda number: [report(books[number], *one) for one in events[number::3]], range(3)))
    assert filed(books[0]) == naive_incidents(events)


def test_news_outlives_a_writer_that_dies_while_filing(tmp_path, monkeypatch):
    book = open_book(state := str(tmp_path / "streams.db"))
    report(book, "cart/0", 0, 5, settle=False)
    monkeypatch.setattr(draft.Draft, "commit", lambda self: exit())
    with pytest.raises(SystemExit):
        book.settle()
    monkeypatch.undo()
    (book := open_book(state)).settle()
    assert len(listed(book)) == 1


def test_a_merge_keeps_the_id_that_is_firing(book):
    report(book, "cart/0", 0, 5)
    report(book, "cart/1", 10, 12, ongoing=True)
    (early, firing), cursor = book.changes()
    report(book, "cart/0", 0, 12, ongoing=True)
    changed = {one.id: (one.replaced_by, one.firing) for one in book.changes(cursor)[0]}
    assert changed == {early.id: (firing.id, False), firing.id: (None, True)}
    assert listed(book) == [book.get(early.id)]


def test_a_stream_that_died_during_an_event_does_not_take_in_later_ones(book):
    report(book, "cart/0", 0, 5, ongoing=True)
    report(book, "cart/1", 20, 22)
    report(book, "cart/2", 500, 502)
    assert [incident.event_count for incident in listed(book)] == [2, 1]


def test_a_withdrawn_event_leaves_and_may_come_again(tmp_path):
    book = open_book(state := str(tmp_path / "streams.db"))
    report(book, "cart/0", 0, 5, ongoing=True)
    (first,), cursor = book.changes()
    open_store(state).swap([], news("cart/0", {}, 60, [], [event("cart/0", 0, 5)["id"]]))
    book.settle()
    assert [(one.replaced_by, one.firing) for one in book.changes(cursor)[0]] == [("", False)]
    assert (listed(book), book.get(first.id)) == ([], None)
    report(book, "cart/0", 0, 3)
    assert [incident.end for incident in listed(book)] == [at(3)]


def test_only_old_incidents_without_a_verdict_are_dropped(state, monkeypatch):
    monkeypatch.setattr(draft, "KEPT_INCIDENTS", 2)
    book = open_book(state)
    report(book, "open/0", 0, 1, ongoing=True)
    report(book, "cart/0", 5, 6)
    book.mark(listed(book)[1].id, "real")
    for start in (10, 20, 30, 40):
        report(book, "cart/0", start, start)
    assert [incident.start for incident in listed(book)] == [at(0), at(5), at(30), at(40)]
    store = open_store(state)
    assert {len(store.scan(table, 99)) for table in (tables.MEMBERS, tables.FILED, tables.BY_GROUP)} == {4}


def test_a_long_events_rows_outlive_its_streams_log_within_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "MOST_ROWS", 800)

    def recent(stream):
        rows = np.arange(now - 255.0, now + 1)
        values = np.stack([-rows, rows], 1)
        return Excerpt(["other", "value"], ORIGIN + 60 * rows, values, values + np.arange(3)[:, None, None], rows)

    book = open_book(str(tmp_path / "streams.db"), recent)
    for now in range(0, 1001, 50):
        report(book, "cart/0", 0, min(now, 950), ongoing=now < 1000)
    now = 5000
    kept = book.excerpt(listed(book)[0].leaders[0])
    rows = np.r_[-100:300, 601:1001]
    assert kept.channels == ["value"]
    np.testing.assert_array_equal([(kept.seconds - ORIGIN) / 60, kept.values[:, 0], kept.band[2, :, 0] - 2], [rows] * 3)


def test_a_newer_format_is_refused(tmp_path):
    open_store(state := str(tmp_path / "streams.db")).swap([], [Record(tables.BOOK, "cover", b'{"version": 99}')])
    with pytest.raises(InputError, match="Upgrade Offbeat"):
        report(open_book(state), "cart/0", 0, 1)
