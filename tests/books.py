"""Events for the incident book, made by hand. Times are minutes from ORIGIN."""

from offbeat.alarms.events import event_id
from offbeat.alarms.grouping import group_labels
from offbeat.durable.incidents.book import Book
from offbeat.durable.incidents.news import news
from offbeat.durable.timestamps import iso
from offbeat.streams.stores import open_store

ORIGIN = 1_800_000_000


def at(minute):
    return iso(ORIGIN + 60 * minute)


def open_book(state, recent=None):
    return Book(open_store(state), lambda stream, labels: group_labels(labels, ["service"]), recent)


def event(stream, start, end, score=2.0, ongoing=False, **fields):
    return (
        {"start": at(start), "end": at(end), "peak": at(start), "score": score, "channels": ["value"]}
        | {"severity": "major", "direction": "down", "seen": 40.0, "expected": 100.0}
        | {"id": event_id(stream, ORIGIN + 60.0 * start), "kind": "shift", "ongoing": ongoing, "adopted": False}
        | fields
    )


def report(book, stream, *arguments, settle=True, **fields):
    """A stream named `cart/1` belongs to the service `cart`."""
    book.record(news(stream, {"service": stream.partition("/")[0]}, 60, [event(stream, *arguments, **fields)]))
    if settle:
        book.settle()


def listed(book):
    """The earliest first."""
    return [incident for _, incident in book.latest()][::-1]
