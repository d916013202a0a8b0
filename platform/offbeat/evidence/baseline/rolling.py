"""Without a fit: check rows against one Gaussian, which learns from the rows before."""

import numpy as np

from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats
from offbeat.evidence.baseline import deviations
from offbeat.evidence.baseline.conditional import FAULTY, find_residuals
from offbeat.evidence.baseline.records import GROUP, SPANS
from offbeat.evidence.expectation.records import RELATION
from offbeat.evidence.rings import clip

REFRESH_ROWS = 64
"""The covariance is inverted after every so many rows."""
SPIKE_ROWS = 8
RIDGE = 1e-4
"""A share of each variance, so that copies and sums of channels are harmless."""

MOMENTS = np.dtype(
    [
        ("rows", "i8"),
        ("value", "f8"),  # the latest, in the expectation's units
        ("mean", "f8"),
        ("offset", "f8"),
        ("spread", "f8"),
        ("is_related", "?"),
        ("related_rows", "i8"),  # a shift that channels share looks like a relation at first
    ],
    align=True,
)


@compiled
def _invert(covariance: Floats, precision: Floats) -> None:
    """Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    size = len(covariance)
    for row in range(size):
        for column in range(size):
            precision[row, column] = covariance[row, column]
        precision[row, row] += RIDGE * covariance[row, row] + 1e-12
    for pivot in range(size):
        inverse, precision[pivot, pivot] = 1 / precision[pivot, pivot], 1.0
        for column in range(size):
            precision[pivot, column] *= inverse
        for row in range(size):
            if row != pivot:
                factor, precision[row, pivot] = precision[row, pivot], 0.0
                for column in range(size):
                    precision[row, column] -= factor * precision[pivot, column]


@compiled
def _learn(moments: Record, covariances: Floats, precisions: Floats, settings: Record) -> None:
    count = moments[0].rows + 1
    rate = 1 / min(count, settings.rolling_rows)
    for own in moments:
        own.rows, own.offset = count, own.value - own.mean
        own.related_rows = (own.related_rows + 1) * own.is_related
        if count > REFRESH_ROWS and own.spread > 0:  # a glitch must not hide the relations for days
            own.offset = clip(own.offset, 5 * FAULTY * own.spread)
        own.mean += rate * own.offset
    for first in range(0, len(moments), GROUP):
        group = moments[first : first + GROUP]
        covariance, precision = covariances[first : first + GROUP], precisions[first : first + GROUP]
        for index in range(len(group)):
            gain = rate * group[index].offset
            for other in range(len(group)):
                covariance[index, other] = (1 - rate) * (covariance[index, other] + gain * group[other].offset)
        if count % REFRESH_ROWS == 0:
            _invert(covariance, precision)
            for index in range(len(group)):
                group[index].spread = np.sqrt(covariance[index, index])
                unexplained = 1 / (covariance[index, index] * precision[index, index])
                group[index].is_related = unexplained < 1 - settings.related_share


@compiled
def _caution(checks: Record, moments: Record, settings: Record) -> float:
    """As after a fit, a system that is full of spikes needs more for an alarm."""
    total, count = 0.0, 0
    for channel in range(len(checks)):
        if moments[channel].is_related:
            total += np.log(max(checks[channel].records[0] / settings.normal_spike, 1.0))
            count += 1
    return np.exp(settings.tail_power * total / max(count, 1))


@compiled
def _excess(check: Record, deviation: float, caution: float, limits: Floats, settings: Record) -> float:
    """Against limits that lie above the channel's own records. Single rows are left to the alarm head."""
    limits[0] = np.inf
    for span in range(1, len(SPANS)):
        limits[span] = caution * max(settings.rolling_limit, settings.record_margin * check.records[span])
    excess = deviations.excess_of(check, deviation, limits)
    is_calm = excess < settings.away_share / 2 and abs(deviation) < FAULTY
    check.spike = 0.0 if check.away_rows > SPIKE_ROWS else max(check.spike, abs(deviation))
    for span in range(len(SPANS)):
        check.records[span] *= 1 - 0.5 / settings.rolling_rows
        # Records are taken in slowly, or they would keep pace with a fault.
        size = min(abs(check.averages[span]) if span else check.spike, deviations.ROW_SHARE * limits[1])
        if (is_calm or (span and not check.away)) and size > check.records[span]:
            check.records[span] += (size - check.records[span]) / (4 * SPANS[span] ** 1.5)
    check.spike *= not is_calm
    return excess


@kernel
def check_rows(
    all_checks: Record,
    all_moments: Record,
    covariances: Floats,
    precisions: Floats,
    ticks: Record,
    values: Floats,
    scales: Floats,
    patience: Record,
    records: Record,
    rows: Record,
    limits: Floats,
    outlooks: Record,
) -> None:
    """Amend the `outlooks` of values (streams, channels, rows). `scales` holds their origins and units."""
    settings = records[0]
    for stream in range(len(values)):
        checks, moments = all_checks[stream], all_moments[stream]
        for row in range(values.shape[2]):
            tick, count, is_teaching, is_usual, is_adopted = ticks[stream, row], moments[0].rows, True, True, False
            present = 0
            for channel in range(len(checks)):
                own, room = moments[channel], rows[channel]
                room.offset, room.spread, room.is_suspect = np.nan, own.spread + 1e-6, checks[channel].away
                if np.isnan(outlooks[stream, channel, row].deviation):
                    is_teaching &= not own.is_related
                    continue
                offset = values[stream, channel, row] - scales[stream, channel, 0]
                own.value = clip(offset / (scales[stream, channel, 1] or 1.0), deviations.LARGEST)
                room.offset, present = own.value - own.mean, present + 1
                is_usual &= not own.is_related or abs(room.offset) < FAULTY * own.spread or room.is_suspect
            if count >= 2 * REFRESH_ROWS and present:
                find_residuals(rows, precisions[stream], np.inf)
                caution = _caution(checks, moments, settings)
                for channel in range(len(checks)):
                    check, own, outlook = checks[channel], rows[channel], outlooks[stream, channel, row]
                    if np.isnan(own.residual) or not moments[channel].is_related:
                        continue
                    excess = _excess(check, own.residual / own.error, caution, limits, settings)
                    # Values far from their usual range are the expectation's to judge.
                    excess = excess if is_usual and moments[channel].related_rows >= settings.rolling_age else 0.0
                    deviations.follow_departure(check, tick, excess, own.residual, settings)
                    reach = limits[-1] * settings.away_share * own.error
                    if check.away_rows and deviations.is_clearer(own.residual / reach, outlook):
                        deviations.overrule(outlook, moments[channel].value - own.residual, reach, own.residual / reach)
                        outlook.fault = RELATION if abs(own.offset) < FAULTY * own.spread else 0
                    outlook.excess, is_teaching = excess, is_teaching and not check.away_rows
                    outlook.adopted |= deviations.has_lasted(check, tick, patience[int(tick.timed)])
                    is_adopted |= outlook.adopted and check.away_rows > 0
            if is_adopted:
                for channel in range(len(checks)):
                    moments[channel].rows, moments[channel].is_related = 0, False
                    deviations.forget(checks[channel])
            elif is_teaching and present:
                _learn(moments, covariances[stream], precisions[stream], settings)
