"""Imputation of missing values, in a way that raises no alarm of its own."""

import numpy as np

from offbeat.data.arrays import Floats, interpolate_gaps, runs
from offbeat.data.periods import main_period

BRIDGED_ROWS = 2


def disguise_gaps(channel: Floats) -> Floats:
    """Fill each run of NaN with the movement of a stretch whole periods away. A straight line would look stuck."""
    missing = np.isnan(channel)
    bridged = interpolate_gaps(channel)
    if bridged is channel or missing.all():
        return bridged
    starts, stops = runs(missing)
    lengths = stops - starts
    period = main_period(bridged) or 1
    lags = -(-(lengths + 2) // period) * period
    lags = np.where(starts > lags, lags, np.where(stops + lags < len(channel), -lags, 0)) * (lengths > BRIDGED_ROWS)

    rows = np.flatnonzero(missing)
    before, after, lag = (np.repeat(part, lengths) for part in (starts - 1, stops, lags))
    # A gap at either end has one neighbour, which then serves as both.
    before, after = np.where(before < 0, after, before), np.where(after == len(channel), before, after)
    donor = bridged.clip(*np.quantile(bridged, [0.005, 0.995]))  # an anomaly must not be copied
    share = (rows - before) / (after - before).clip(1)
    movement = donor[rows - lag] - (1 - share) * donor[before - lag] - share * donor[after - lag]
    bridged[rows] += movement * (lag != 0)
    return bridged
