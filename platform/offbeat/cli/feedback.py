"""What `offbeat feedback` does. It works on the store, so no server needs to be running."""

from itertools import islice
from pathlib import Path

import msgspec

from offbeat.alarms.feedback_windows import Window
from offbeat.cli.terminal import plain, print_table, say
from offbeat.data import storage
from offbeat.data.writer import TABLE_SUFFIXES, check_destination, write_table
from offbeat.durable.incidents.book import Book
from offbeat.durable.incidents.labels import verdict_ranges
from offbeat.durable.incidents.records import Feedback, Incident
from offbeat.errors import InputError
from offbeat.report.numbers import counted
from offbeat.report.sentence import describe_incident, labels_text
from offbeat.streams.stores import open_store

DEFAULT_STATES = "offbeat-*.db"


def find_state(state: str | None) -> str:
    """A mistyped path must not become a new store, where feedback would do nothing."""
    if state is None:
        if len(found := sorted(Path().glob(DEFAULT_STATES))) != 1:
            raise InputError("Give --state, with the same file or URL that `offbeat serve` or `offbeat watch` has.")
        return str(found[0])
    if "://" not in state and not (Path(state).is_file() or any(Path(state).glob("*.db"))):
        raise InputError(f"There is no state at {state}. Give the file that `offbeat serve` or `offbeat watch` has.")
    return state


def open_book(state: str) -> Book:
    """Never settle it: only the server knows how its streams are grouped."""
    return Book(open_store(state))


def parse_labels(pairs: list[str]) -> dict[str, str]:
    if bad := [pair for pair in pairs if pair.find("=") < 1]:
        raise InputError(f"Cannot read the label {bad[0]!r}. Write it as NAME=VALUE, as in service=cart.")
    return dict(pair.split("=", 1) for pair in pairs)


def print_incidents(book: Book, limit: int, as_json: bool) -> None:
    incidents = [incident for _, incident in islice(book.latest(), limit)]
    rows = [
        {"id": one.id, "state": _state(one), "score": f"{one.score:.1f}", "what happened": describe_incident(one)}
        for one in incidents
    ]
    _print(incidents, rows, as_json, "No incidents.")


def print_feedback(book: Book, limit: int, as_json: bool) -> None:
    given = [feedback for _, feedback in islice(book.feedback(), limit)]
    rows = [{"id": one.id, "given (UTC)": one.created[:16], "what": _describe(one), "note": one.note} for one in given]
    _print(given, rows, as_json, "No feedback.")


def confirm(verb: str, feedback: Feedback, as_json: bool) -> None:
    print(_json(feedback) if as_json else plain(f"{verb} feedback {feedback.id}: {_describe(feedback)}."))


def export(book: Book, out: str, state: str) -> None:
    check_destination(out, [] if "://" in state else [state], TABLE_SUFFIXES)
    write_table(ranges := verdict_ranges(book), out)
    say(f"Wrote {counted(len(ranges), 'incident range')} to {storage.shown(out)}.")


def _print(records: object, rows: list[dict[str, str]], as_json: bool, otherwise: str) -> None:
    if rows and not as_json:
        print_table(rows)
    else:
        print(_json(records) if as_json else otherwise)


def _state(incident: Incident) -> str:
    return "firing" if incident.firing else incident.verdict or ("muted" if incident.muted else "over")


def _describe(feedback: Feedback) -> str:
    return _describe_window(feedback.window) if feedback.window else f"incident {feedback.incident} was {feedback.kind}"


def _describe_window(window: Window) -> str:
    scope = ", ".join(filter(None, [labels_text(window.labels), window.stream])) or "all series"
    repeat = f", {window.repeat}" if window.repeat else ""
    until = f" until {window.until:%Y-%m-%d %H:%M}" if window.until else ""
    times = f"{window.start:%Y-%m-%d %H:%M} to {window.end:%Y-%m-%d %H:%M} ({window.timezone})"
    return f"a window from {times}{repeat}{until}, for {scope}"


def _json(records: object) -> str:
    return msgspec.json.encode(records).decode()
