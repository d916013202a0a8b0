"""Events, as the tracker finds them offline and live, and as users read them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from offbeat.alarms.rules import Rules
from offbeat.alarms.scale import below_line
from offbeat.alarms.tracker import state as tracker
from offbeat.alarms.tracker.kernel import track
from offbeat.alarms.tracker.settings import TrackerSettings
from offbeat.compilation import Record
from offbeat.data.arrays import Floats, Ints
from offbeat.data.series import Series
from offbeat.evidence.expectation.offline import tick_pieces
from offbeat.evidence.expectation.records import MISSING, RELATION, STUCK, Outlook
from offbeat.evidence.pieces import as_states
from offbeat.settings import as_record

Kind: TypeAlias = Literal["spike", "shift", "drift", "pattern", "relation", "stuck", "missing"]
FIELDS = (
    *("start", "end", "peak", "score", "channels", "severity", "direction", "seen", "expected"),
    *("id", "kind", "ongoing", "adopted"),
)


class Moment(NamedTuple):
    row: int
    seconds: float


@dataclass(frozen=True)
class Event:
    """`end` is inclusive, and channels are by position. `seen` and `expected` are the first channel's at the peak.

    `seen` is NaN if that channel is missing.
    """

    number: int
    """Counts the events of one series, those that rules turn down included."""
    start: Moment
    end: Moment
    peak: Moment
    score: float
    severity: str
    channels: Ints
    seen: float
    expected: float
    kind: Kind
    ongoing: bool
    adopted: bool
    """Whether it ended because its level became the normal one."""
    admitted: bool

    def record(self, series: str | None, channels: Sequence[str], moment: Callable[[Moment], Any]) -> dict[str, Any]:
        """Its `FIELDS`. The id depends on the series' name and the start alone."""
        return {
            "start": moment(self.start),
            "end": moment(self.end),
            "peak": moment(self.peak),
            "score": self.score,
            "channels": [channels[channel] for channel in self.channels],
            "severity": self.severity,
            "direction": "up" if self.seen >= self.expected else "down",
            "seen": self.seen,
            "expected": self.expected,
            "id": event_id(series, self.start.seconds),
            "kind": self.kind,
            "ongoing": self.ongoing,
            "adopted": self.adopted,
        }


@dataclass(frozen=True)
class Assessment:
    """What scoring says of one series, or of a stream's new rows."""

    score: Floats
    """(rows,), positive. Above 1 is an alarm."""
    by_channel: Floats
    """Float32 (rows, channels): each channel's evidence."""
    values: Floats
    """(rows, channels), as they were scored: counters are rates."""
    outlook: Outlook
    events: list[Event]
    """On a stream, those that began, changed or ended."""


def event_id(series: str | None, start_seconds: float) -> str:
    return hashlib.blake2b(ascii((series, start_seconds)).encode(), digest_size=8).hexdigest()


def severity(score: float, settings: TrackerSettings) -> str:
    return "critical" if score >= settings.critical else "major" if score >= settings.major else "minor"


class EventFollower:
    """Moves trackers on by a piece of (streams, channels, rows), each time that it is called."""

    def __init__(
        self,
        states: Record,
        ticks: Record,
        values: Floats,
        outlook: Outlook,
        scores: Floats,
        evidence: Floats,
        rules: Rules,
        settings: TrackerSettings,
        is_offline: bool = False,
    ) -> None:
        self.owners = np.empty(scores.shape, np.int64)
        """Each alarm's event number, negated if the alarm is unwanted so far."""
        kept = (states[name] for name in ("event_count", "event_starts", "events", "blames", "excursions"))
        rows = ticks, values, outlook.records, outlook.scales[:, :, 0], scores, evidence
        constants = rules.record, as_record(settings), is_offline
        self._given = *kept, *rows, *constants, np.empty(1, tracker.ALARM), self.owners
        self._settings, self._channels, self._found_by = settings, values.shape[1], np.empty(len(scores), np.int64)
        self._reserve(len(scores) * (tracker.SLOTS + 1) + 1)

    def __call__(self) -> list[list[Event]]:
        """Each stream's events that changed."""
        while (count := self._track()) < 0:
            self._reserve(-count)
        if not count:
            return [[]] * len(self._found_by)
        events = [_event(self._found[index], self._blames[index], self._settings) for index in range(count)]
        return [events[first:stop] for first, stop in pairwise([0, *self._found_by.tolist()])]

    def _reserve(self, events: int) -> None:
        self._found, self._blames = np.empty(events, tracker.EVENT), np.empty((events, self._channels), np.float32)
        self._track = track.bind(*self._given, self._found, self._blames, self._found_by)


def find_events(
    series: Series, clock: Record, found: Assessment, rules: Rules, settings: TrackerSettings
) -> list[Event]:
    """The admitted events of a whole series. Alarms that lie in none of them are brought below the line, in place.

    Without timestamps, an event's echoes stay: the expectation is then no better a guide than the windows are.
    """
    if not ((found.score > 1).any() or (found.outlook.records["fault"] >= STUCK).any()):
        return []
    states, outlook = as_states(tracker.initial(series.values.shape[1])), found.outlook
    changes, owners = [], np.empty(len(found.score), np.int64)
    for span, ticks in tick_pieces(clock.copy(), [series], series.values.shape[1]):
        piece = outlook.as_piece(span)
        arrays = series.values[span].T[None].copy(), piece, found.score[None, span], found.by_channel[span].T[None]
        follow = EventFollower(states, ticks, *arrays, rules, settings, is_offline=True)
        changes += follow()[0]
        owners[span] = follow.owners
    events = admitted(changes)
    is_wanted = np.zeros(len(owners), bool)
    for event in events:
        span = slice(event.start.row, event.end.row + 1)
        is_wanted[span] |= np.abs(owners[span]) == event.number
    if series.times is None:
        is_wanted = np.isin(np.abs(owners), [event.number for event in events])
    lowered = ~is_wanted & (found.score > 1)
    found.score[lowered] = below_line(found.score[lowered])
    return events


def admitted(changes: Iterable[Event]) -> list[Event]:
    """The latest version of each, if the rules admit it, in the order of their starts."""
    latest = {event.number: event for event in changes}.values()
    return sorted((event for event in latest if event.admitted), key=lambda event: event.start.row)


def _event(record: Record, blame: Floats, settings: TrackerSettings) -> Event:
    first, score = record["channel"], float(record["score"])
    others = np.argsort(-blame, kind="stable")
    others = others[(others != first) & (blame[others] >= settings.named_share * blame[first]) & (blame[others] > 0)]
    start, end, peak = (Moment(*record[name].item()[1:]) for name in ("start", "end", "peak"))
    return Event(
        int(record["number"]),
        start,
        end,
        peak,
        score=score,
        severity=severity(score, settings),
        channels=np.append(first, others),
        seen=float(record["seen"]),
        expected=float(record["expected"]),
        kind=_kind(record, settings),
        ongoing=bool(record["ongoing"]),
        adopted=bool(record["adopted"]),
        admitted=bool(record["admitted"]),
    )


def _kind(record: Record, settings: TrackerSettings) -> Kind:
    if record["stuck"]:
        return "missing" if record["fault"] == MISSING else "stuck"
    if record["end"]["row"] - record["start"]["row"] < settings.spike_rows:
        return "spike"
    is_one_sided = record["sign"] and not record["irregular"]
    has_grown = record["highest_level"] > settings.drift_growth * record["first_level"]
    if is_one_sided and has_grown and record["jump"] < settings.typical_jump:
        return "drift"
    return "relation" if record["fault"] == RELATION else "shift" if is_one_sided else "pattern"
