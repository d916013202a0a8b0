"""The tracker's loop over streams and rows."""

from typing import Any

import numpy as np

from offbeat.alarms.scale import below_line
from offbeat.alarms.tracker import assignment, excursions, lifecycle, sensors
from offbeat.alarms.tracker.state import SLOTS
from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats, Ints
from offbeat.evidence.expectation.records import NOISY, RELATION, STUCK


@compiled
def _report(event: Record, blames: Floats, rules: Record, found: Record, found_blames: Floats, count: int) -> int:
    """Add the event to those found if it has changed, and give their count."""
    if not (event.number and event.touched):
        return count
    event.touched = False
    lifecycle.admit(event, rules)
    found[count] = event
    for channel in range(len(blames)):
        found_blames[count, channel] = blames[channel]
    return count + 1


@compiled
def _make_room(events: Record, blames: Floats, rules: Record, found: Record, found_blames: Floats, count: int) -> Any:
    """A slot for a new event, and the count of those found once its last one is reported."""
    slot = assignment.free_slot(events)
    event = events[slot]
    event.touched, event.ongoing = event.touched or event.ongoing, False
    count = _report(event, blames[slot], rules, found, found_blames, count)
    blames[slot, :] = 0
    return slot, count


@compiled
def _expected(outlook: Record, scale: Floats, seen: float) -> float:
    if np.isnan(outlook.expected):
        return seen
    expected = scale[0] + scale[1] * outlook.expected
    return expected if outlook.was_negative else max(expected, 0.0)


@compiled
def _note_alarm(event: Record, blames: Floats, row_blames: Floats, tick: Record) -> None:
    for channel in range(len(blames)):
        blames[channel] = max(blames[channel], row_blames[channel])
    event.blame, event.step, event.touched = max(event.blame, blames[event.channel]), tick.step, True
    event.ongoing |= event.end.row == tick.row and not event.adopted
    excursions.mark(event.alarm, tick)


@compiled
def _most_changes(scores: Floats, outlooks: Record) -> int:
    """Each alarm or faulty sensor can push one event out, and each slot is reported at the end."""
    count = len(scores) * SLOTS
    for stream in range(len(scores)):
        for row in range(scores.shape[1]):
            count += scores[stream, row] > 1
            for channel in range(outlooks.shape[1]):
                count += outlooks[stream, channel, row].fault >= STUCK
    return count


@kernel
def track(
    counts: Ints,
    starts: Ints,
    all_events: Record,
    all_blames: Floats,
    all_channels: Record,
    ticks: Record,
    values: Floats,
    outlooks: Record,
    scales: Floats,
    scores: Floats,
    evidence: Floats,
    rule_records: Record,
    records: Record,
    is_offline: bool,
    alarms: Record,
    owners: Ints,
    found: Record,
    found_blames: Floats,
    found_by: Ints,
) -> int:
    """Follow (streams, channels, rows). Each event that changed goes to `found`, and `found_by` counts them.

    Gives their number; or, negated and with nothing done, the length that `found` must have.

    `scales` holds origins and units (streams, channels, 2). Each alarm's event number goes to `owners`, negated if the
    rules do not admit the event so far, or if the row has a timestamp and lies after the event's end so far. The
    `scores` of rows with a stuck or missing sensor are raised, and on a stream those of unwanted alarms are lowered.
    """
    room = _most_changes(scores, outlooks) + 1
    if room > len(found):
        return -room
    settings, rules, alarm, row_blames, count = records[0], rule_records[0], alarms[0], found_blames[-1], 0
    for stream in range(len(counts)):
        events, channels, blames = all_events[stream], all_channels[stream], all_blames[stream]
        for row in range(values.shape[2]):
            tick, score, slot, alarm.channel = ticks[stream, row], scores[stream, row], -1, -1
            has_values, sensor_event, owners[stream, row] = False, 0, 0
            for index in range(len(channels)):
                value, outlook = values[stream, index, row], outlooks[stream, index, row]
                excursions.watch(channels[index], tick, value, outlook, settings)
                has_values |= not np.isnan(value)
                if outlook.fault < STUCK:
                    continue
                onset = sensors.onset_of(channels[index], outlook.fault)
                own = sensors.owner(events, blames[:, index], index, onset, outlook.fault, tick, settings)
                if own < 0:
                    own, count = _make_room(events, blames, rules, found, found_blames, count)
                    counts[stream] += 1
                    events[own].number = counts[stream]
                    sensors.begin(events[own], index, onset)
                    assignment.keep_start_apart(events, starts[stream], events[own], tick)
                event, blames[own, index] = events[own], sensors.BLAME
                value = value if outlook.fault != STUCK else channels[index].raw
                sensors.extend(
                    event, outlook.fault, tick, value, _expected(outlook, scales[stream, index], value), settings
                )
                lifecycle.admit(event, rules)
                sensor_event = event.number if event.admitted else sensor_event
            if sensor_event:
                scores[stream, row], owners[stream, row] = settings.sensor_score, sensor_event
            if score > 1:
                seen, sizes = values[stream, :, row], evidence[stream, :, row]
                assignment.describe_alarm(alarm, row_blames, channels, events, tick, seen, sizes, settings)
            if alarm.channel >= 0:
                outlook = outlooks[stream, alarm.channel, row]
                alarm.is_relation = outlook.fault == RELATION and abs(outlook.deviation) > 1
                slot = assignment.owner(events, blames, alarm, tick, settings)

            for other in range(SLOTS):
                event = events[other]
                if not event.number:
                    continue
                outlook = outlooks[stream, event.channel, row]
                if not lifecycle.is_over(event, tick, settings):
                    if event.fault >= STUCK:
                        has_ended = event.ongoing and has_values and event.end.row < tick.row
                        event.touched, event.ongoing = event.touched or has_ended, event.ongoing and not has_ended
                    elif not np.isnan(outlook.deviation):
                        lifecycle.follow(event, channels[event.channel], tick, outlook, settings)
                    continue
                event.touched, event.ongoing = event.touched or event.ongoing, False
                if other != slot and lifecycle.rows_since(event, tick) > settings.echo_rows:
                    count, event.number = _report(event, blames[other], rules, found, found_blames, count), 0
            if alarm.channel < 0:
                continue

            if slot >= 0:
                event = events[slot]
                lifecycle.extend(event, channels[alarm.channel], alarm, tick, is_offline, settings)
            else:
                slot, count = _make_room(events, blames, rules, found, found_blames, count)
                counts[stream] += 1
                event = events[slot]
                event.number = counts[stream]
                lifecycle.begin(event, channels[alarm.channel], alarm, tick, settings)
                assignment.keep_start_apart(events, starts[stream], event, tick)
            is_noisy = outlooks[stream, event.channel, row].fault == NOISY
            if is_noisy or (alarm.is_relation and event.fault == RELATION):
                lifecycle.hold_open(event, tick, is_noisy)
            _note_alarm(event, blames[slot], row_blames, tick)
            value = values[stream, event.channel, row]
            if not np.isnan(value):
                outlook = outlooks[stream, event.channel, row]
                expected = _expected(outlook, scales[stream, event.channel], value)
                lifecycle.consider_peak(event, tick, score, value, expected, outlook.fault, rules)
            lifecycle.admit(event, rules)
            is_wanted = event.admitted and (event.end.row == tick.row or not tick.timed)
            if is_wanted or not sensor_event:
                owners[stream, row] = event.number if is_wanted else -event.number
                scores[stream, row] = max(score, scores[stream, row])
        for slot in range(SLOTS):
            count = _report(events[slot], blames[slot], rules, found, found_blames, count)
        found_by[stream] = count
        for row in range(0 if is_offline else values.shape[2]):
            if scores[stream, row] > 1 and owners[stream, row] <= 0:
                scores[stream, row] = below_line(scores[stream, row])
    return count
