"""Verdicts and windows, and what they stop from paging."""

from datetime import datetime

import pytest

from books import at, listed, open_book, report
from offbeat.alarms.feedback_windows import Window, covers
from offbeat.errors import InputError


def firing(book):
    return [incident.labels["service"] for incident in book.ongoing() if incident.firing]


def test_expected_stops_the_page_and_mutes_events_like_it_until_undone(state):
    book = open_book(state)
    report(book, "cart/0", 0, 5, 3, ongoing=True)
    (incident,), cursor = book.changes()
    feedback = [book.mark(incident.id, "expected", "a sale") for _ in range(3)][-1]
    assert [(one.verdict, one.firing) for one in book.changes(cursor)[0]] == [("expected", False)]
    report(book, "cart/0", 0, 6, 3)

    book = open_book(state)
    assert [one for _, one in book.feedback()] == [feedback]
    report(book, "cart/0", 100, 106, 3.1)
    book.undo(feedback.id)
    report(book, "cart/0", 200, 206, 3.1)
    assert [one.leaders[0].muted for one in listed(book)] == [None, "precedent", None]
    assert list(book.feedback()) == []
    with pytest.raises(InputError, match="no feedback"):
        book.undo(feedback.id)


@pytest.mark.parametrize(
    ("stream", "end", "fields"),
    [
        ("cart/1", 105, {}),
        ("cart/0", 105, {"seen": 160.0}),
        ("cart/0", 105, {"seen": 0.0}),
        ("cart/0", 105, {"channels": ["other"]}),
        ("cart/0", 105, {"score": 50}),
        ("cart/0", 105, {"kind": "missing", "seen": None}),
        ("cart/0", 300, {}),
    ],
)
def test_an_event_that_is_unlike_the_expected_one_pages(book, stream, end, fields):
    report(book, "cart/0", 0, 5, 50)
    book.mark(listed(book)[0].id, "expected")
    report(book, stream, 100, end, ongoing=True, **fields)
    assert firing(book) == ["cart"]


def test_a_muted_event_pages_once_it_grows_or_it_or_one_like_it_is_called_real(book):
    report(book, "cart/0", 0, 5)
    book.mark(listed(book)[0].id, "expected")
    report(book, "cart/0", 100, 100, ongoing=True)
    assert firing(book) == []
    feedback = book.mark(listed(book)[1].id, "real")
    report(book, "cart/0", 200, 200)
    assert (firing(book), listed(book)[2].muted) == (["cart"], False)
    book.undo(feedback.id)
    assert firing(book) == []
    report(book, "cart/0", 100, 101, 5, ongoing=True)
    assert firing(book) == ["cart"]


def test_a_verdict_covers_later_members_unless_they_are_far_worse(book):
    report(book, "cart/0", 0, 5, 2, ongoing=True)
    book.mark(listed(book)[0].id, "expected")
    report(book, "cart/1", 6, 6, 3, ongoing=True)
    assert firing(book) == []
    report(book, "cart/2", 7, 7, 9, ongoing=True)
    assert (firing(book), listed(book)[0].verdict) == (["cart"], None)


@pytest.mark.parametrize(
    ("start", "fields"),
    [(1440, {}), (6, {"direction": "up", "seen": 160.0}), (6, {"kind": "missing", "direction": None, "seen": None})],
)
def test_a_lasting_expected_event_does_not_hide_other_trouble_in_its_group(book, start, fields):
    report(book, "cart/0", 0, start, 5, ongoing=True)
    book.mark(listed(book)[0].id, "expected")
    report(book, "cart/1", start, start, 5, ongoing=True, **fields)
    (incident,) = listed(book)
    part = book.paging_part(incident)
    assert (incident.firing, incident.start) == (True, at(0))
    assert (part.id, part.start, [member.stream for member in part.leaders]) == (incident.id, at(start), ["cart/1"])


@pytest.mark.parametrize(("seen", "pages"), [(85.0, False), (0.0, True), (115.0, True)])
def test_an_expected_event_pages_if_it_doubles_or_turns_round(book, seen, pages):
    report(book, "cart/0", 0, 1, 2, seen=90.0)
    book.mark(listed(book)[0].id, "expected")
    report(book, "cart/0", 0, 10, 3, ongoing=True, seen=seen)
    assert bool(firing(book)) == pages


def test_a_verdict_can_be_undone_after_its_incident_has_merged(book):
    report(book, "cart/0", 0, 5)
    feedback = book.mark(listed(book)[0].id, "expected")
    report(book, "cart/1", 10, 12, ongoing=True)
    report(book, "cart/2", 4, 11)
    assert [member.verdict for member in listed(book)[0].leaders] == ["expected", None, None]
    book.undo(feedback.id)
    assert [member.muted for member in listed(book)[0].leaders] == [None] * 3


def test_a_window_mutes_its_own_series_until_it_ends(state):
    book = open_book(state)
    report(book, "cart/0", 10, 11, ongoing=True)
    feedback = book.add_window(Window.parse(at(5), at(30), labels={"service": "cart"}))
    report(book, "cart/1", 3, 12, ongoing=True, peak=at(12))
    report(book, "search/0", 10, 12, ongoing=True)
    assert firing(book) == ["search"]
    book.undo(feedback.id)
    assert sorted(firing(book)) == ["cart", "search"]
    book.add_window(Window.parse(at(5), duration="25min"))
    assert firing(book) == []
    report(book, "cart/0", 10, 30, ongoing=True)
    assert firing(book) == ["cart"]


NIGHTLY = {"start": "2027-03-01T23:00", "end": "2027-03-02T04:00", "timezone": "Europe/Berlin", "repeat": "daily"}
CHRISTMAS = {"start": "2026-12-24", "end": "2026-12-26", "repeat": "yearly", "timezone": "America/New_York"}


@pytest.mark.parametrize(
    ("fields", "inside", "outside"),
    [
        (NIGHTLY, ["2027-03-05T22:00Z", "2027-07-05T21:00Z"], ["2027-03-05T21:59Z", "2027-07-06T02:00Z"]),
        (NIGHTLY, ["2027-03-28T01:59Z", "2027-10-31T02:59Z"], ["2027-03-28T02:00Z", "2027-02-28T23:00Z"]),
        (NIGHTLY | {"until": "2027-03-03"}, ["2027-03-04T01:00Z"], ["2027-03-04T23:00Z"]),
        (NIGHTLY | {"repeat": "weekdays"}, ["2027-03-06T01:00Z"], ["2027-03-07T01:00Z", "2027-03-08T01:00Z"]),
        (NIGHTLY | {"repeat": "weekly"}, ["2027-03-09T01:00Z"], ["2027-03-10T01:00Z"]),
        ({"start": "2027-01-31", "duration": "2h", "repeat": "monthly"}, ["2027-02-28T01:00Z"], ["2027-03-28T01:00Z"]),
        (CHRISTMAS, ["2030-12-27T04:59Z"], ["2030-12-27T05:00Z", "2030-11-25T05:00Z"]),
        ({"start": "2027-01-01T10:00+05:30", "duration": "1h"}, ["2027-01-01T04:30Z"], ["2027-01-01T05:30Z"]),
    ],
)
def test_windows_follow_the_local_clock_also_once_stored(book, fields, inside, outside):
    book.add_window(Window.parse(**fields))
    windows = [feedback.window for _, feedback in book.feedback()]
    seconds = [datetime.fromisoformat(text).timestamp() for text in inside + outside]
    assert [covers(windows, moment, moment) for moment in seconds] == [True] * len(inside) + [False] * len(outside)


def test_an_event_is_covered_only_without_a_break():
    nights, days = Window.parse(**NIGHTLY), Window.parse("2027-03-02T03:00Z", "2027-03-02T22:00Z")
    first, last = (datetime.fromisoformat(text).timestamp() for text in ("2027-03-02T00:00Z", "2027-03-03T00:00Z"))
    assert (covers([nights], first, last), covers([nights, days], first, last)) == (False, True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "either an end or a duration"),
        ({"duration": "30"}, "a unit"),
        ({"start": "soon", "duration": "1h"}, "Cannot read 'soon'"),
        ({"start": "0001-01-01", "duration": "1h"}, "Cannot read"),
        ({"start": "2027-01-02", "end": "2027-01-01T12:00"}, "end after it starts"),
        ({"duration": "1h", "timezone": "Mars"}, "Unknown time zone"),
        ({"duration": "25h", "repeat": "daily"}, "longer than its repeat"),
        ({"duration": "1h", "until": "2999-01-01"}, "Give `repeat` too"),
    ],
)
def test_bad_windows_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Window.parse(**fields)
