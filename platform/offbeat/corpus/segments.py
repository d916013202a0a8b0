"""Segments: the gap-free stretches that training windows are cut from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offbeat.corpus.draws import standardise
from offbeat.data.arrays import Floats, interpolate_gaps
from offbeat.data.periods import main_period

SEGMENT_ROWS = 2048
MIN_SEGMENT_ROWS = 256
MAX_MISSING_SHARE = 0.05


class Segment(NamedTuple):
    values: Floats
    """Standardised float32."""
    period: float
    """The clearest period in rows, or 0."""


def cut_segments(channel: Floats, min_rows: int = MIN_SEGMENT_ROWS) -> Iterator[Segment]:
    """Cover one channel with segments, leaving out those that are constant or mostly gaps."""
    if len(channel) < min_rows:
        return
    length = min(SEGMENT_ROWS, len(channel))
    for start in np.linspace(0, len(channel) - length, math.ceil(len(channel) / length)).astype(int):
        values = np.asarray(channel[start : start + length], np.float64)
        missing = ~np.isfinite(values)
        values = interpolate_gaps(np.where(missing, np.nan, values))
        if missing.mean() <= MAX_MISSING_SHARE and np.ptp(values):
            values = standardise(values)
            yield Segment(values.astype(np.float32), main_period(values))
