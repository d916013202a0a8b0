"""Check rows against a fitted baseline."""

import numpy as np

from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats
from offbeat.evidence.baseline import deviations
from offbeat.evidence.baseline.conditional import FAULTY, explain
from offbeat.evidence.baseline.records import SPANS
from offbeat.evidence.expectation.records import CHANGING, MISSING, RELATION, SETTLED, STUCK
from offbeat.evidence.rings import clip


@compiled
def _take_in(check: Record, sensor: Record, value: float) -> float:
    """The value in the baseline's units; NaN if it is missing or stuck."""
    if np.isnan(value) or np.isnan(sensor.unit):
        check.absent += 1
        return np.nan
    check.flat = check.flat + 1 if value == check.last else 0
    check.last, check.absent, check.stuck = value, 0, check.stuck and check.flat > 0
    return np.nan if check.stuck else clip((value - sensor.origin) / sensor.unit, deviations.LARGEST) - check.offset


@compiled
def _mode_of(checks: Record, sensors: Record, cluster: Record, settings: Record) -> int:
    """0 unless the history has modes."""
    mode = 0
    for channel in range(len(checks)):
        check, mean = checks[channel], cluster[channel].mean
        if sensors[channel].jump < np.inf:
            check.anchor, check.anchored = check.anchor if check.anchored else mean, True
            has_jumped = abs(mean - check.anchor) > sensors[channel].jump
            check.anchor += (mean - check.anchor) / (1 if has_jumped else SPANS[-1])
            check.unsettled = settings.settling_rows if has_jumped else max(check.unsettled - 1, 0)
            mode = max(mode, CHANGING if check.unsettled else SETTLED)
    return mode


@compiled
def _is_usual(clusters: Record, value: float) -> bool:
    """Whether the channel has this value in any of its clusters."""
    is_usual = False
    for cluster in clusters:
        is_usual |= abs(value - cluster.mean) < FAULTY * cluster.spread
    return is_usual


@compiled
def _sensor_fault(check: Record, sensor: Record) -> int:
    if check.absent >= sensor.missing_rows:
        return MISSING
    # A value that stops at a new level is a shift.
    check.stuck |= check.flat >= sensor.stuck_rows and check.last != sensor.rest and not check.away
    return STUCK if check.stuck else 0


@kernel
def check_rows(
    all_checks: Record,
    ticks: Record,
    values: Floats,
    scales: Floats,
    sensors: Record,
    clusters: Record,
    precisions: Floats,
    patience: Record,
    records: Record,
    may_alarm: bool,
    rows: Record,
    standard: Floats,
    outlooks: Record,
) -> None:
    """Amend the `outlooks` of values (streams, channels, rows). `scales` holds their origins and units."""
    settings = records[0]
    for stream in range(len(values)):
        checks = all_checks[stream]
        for row in range(values.shape[2]):
            tick, is_empty = ticks[stream, row], True
            for channel in range(len(checks)):
                is_empty &= np.isnan(values[stream, channel, row])
            if is_empty:
                continue
            for channel in range(len(checks)):
                standard[channel] = _take_in(checks[channel], sensors[channel], values[stream, channel, row])
                rows[channel].is_suspect = checks[channel].away
            cluster = clusters[explain(rows, standard, clusters, precisions, settings.extrapolation)]
            mode = _mode_of(checks, sensors, cluster, settings)

            for channel in range(len(checks)):
                check, sensor, own = checks[channel], sensors[channel], rows[channel]
                outlook, excess, fault = outlooks[stream, channel, row], 0.0, 0
                if np.isnan(sensor.unit):
                    continue
                if not np.isnan(own.residual):
                    excess = deviations.excess_of(check, own.residual / own.error, sensor.limits)
                    deviations.follow_departure(check, tick, excess, own.residual, settings)
                implied = cluster[channel].mean if np.isnan(own.residual) else standard[channel] - own.residual
                expected, reach = sensor.origin + sensor.unit * (implied + check.offset), sensor.band * own.error
                deviation = (values[stream, channel, row] - expected) / (sensor.unit * reach)
                if sensor.leads or (check.away and deviations.is_clearer(deviation, outlook)):
                    origin, unit = scales[stream, channel, 0], scales[stream, channel, 1] or 1.0
                    deviations.overrule(outlook, (expected - origin) / unit, sensor.unit * reach / unit, deviation)
                    outlook.adopted = False
                if check.away and sensor.related and _is_usual(clusters[:, channel], standard[channel]):
                    fault = RELATION
                if deviations.has_lasted(check, tick, patience[int(tick.timed)]):
                    check.offset, outlook.adopted = check.offset + check.residual, True
                    deviations.forget(check)
                if may_alarm:
                    outlook.excess, outlook.mode = excess, mode
                    outlook.fault = _sensor_fault(check, sensor) or fault
