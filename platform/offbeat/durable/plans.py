"""Compare a request with what its stream holds: which points were answered before, which are new, which conflict."""

import bisect
import time
from dataclasses import dataclass, field
from typing import Any

from offbeat.durable import leaps
from offbeat.durable.errors import ConflictError
from offbeat.durable.events import Served, latest_by_id
from offbeat.durable.options import OPTIONS
from offbeat.durable.points import Points
from offbeat.durable.records import Band, Entry, Head, read_log
from offbeat.durable.timestamps import hint, iso, readings
from offbeat.pipeline.result import BAND
from offbeat.streams.stores.base import Store


@dataclass
class Plan:
    """One stream's part of a request, split into what was answered before and what is new."""

    stream: str
    stored: bytes | None
    head: Head
    times: list[float]
    rows: list[list[float | None]]
    scores: list[float | None] = field(default_factory=list)
    events: list[Served] = field(default_factory=list)
    bands: list[Band | None] = field(default_factory=list)
    withdraws: int = 0
    """How many stored points must be removed first, for having wrong times."""

    def add(self, entry: Entry) -> None:
        self.scores += entry.scores
        self.events += entry.events
        self.bands += entry.bands or ()

    def reply(self, with_bands: bool) -> dict[str, Any]:
        events = list(latest_by_id(self.events).values()) if self.events else []
        status = "warming_up" if self.scores[-1] is None else "scoring"
        reply = {"scores": self.scores, "events": events, "status": status, "points": self.head.points}
        if with_bands:
            for part, name in enumerate(BAND):
                reply[name] = {
                    channel: [band[part][index] if band else None for band in self.bands]
                    for index, channel in enumerate(self.head.channels)
                }
        return reply


def make_plan(store: Store, stream: str, stored: bytes | None, head: Head, points: Points) -> Plan:
    if points.model not in (None, head.model):
        raise ConflictError(f"The stream uses the model {head.model!r}. Delete it to change that.")
    if not points.model_fields_set.isdisjoint(OPTIONS):
        head.options.require_same(points.named(), head.events_per_row)
    if points.width != len(head.channels) or (points.channels and set(points.channels) != set(head.channels)):
        raise ConflictError(f"The stream's channels are {head.channels}. Send a value or null for each.")
    rows = points.rows
    if points.channels and points.channels != head.channels:
        order = list(map(points.channels.index, head.channels))
        rows = [[row[index] for index in order] for row in rows]
    *others, times = _likeliest_first(head, readings(points.timestamps, head.options.zone))
    for other in others:
        try:
            return _split(store, Plan(stream, stored, head, other, rows), points)
        except ConflictError:
            pass
    return _split(store, Plan(stream, stored, head, times, rows), points)


def _likeliest_first(head: Head, found: list[list[float]]) -> list[list[float]]:
    """A repeated local hour is first read as a retry, unless its second reading is the very next sample."""
    if len(found) == 2 and head.latest is not None and found[0][-1] < head.latest:
        return found[::-1] if 0 < found[1][0] - head.latest < 1.5 * head.step else found
    return found


def _split(store: Store, plan: Plan, points: Points) -> Plan:
    head, now = plan.head, time.time()
    latest, count = head.latest, head.points
    if latest is not None and (old := bisect.bisect(plan.times, latest)):
        # Most retries repeat the latest request, so the whole log is read only if its end does not reach back.
        log = read_log(store, plan.stream, head, head.points - old)
        if not log or not log[0].times or log[0].times[0] > plan.times[0]:
            log = read_log(store, plan.stream, head)
        known = [moment for entry in log for moment in entry.times]
        _recall(plan, log, known, old)
        recalled = len(plan.scores)
        plan.times, plan.rows = plan.times[recalled:], plan.rows[recalled:]
        if recalled < old:
            known = [moment for entry in read_log(store, plan.stream, head) for moment in entry.times]
            if not leaps.are_stray(known, head.points, plan.times, now):
                raise ConflictError(
                    f"The point at {iso(plan.times[0])} is late: the stream is at {iso(latest)}. Nothing was stored. "
                    "If the stream's latest points have wrong times, remove them with PATCH and `rewind_to`."
                    + hint(points.timestamps[0], head.options.zone)
                )
            at = bisect.bisect(known, plan.times[0])
            plan.withdraws = len(known) - at
            latest, count = known[at - 1] if at else None, count - plan.withdraws
    if plan.times:
        leaps.refuse_leaps(latest, count, plan.times, now)
    return plan


def _recall(plan: Plan, log: list[Entry], known: list[float], count: int) -> None:
    """Repeat the answers to the first `count` points, up to one whose time is not in the log."""
    rows, scores = [row for entry in log for row in entry.rows], [score for entry in log for score in entry.scores]
    bands = [entry.bands[row] if entry.bands else None for entry in log for row in range(len(entry.times))]
    for moment, row in zip(plan.times[:count], plan.rows, strict=False):
        if (at := bisect.bisect_left(known, moment)) == len(known) or known[at] != moment:
            break
        if rows[at] != row:
            raise ConflictError(f"The stream has other values at {iso(moment)}. Nothing was stored.")
        plan.scores.append(scores[at])
        plan.bands.append(bands[at])
    if plan.scores:
        first, last = plan.times[0], plan.times[len(plan.scores) - 1]
        plan.events = [event for entry in log if entry.events for event in _events_between(entry, first, last)]


def _events_between(entry: Entry, first: float, last: float) -> list[Served]:
    """All that were answered if the whole entry is repeated; or else those that reach into the repeated part."""
    if entry.times[-1] < first or last < entry.times[0]:
        return []
    if first <= entry.times[0] and entry.times[-1] <= last:
        return entry.events
    return [event for event in entry.events if event["end"] >= iso(first) and event["start"] <= iso(last)]
