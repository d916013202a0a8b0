"""Events of stuck and missing sensors. A baseline finds those, and they need no alarm."""

import numpy as np

from offbeat.alarms.tracker.excursions import mark
from offbeat.alarms.tracker.lifecycle import is_over, join_span
from offbeat.alarms.tracker.state import SLOTS
from offbeat.compilation import Record, compiled
from offbeat.data.arrays import Floats
from offbeat.evidence.expectation.records import STUCK

BLAME = 1e9
"""Of a faulty sensor, so that no other channel is named beside it."""


@compiled
def onset_of(channel: Record, fault: int) -> Record:
    return channel.changed if fault == STUCK else channel.vanished


@compiled
def owner(events: Record, blames: Floats, index: int, onset: Record, fault: int, tick: Record, settings: Record) -> int:
    """The slot of the event that a channel's fault belongs to, or -1. `blames` are the channel's in each slot.

    Sensors that fail together are one event. So are all after the second, which leaves slots for departures.
    """
    found, latest, held = -1, -1, 0
    for slot in range(SLOTS):
        event = events[slot]
        if not event.number or is_over(event, tick, settings):
            continue
        held += event.fault >= STUCK
        if event.fault == fault:
            if blames[slot] == BLAME:
                return slot
            latest = slot if latest < 0 or event.number > events[latest].number else latest
            found = slot if abs(event.start.elapsed - onset.elapsed) <= join_span(tick, settings) else found
        is_about_it = event.channel == index and (event.sign == 0 or event.start.row >= onset.row)
        if fault == STUCK and event.fault < STUCK and is_about_it:
            return slot  # its shape or its relations alarmed first
    return latest if found < 0 and held >= 2 else found


@compiled
def begin(event: Record, index: int, onset: Record) -> None:
    event.channel, event.fault, event.score = index, 0, 0.0
    event.irregular = event.adopted = event.admitted = False
    event.sign = event.base = event.shortfall = event.level = event.jump = 0.0
    mark(event.start, onset)


@compiled
def extend(event: Record, fault: int, tick: Record, seen: float, expected: float, settings: Record) -> None:
    if event.fault != fault:
        event.fault, event.stuck, event.blame, event.rank = fault, True, BLAME, np.iinfo(np.int64).max
        event.sign = 0.0
        event.score, event.seen, event.expected = max(event.score, settings.sensor_score), seen, expected
        mark(event.peak, tick)
    event.ongoing, event.touched, event.step = True, True, tick.step
    mark(event.end, tick)
    mark(event.alarm, tick)
