"""Each channel's excursions from its expectation, whether or not they alarm."""

import numpy as np

from offbeat.alarms.tracker.state import ALLOWANCES
from offbeat.compilation import Record, compiled
from offbeat.evidence.expectation.records import RELATION

VARIANCE = 1 / 9
"""Of a normal deviation."""
LARGEST = 1e6


@compiled
def mark(moment: Record, source: Record) -> None:
    moment.row, moment.seconds, moment.elapsed = source.row, source.seconds, source.elapsed


@compiled
def _accumulate(channel: Record, tick: Record, deviation: float, settings: Record) -> None:
    for side in range(2):
        for index in range(len(ALLOWANCES)):
            cusum, gain = channel.cusums[side, index], (2 * side - 1) * deviation - ALLOWANCES[index]
            if cusum.sum == 0 and gain <= 0:
                continue
            if cusum.sum == 0:
                cusum.highest, cusum.jump = 0.0, abs(deviation - channel.deviation)
                mark(cusum.onset, tick)
            total = cusum.sum + gain
            cusum.highest = max(cusum.highest, total)
            cusum.sum = total if total > max(cusum.highest - settings.onset_reset, 0.0) else 0.0


@compiled
def _watch_jumps(channel: Record, outlook: Record, deviation: float, settings: Record) -> None:
    """A jump is a move of the value and of the residual alike, which does not lead back to the expectation."""
    residual = outlook.deviation * (outlook.above if deviation > 0 else outlook.below)
    value, before = outlook.expected + residual, channel.residual
    step, reach = abs(value - channel.value), outlook.above if residual > before else outlook.below
    is_away = abs(residual) > abs(before) or (residual * before < 0 and abs(deviation) > settings.jump_bands)
    usual = settings.jump_roughness * channel.roughness
    channel.jumped = is_away and min(step, abs(residual - before)) > max(settings.jump_bands * reach, usual)
    channel.jumped &= outlook.fault != RELATION  # its expectation moves with the other channels
    channel.rows += 1
    channel.roughness += (min(step, max(usual, reach)) - channel.roughness) / min(channel.rows, settings.level_rows)
    channel.base, channel.value, channel.residual = before, value, residual


@compiled
def watch(channel: Record, tick: Record, value: float, outlook: Record, settings: Record) -> None:
    if np.isnan(value) and not channel.is_absent:
        mark(channel.vanished, tick)
    channel.is_absent = np.isnan(value)
    if np.isnan(outlook.deviation):
        return
    deviation = min(max(outlook.deviation, -LARGEST), LARGEST)
    _accumulate(channel, tick, deviation, settings)
    _watch_jumps(channel, outlook, deviation, settings)
    channel.deviation = deviation
    if value == channel.raw:
        channel.flat += 1
    else:
        channel.longest_flat, channel.flat = max(channel.longest_flat, channel.flat), 0
        channel.raw, channel.changes = value, channel.changes + 1
        mark(channel.changed, tick)


@compiled
def forget(channel: Record) -> None:
    """Its excursion so far belongs to an event."""
    for side in range(2):
        for index in range(len(ALLOWANCES)):
            channel.cusums[side, index].sum = 0.0


@compiled
def cusum_of(channel: Record, index: int) -> Record:
    """On the side of its latest row."""
    return channel.cusums[int(channel.deviation > 0), index]


@compiled
def likeliest(channel: Record, settings: Record) -> int:
    """The CUSUM that best explains the channel's latest rows; -1 if they are no departure."""
    best, found = settings.onset_evidence, -1
    for index in range(len(ALLOWANCES)):
        evidence = 2 * ALLOWANCES[index] * cusum_of(channel, index).sum / VARIANCE
        if evidence > best and abs(channel.deviation) > ALLOWANCES[index]:
            best, found = evidence, index
    return found


@compiled
def is_stuck(channel: Record, settings: Record) -> bool:
    return channel.flat >= max(settings.stuck_rows, 2 * channel.longest_flat) and channel.changes > settings.level_rows
