"""One event, from its first alarm until it is over."""

import numpy as np

from offbeat.alarms.tracker.excursions import LARGEST, cusum_of, forget, is_stuck, mark
from offbeat.alarms.tracker.state import ALLOWANCES
from offbeat.compilation import Record, compiled
from offbeat.evidence.expectation.records import RELATION, STUCK

LONGEST_ECHO = 1.25
"""In `echo_rows`. A window's cells are pooled, so it outlasts its width a little."""


@compiled
def join_span(tick: Record, settings: Record) -> float:
    """In seconds, with half a step to spare."""
    steps = min(max(settings.join_seconds / tick.step, settings.join_least_steps), settings.join_most_steps)
    return ((steps if tick.timed else settings.join_untimed_rows) + 0.5) * tick.step


@compiled
def is_over(event: Record, tick: Record, settings: Record) -> bool:
    has_calmed = event.shortfall > settings.over if event.sign else not (event.stuck and event.ongoing)
    return event.adopted or (has_calmed and tick.elapsed - event.end.elapsed > join_span(tick, settings))


@compiled
def rows_since(event: Record, tick: Record) -> int:
    """Since it last alarmed or was away."""
    return tick.row - max(event.alarm.row, event.end.row)


@compiled
def _significant(event: Record, settings: Record) -> float:
    """The deviation from which a row matters beside this event."""
    return max(settings.most_away, event.level / settings.dwarfing)


@compiled
def _locate(event: Record, channel: Record, index: int, tick: Record) -> None:
    """Give an event the departure that a CUSUM has found."""
    cusum = cusum_of(channel, index)
    event.level = event.highest_level = ALLOWANCES[index] + cusum.sum / (tick.row - cusum.onset.row + 1)
    event.first_level = min(event.level, ALLOWANCES[index] + cusum.jump)
    event.sign, event.jump, event.shortfall = np.sign(channel.deviation), cusum.jump, 0.0


@compiled
def begin(event: Record, channel: Record, alarm: Record, tick: Record, settings: Record) -> None:
    event.channel, event.rank, event.fault = alarm.channel, -1, 0
    event.irregular = event.adopted = event.admitted = False
    event.blame = event.score = event.sign = event.base = event.shortfall = event.level = event.jump = 0.0
    mark(event.start, tick)
    mark(event.end, tick)
    if alarm.is_jump:
        event.sign, event.base = np.sign(channel.residual - channel.base), channel.base
        event.level = event.first_level = event.highest_level = event.jump = settings.jump_bands
    elif alarm.cusum >= 0:
        _locate(event, channel, alarm.cusum, tick)
        mark(event.start, cusum_of(channel, alarm.cusum).onset)
    # A value that stops at a new level is a shift. One that stops where it was is stuck.
    is_shift = event.start.row <= channel.changed.row + 1 or event.jump > settings.typical_jump
    event.stuck = is_stuck(channel, settings) and not is_shift
    if event.stuck:
        event.sign = 0.0
        mark(event.start, channel.changed)


@compiled
def _is_away(event: Record, channel: Record, tick: Record, outlook: Record, settings: Record) -> bool:
    """A CUSUM of how far rows fall short of half the event's level says when the values are back."""
    reach = outlook.above if event.sign > 0 else outlook.below
    away = min(event.sign * (channel.residual - event.base) / reach, abs(channel.deviation))
    needed = min(max(event.level / 2, settings.least_away), settings.most_away)
    is_opposite = event.base == 0 and -event.sign * channel.deviation > _significant(event, settings)
    event.shortfall = max(event.shortfall + min(max(needed - away, -needed), 2 * needed), 0.0)
    if is_opposite or (event.shortfall == 0 and away > needed):
        rows = min(tick.row - event.start.row + 1, settings.level_rows)
        event.level += (min(abs(away), LARGEST) - event.level) / rows
        event.shortfall, event.highest_level = 0.0, max(event.highest_level, event.level)
        event.irregular, event.ongoing = event.irregular or is_opposite, True
        return True
    event.ongoing &= event.shortfall < settings.back and event.end.row - event.start.row >= settings.spike_rows
    return False


@compiled
def follow(event: Record, channel: Record, tick: Record, outlook: Record, settings: Record) -> None:
    """Move an event's end on while its first channel is away."""
    was_ongoing = event.ongoing
    if event.sign:
        is_away = _is_away(event, channel, tick, outlook, settings)
    else:
        is_away = event.ongoing = event.stuck and event.ongoing and channel.flat > 0
    if is_away:
        mark(event.end, tick)
        forget(channel)
    if outlook.adopted and event.ongoing:
        event.adopted, event.ongoing = True, False
    event.touched |= is_away or was_ongoing != event.ongoing


@compiled
def _reconsider_channel(event: Record, channel: Record, alarm: Record, tick: Record, settings: Record) -> None:
    """The first channel changes for one that is more to blame, early on, or for the first that departs."""
    has_departed = alarm.cusum >= 0
    is_early = tick.row - event.start.row <= settings.echo_rows and event.base == 0
    if event.sign == 0 and (has_departed or alarm.blame > event.blame):
        event.channel, event.rank, event.blame = alarm.channel, -1, 0.0
    elif is_early and has_departed and alarm.blame > event.blame:
        event.channel, event.rank, event.blame = alarm.channel, -1, 0.0
        _locate(event, channel, alarm.cusum, tick)


@compiled
def extend(event: Record, channel: Record, alarm: Record, tick: Record, is_offline: bool, settings: Record) -> None:
    """Take in a further alarm. Windows stay unusual after a departure, and offline before it too: that is its echo."""
    if event.stuck or event.adopted:
        return
    if alarm.channel != event.channel:
        _reconsider_channel(event, channel, alarm, tick, settings)
    has_departed, is_early = alarm.cusum >= 0, tick.row - event.start.row <= settings.echo_rows
    dwarfs = is_offline and is_early and event.base == 0 and abs(channel.deviation) > settings.dwarfing * event.level
    if has_departed and (event.sign == 0 or dwarfs):
        onset = cusum_of(channel, alarm.cusum).onset
        _locate(event, channel, alarm.cusum, tick)
        event.irregular |= onset.row - event.start.row > (settings.echo_rows if is_offline else settings.spike_rows)
        if is_offline and not event.irregular:
            event.rank, event.admitted = -1, False
            mark(event.start, onset)
    elif not has_departed and event.sign != 0 and tick.row - event.end.row > LONGEST_ECHO * settings.echo_rows:
        event.sign, event.irregular = 0.0, True
    is_significant = abs(channel.deviation) > min(_significant(event, settings), event.level / 2)
    if event.sign == 0 or (has_departed and is_significant and event.base == 0):
        event.shortfall = 0.0
        mark(event.end, tick)


@compiled
def hold_open(event: Record, tick: Record, is_noisy: bool) -> None:
    """A noisy channel, or a broken relation, is away even where the first channel lands near its expectation."""
    event.shortfall, event.irregular = 0.0, event.irregular or is_noisy
    mark(event.end, tick)


@compiled
def _is_wanted(difference: float, rules: Record) -> bool:
    return abs(difference) >= rules.min_deviation and rules.sign * (1 if difference >= 0 else -1) >= 0


@compiled
def consider_peak(
    event: Record, tick: Record, score: float, seen: float, expected: float, fault: int, rules: Record
) -> None:
    is_wanted, is_away = _is_wanted(seen - expected, rules), event.sign * (seen - expected) > 0
    rank = (event.end.row == tick.row) * (1 + is_away + 2 * is_wanted)
    if rank > event.rank or (rank == event.rank and score > event.score):
        event.rank, event.score, event.seen, event.expected = rank, score, seen, expected
        event.fault = RELATION if fault == RELATION else 0
        mark(event.peak, tick)


@compiled
def admit(event: Record, rules: Record) -> None:
    """Once admitted, an event stays so: whoever heard of it must hear of its end."""
    span = event.end.elapsed - event.start.elapsed + event.step
    is_long = span >= rules.min_seconds - event.step / 2 and span / event.step >= rules.min_rows - 0.5
    # A faulty sensor has no direction or size, and hides those of anything else.
    event.admitted |= is_long and (event.fault >= STUCK or _is_wanted(event.seen - event.expected, rules))
