"""Check rows against a fitted baseline."""

import numpy as np

from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats
from offbeat.evidence.baseline import deviations
from offbeat.evidence.baseline.conditional import FAULTY, explain
from offbeat.evidence.baseline.records import SPANS
from offbeat.evidence.expectation.records import CHANGING, MISSING, NOISY, RELATION, SETTLED, STUCK
from offbeat.evidence.rings import clip

LONGEST_DOUBT = 1024
LEAST_BAND = 3.0


@compiled
def _take_in(check: Record, sensor: Record, value: float) -> float:
    """The value in the baseline's units; NaN if it is missing or stuck."""
    if np.isnan(value) or np.isnan(sensor.unit):
        check.absent, check.move = check.absent + 1, 0.0
        return np.nan
    check.move = abs(value - check.last) / sensor.unit
    check.flat = check.flat + 1 if value == check.last else 0
    check.last, check.absent, check.stuck = value, 0, check.stuck and check.flat > 0
    return np.nan if check.stuck else clip((value - sensor.origin) / sensor.unit, deviations.LARGEST) - check.offset


@compiled
def _unsettled_rows(checks: Record, sensors: Record, cluster: Record, settings: Record) -> int:
    """Until the last change of mode has settled; -1 unless the history has modes."""
    rows = -1
    for channel in range(len(checks)):
        check, mean = checks[channel], cluster[channel].mean
        if sensors[channel].jump < np.inf:
            # The first row may follow any mode.
            has_jumped, check.anchored = not check.anchored or abs(mean - check.anchor) > sensors[channel].jump, True
            check.anchor += (mean - check.anchor) / (1 if has_jumped else SPANS[-1])
            check.unsettled = settings.settling_rows if has_jumped else max(check.unsettled - 1, 0)
            rows = max(rows, check.unsettled)
    return rows


@compiled
def _is_moving(checks: Record, sensors: Record, values: Floats) -> bool:
    """Whether the row lies on the way between two modes, where no cluster need be."""
    moved, moving, has_jumped = 0, 0, False
    for channel in range(len(checks)):
        sensor, value = sensors[channel], values[channel]
        if sensor.jump < np.inf:
            move = checks[channel].move * (sensor.lowest <= value <= sensor.highest)
            moved, moving, has_jumped = moved + 1, moving + (4 * move > sensor.jump), has_jumped or move > sensor.jump
    return has_jumped and 3 * moving > moved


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
    check.stopped_away = check.away if check.flat <= 2 else check.stopped_away
    check.stuck |= check.flat >= sensor.stuck_rows and check.last != sensor.rest and not check.stopped_away
    check.doubted = min(check.flat, LONGEST_DOUBT) if check.stuck else max(check.doubted - 1, 0)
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
            unsettled = _unsettled_rows(checks, sensors, cluster, settings)
            is_moving = unsettled >= 0 and _is_moving(checks, sensors, standard)
            mode = 0 if unsettled < 0 else CHANGING if unsettled or is_moving else SETTLED

            for channel in range(len(checks)):
                check, sensor, own = checks[channel], sensors[channel], rows[channel]
                outlook, excess, fault = outlooks[stream, channel, row], 0.0, 0
                if np.isnan(sensor.unit):
                    continue
                limits = sensor.limits[int(2 * unsettled > settings.settling_rows)]
                if not (is_moving or np.isnan(own.residual)):
                    excess = deviations.excess_of(check, own.residual / own.error, limits)
                    noise = deviations.noise_excess(check, limits)
                    excess, fault = max(excess, noise), NOISY if noise > 1 else 0
                    deviations.follow_departure(check, tick, excess, own.residual, settings)
                elif is_moving and not np.isnan(own.residual):
                    excess, own.residual = check.excess, own.residual if check.away else 0.0
                check.excess = excess
                implied = cluster[channel].mean if np.isnan(own.residual) else standard[channel] - own.residual
                expected, reach = (
                    sensor.origin + sensor.unit * (implied + check.offset),
                    max(sensor.limits[0, 2], LEAST_BAND) * own.error,
                )
                deviation = (values[stream, channel, row] - expected) / (sensor.unit * reach)
                if sensor.leads or check.doubted or (check.away and deviations.is_clearer(deviation, outlook)):
                    origin, unit = scales[stream, channel, 0], scales[stream, channel, 1] or 1.0
                    deviations.overrule(outlook, (expected - origin) / unit, sensor.unit * reach / unit, deviation)
                    outlook.adopted, outlook.verdict = False, np.nan if check.doubted else outlook.verdict
                if check.away and sensor.related and _is_usual(clusters[:, channel], standard[channel]):
                    fault = RELATION
                if deviations.has_lasted(check, tick, patience[int(tick.timed)]):
                    check.offset, outlook.adopted = check.offset + check.residual, True
                    deviations.forget(check)
                if may_alarm:
                    outlook.excess, outlook.mode = excess, mode
                    outlook.fault = _sensor_fault(check, sensor) or fault
