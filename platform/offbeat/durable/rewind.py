"""Take back a stream's latest points, and keep what it learned before them."""

import uuid

import numpy as np
from msgspec.structs import replace

from offbeat.alarms.tracker import state as tracker
from offbeat.durable import rewound_events, tables
from offbeat.durable.cache import Cache
from offbeat.durable.events import key_of, latest_by_id, read_events, served, to_store
from offbeat.durable.incidents.news import news
from offbeat.durable.live import Live, Work, feed
from offbeat.durable.records import Entry, Head, read_log, table_of
from offbeat.streams.stores.base import KEPT_EVENTS, Change, Store


def rewind(store: Store, cache: Cache, stream: str, stored: bytes, moment: float) -> Change | None:
    """The change that removes the points after `moment`, or None if another replica has just changed the stream.

    The stream gets a new log, so that no replica can go on from a state that it holds in memory.
    """
    old = Head.load(stored)
    log = read_log(store, stream, old)
    if not log or log[-1].stop != old.points:
        return None
    *earlier, last = kept = _until(log, moment)
    head = _head_after(old, last, moment)
    moment = moment if head.latest is None else head.latest
    events = read_events(store, stream, 2 * KEPT_EVENTS)  # with room for those that go on
    live = cache.restore(old if head.points else head)
    if kept[0].first <= live.points <= head.points:
        table = table_of(kept, head)[live.points - kept[0].first :]
        (found,) = feed([Work(live, table[:, tables.TIME], tables.sent(table))])
        left = rewound_events.as_they_were(events, log, moment, served(stream, head.channels, found.events))
    elif current := cache.take({stream: old}).get(stream):
        # The snapshot already holds some of these points. Their values stay learned, and only the time goes back.
        live, current.points = current, head.points
        _forget_events(live)
        left = rewound_events.closed(events, log, moment, live.engine.causal.config.tracker)
    else:
        return None

    before, after = latest_by_id(events), latest_by_id(left)
    if last not in log:  # it was cut, so its answer told of removed points
        last.events = [after[event["id"]] for event in last.events if event["id"] in after]
    changed = [event for event in left if event != before[event["id"]]]
    removed = [event for event in events if event["id"] not in after]
    return Change(
        stream,
        stored,
        head.dump(),
        head.log,
        head.points,
        last.dump(),
        live.snapshot(),
        forget_until=-1,
        replaces=old.log,
        earlier=[(entry.stop, entry.dump()) for entry in earlier],
        events=to_store(stream, changed),
        removed_events=list(map(key_of, removed)),
        records=news(stream, head.labels, old.step, changed, [event["id"] for event in removed]),
    )


def _until(log: list[Entry], moment: float) -> list[Entry]:
    """The entries up to `moment`, each still apart so that its answer can be repeated. If none, an empty one."""
    kept = [entry.head(count) for entry in log if (count := int(np.searchsorted(entry.times, moment, "right")))]
    return kept or [Entry(log[0].first, log[0].table[:0], [])]


def _head_after(old: Head, last: Entry, moment: float) -> Head:
    head = replace(old, log=uuid.uuid4().hex, points=last.stop, step=0, in_doubt=0, options_since=0)
    if len(last.table):
        head.end_with(last)
    else:  # the log does not reach back so far, or no point is left
        head.latest, head.warm = (moment, head.warm) if head.points else (None, False)
    return head


def _forget_events(live: Live) -> None:
    """So that no later alarm joins an event of the removed points, or takes its start from them."""
    states = live.slot.state.view(live.engine.dtype)
    for name, value in tracker.initial(live.engine.channels).items():
        states[name] = value
