"""One channel's deviations from a baseline: when they alarm, and when they replace the expectation."""

import numpy as np

from offbeat.compilation import Record, compiled
from offbeat.data.arrays import Floats
from offbeat.evidence.baseline.records import NOISE_SPANS, SPANS
from offbeat.evidence.rings import clip

LARGEST = 1e15
ROW_SHARE = 3.0
"""The most that one row counts in an average, in limits of that average."""


@compiled
def excess_of(check: Record, deviation: float, limits: Floats) -> float:
    """Take in a deviation, and give the largest of its averages over their limits."""
    check.averages[0], excess = deviation, 0.0
    for span in range(1, len(SPANS)):
        bounded = clip(deviation, ROW_SHARE * limits[span])
        check.averages[span] += (bounded - check.averages[span]) / SPANS[span]
    for span in range(len(SPANS)):
        # A slow average counts only while recent rows bear it out, so that an alarm ends with its cause.
        average = check.averages[span]
        recent = abs(average) if span == 0 else 2 * np.sign(average) * check.averages[1]
        excess = max(excess, min(abs(average), recent) / limits[span])
    return min(excess, LARGEST)


@compiled
def noise_excess(check: Record, limits: Floats) -> float:
    """The same for the deviations' swings, once `excess_of` has taken the latest in."""
    swing = abs(clip(check.averages[0], ROW_SHARE * limits[1]) - check.averages[1])
    for span in range(len(NOISE_SPANS)):
        check.swings[span] += (min(swing, ROW_SHARE * limits[-1]) - check.swings[span]) / NOISE_SPANS[span]
    return min(check.swings[1], 2 * check.swings[0]) / limits[-1]


@compiled
def follow_departure(check: Record, tick: Record, excess: float, residual: float, settings: Record) -> None:
    """A channel is away from near its limit until it is half that."""
    check.away = excess > settings.away_share / (1 + check.away)
    if check.away_rows and not check.away:
        forget(check)  # or the slow averages would alarm again on noise
    elif check.away_rows or excess > 1:
        check.away_since = check.away_since if check.away_rows else tick.elapsed
        check.away_rows += 1
        check.residual += (residual - check.residual) / min(check.away_rows, SPANS[-1])


@compiled
def has_lasted(check: Record, tick: Record, patience: Record) -> bool:
    """Whether it has been away for long enough to become normal. `patience` gives rows, seconds or both."""
    is_long = check.away_rows >= patience.rows and tick.elapsed - check.away_since >= patience.seconds
    return check.away_rows > 0 and is_long


@compiled
def forget(check: Record) -> None:
    check.averages[:], check.swings[:], check.away, check.away_rows = 0.0, 0.0, False, 0


@compiled
def is_clearer(deviation: float, outlook: Record) -> bool:
    """Whether a departure from a baseline is the one to report, unless the expectation sees a greater one."""
    return not abs(outlook.deviation) > max(abs(deviation), 2.0)


@compiled
def overrule(outlook: Record, expected: float, reach: float, deviation: float) -> None:
    """The expected value and the band's reach are in the outlook's units, and the deviation in bands."""
    outlook.expected = clip(expected, LARGEST)
    outlook.deviation = deviation if np.isnan(deviation) else clip(deviation, LARGEST)
    outlook.below = outlook.above = min(reach, LARGEST)
