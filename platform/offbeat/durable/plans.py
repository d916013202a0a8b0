"""Compare a request with what its stream holds: which points were answered before, which are new, which conflict."""

import bisect
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from offbeat.data.arrays import Floats
from offbeat.durable import leaps, tables
from offbeat.durable.additions import Addition
from offbeat.durable.errors import ConflictError
from offbeat.durable.events import Served, latest_by_id
from offbeat.durable.points import AnyPoints
from offbeat.durable.records import Entry, Head, read_log, table_of
from offbeat.durable.timestamps import hint, iso, readings
from offbeat.pipeline.result import BAND
from offbeat.streams.stores.base import Store


@dataclass(slots=True)
class Plan(Addition):
    """One stream's part of a request, split into what was answered before and what is new."""

    repeated: Entry | None = None
    withdraws: int = 0
    """How many stored points must be removed first, for having wrong times."""

    def reply(self, new: Entry | None, with_bands: bool) -> dict[str, Any]:
        """With NaN for a number that there is not."""
        answer = new or self.repeated
        assert answer
        table, events = answer.table, answer.events
        if self.repeated:
            parts = [self.repeated, new] if new else [self.repeated]
            table = table_of(parts, self.head)
            events = list(latest_by_id(event for part in parts for event in part.events).values())
        scores = table[:, tables.SCORE].tolist()
        status = "scoring" if scores[-1] == scores[-1] else "warming_up"
        reply = {"scores": scores, "events": events, "status": status, "points": self.head.points}
        if self.head.baseline is not None:
            reply |= self.head.fleet_fields
        if with_bands:
            for name, part in zip(BAND, tables.band(table), strict=True):
                reply[name] = dict(zip(self.head.channels, part.T.tolist(), strict=True))
        return reply


def make_plan(store: Store, stream: str, stored: bytes | None, head: Head, points: AnyPoints) -> Plan:
    if points.model not in (None, head.model):
        raise ConflictError(f"The stream uses the model {head.model!r}. Delete it to change that.")
    if named := points.named():
        head.options.require_same(named, head.events_per_row)
    if points.width != len(head.channels) or (points.channels and set(points.channels) != set(head.channels)):
        raise ConflictError(f"The stream's channels are {head.channels}. Send a value or null for each.")
    if points.labels is not None:
        head.labels = points.labels
    rows: list[Any] = points.rows
    if points.channels and points.channels != head.channels:
        order = list(map(points.channels.index, head.channels))
        rows = [[row[index] for index in order] for row in rows]
    if len(found := readings(points.timestamps, head.options.zone)) == 1:
        return _split(store, Plan(stream, stored, head, found[0], rows), points)
    likelier, other = found[::-1] if _is_second_pass(head, *found) else found
    try:
        return _split(store, Plan(stream, stored, head, likelier, rows), points)
    except ConflictError:
        return _split(store, Plan(stream, stored, head, other, rows), points)


def _is_second_pass(head: Head, first: list[float], second: list[float]) -> bool:
    """A repeated local hour is first read as a retry, unless its second reading is the very next sample."""
    return head.latest is not None and first[-1] < head.latest and 0 < second[0] - head.latest < 1.5 * head.step


def _split(store: Store, plan: Plan, points: AnyPoints) -> Plan:
    head, now = plan.head, time.time()
    latest, count = head.latest, head.points
    if latest is not None and (old := bisect.bisect(plan.times, latest)):
        # Most retries repeat the latest request, so the whole log is read only if its end does not reach back.
        log = read_log(store, plan.stream, head, head.points - old)
        if not log or not len(log[0].table) or log[0].times[0] > plan.times[0]:
            log = read_log(store, plan.stream, head)
        plan.repeated = _recall(log, table_of(log, head), plan.times[:old], plan.rows[:old])
        recalled = len(plan.repeated.table) if plan.repeated else 0
        plan.times, plan.rows = plan.times[recalled:], plan.rows[recalled:]
        if recalled < old:
            known = table_of(read_log(store, plan.stream, head), head)[:, tables.TIME].tolist()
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


def _recall(log: list[Entry], known: Floats, times: list[float], rows: list[Any]) -> Entry | None:
    """What was answered to these points, up to one whose time is not in the log."""
    is_known = np.isin(times, known[:, tables.TIME])
    if not (count := len(times) if is_known.all() else int(is_known.argmin())):
        return None
    table = known[np.searchsorted(known[:, tables.TIME], times[:count])]
    stored, sent = tables.sent(table), np.array(rows[:count], np.float64).reshape(count, -1)
    if (differs := ((stored != sent) & ~(np.isnan(stored) & np.isnan(sent))).any(1)).any():
        raise ConflictError(f"The stream has other values at {iso(times[differs.argmax()])}. Nothing was stored.")
    first, last = times[0], times[count - 1]
    return Entry(0, table, [event for entry in log if entry.events for event in _events_between(entry, first, last)])


def _events_between(entry: Entry, first: float, last: float) -> list[Served]:
    """All that were answered if the whole entry is repeated; or else those that reach into the repeated part."""
    if entry.times[-1] < first or last < entry.times[0]:
        return []
    if first <= entry.times[0] and entry.times[-1] <= last:
        return entry.events
    return [event for event in entry.events if event["end"] >= iso(first) and event["start"] <= iso(last)]
