"""An incident book in format 1. Never write its files again.

`cart/0` had an expected event at minute 0, and `search/0` a real one at minute 20. `cart/1` and `cart/2` had incidents
that merged, and fire from minute 100. The service `batch` has a daily window. News of `pay/0` is not filed yet.
"""

import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from books import ORIGIN, at, listed, open_book, report

STORED = Path(__file__).parent / "watch_1"
EXPECTED = json.loads((STORED / "book.json").read_text())


@pytest.fixture
def book(tmp_path):
    (tmp_path / "streams.db").write_bytes(gzip.decompress((STORED / "book.db.gz").read_bytes()))
    return open_book(str(tmp_path))


def assert_holds(records, expected):
    """A later release may add fields."""
    for record, fields in zip(json.loads(msgspec.json.encode(records)), expected, strict=True):
        assert record.items() >= fields.items()


def test_incidents_members_and_feedback_are_read_as_they_were_stored(book):
    assert_holds(incidents := listed(book), EXPECTED["incidents"])
    assert_holds([member for one in incidents for member in book.members(one.id)], EXPECTED["members"])
    assert_holds([feedback for _, feedback in book.feedback()], EXPECTED["feedback"])
    assert [book.get(EXPECTED["merged"])] == book.ongoing() == incidents[-1:]


def test_the_rows_around_an_event_are_kept(book):
    excerpt = book.excerpt(listed(book)[0].leaders[0])
    minutes = np.arange(-5, 10)
    np.testing.assert_array_equal([(excerpt.seconds - ORIGIN) / 60, excerpt.values[:, 0]], [minutes] * 2)
    np.testing.assert_array_equal(excerpt.band[..., 0], [minutes, minutes + 1, minutes + 2])


def test_a_readers_cursor_holds_and_waiting_news_is_filed(book):
    assert book.changes(EXPECTED["cursor"])[0] == []
    book.settle()
    assert [one.labels for one in book.changes(EXPECTED["cursor"])[0]] == [{"service": "pay"}]


def test_a_firing_incident_grows_and_ends_under_its_id(book):
    (firing,) = book.ongoing()
    report(book, "cart/3", 113, 115)
    book.close("cart/1")
    after = book.get(firing.id)
    assert (after.id, after.series_count, after.end, after.ongoing) == (firing.id, 3, at(115), False)


@pytest.mark.parametrize(("stream", "muted"), [("cart/0", "precedent"), ("batch/0", "window"), ("search/0", None)])
def test_feedback_still_decides_what_pages(book, stream, muted):
    report(book, stream, 1440, 1445)
    assert listed(book)[-1].leaders[0].muted == muted
