"""Which channel an alarm blames, and which event it belongs to."""

import numpy as np

from offbeat.alarms.tracker.excursions import cusum_of, likeliest, mark
from offbeat.alarms.tracker.lifecycle import is_over, join_span, rows_since
from offbeat.alarms.tracker.state import SLOTS
from offbeat.compilation import Record, compiled
from offbeat.data.arrays import Floats, Ints
from offbeat.evidence.expectation.records import MISSING, RELATION

MOST_SPREADS = 1000.0
"""Any change in a constant channel is further off, which says nothing of how much it matters."""


@compiled
def _is_during_event(events: Record, tick: Record, settings: Record) -> bool:
    """Whether a departure is going on, and the row comes too late to be part of any event's onset."""
    is_during, is_late = False, True
    for event in events:
        if event.number:
            is_during |= event.sign != 0 and event.ongoing and not event.irregular
            is_late &= tick.elapsed - event.start.elapsed > join_span(tick, settings)
    return is_during and is_late


@compiled
def describe_alarm(
    alarm: Record,
    blames: Floats,
    channels: Record,
    events: Record,
    tick: Record,
    values: Floats,
    evidence: Floats,
    settings: Record,
) -> None:
    """Fill in `alarm`, and each channel's blame for it. For a new departure, only channels that jumped are to blame."""
    alarm.is_jump = False
    for index in range(len(channels)):
        alarm.is_jump |= channels[index].jumped and not np.isnan(values[index])
    alarm.is_jump &= _is_during_event(events, tick, settings)
    alarm.blame = -1.0
    for index in range(len(channels)):
        blames[index] = 0
        if not np.isnan(values[index]) and (channels[index].jumped or not alarm.is_jump):
            spreads = min(3 * abs(channels[index].deviation), MOST_SPREADS)
            blames[index] = (evidence[index] + settings.blame_floor) * (1 + spreads) ** settings.blame_power
            if blames[index] > alarm.blame:
                alarm.channel, alarm.blame = index, blames[index]
    if alarm.channel >= 0:
        alarm.cusum = likeliest(channels[alarm.channel], settings)
        alarm.onset = cusum_of(channels[alarm.channel], alarm.cusum).onset.elapsed


@compiled
def _belongs(event: Record, blame: float, alarm: Record, tick: Record, settings: Record) -> bool:
    """`blame` is what the alarm's channel has in the event so far."""
    is_open, span = not is_over(event, tick, settings), join_span(tick, settings)
    if event.fault == MISSING:
        return False
    if alarm.cusum < 0:
        return is_open or rows_since(event, tick) <= settings.echo_rows / 2
    if event.stuck:  # once the value moves again, a departure is news
        return event.ongoing and blame >= settings.named_share * event.blame
    if alarm.is_relation and event.fault == RELATION and is_open:  # the blame can pass between related channels
        return True
    if event.sign == 0:
        return is_open or tick.elapsed - event.alarm.elapsed <= span
    is_together = tick.row - event.start.row <= settings.echo_rows or alarm.onset <= event.start.elapsed + span
    is_same = is_together or blame >= settings.named_share * event.blame
    return is_same and not event.adopted and (is_open or alarm.onset <= event.end.elapsed + span)


@compiled
def owner(events: Record, blames: Floats, alarm: Record, tick: Record, settings: Record) -> int:
    """The slot of the event that an alarm belongs to, or -1: the latest, of the ongoing ones if there are any."""
    found, best = -1, 0
    for slot in range(0 if alarm.is_jump else SLOTS):
        event = events[slot]
        claim = event.number + event.ongoing * 2**40
        if event.number and claim > best and _belongs(event, blames[slot, alarm.channel], alarm, tick, settings):
            found, best = slot, claim
    return found


@compiled
def free_slot(events: Record) -> int:
    """Failing an empty one, that of the event that ended first."""
    chosen = 0
    for slot in range(SLOTS):
        if not events[slot].number:
            return slot
        if events[slot].end.row <= events[chosen].end.row:
            chosen = slot
    return chosen


@compiled
def keep_start_apart(events: Record, starts: Ints, event: Record, tick: Record) -> None:
    """An event's id comes from its start, so no two may share one."""
    is_taken = False
    for other in events:
        is_taken |= other.number != 0 and other.number != event.number and other.start.row == event.start.row
    for start in starts:
        is_taken |= start == event.start.row + 1
    if is_taken:
        mark(event.start, tick)
    starts[event.number % len(starts)] = event.start.row + 1
