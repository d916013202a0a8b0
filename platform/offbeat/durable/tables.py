"""Scored points as one float64 array (..., rows, columns), with NaN for what is missing or not known.

A row holds its time and its score; and then for all channels their values as sent, as scored (a counter's rate), as
expected, and the lower and upper edges of their bands.
"""

import numpy as np

from offbeat.data.arrays import Floats

TIME, SCORE, FIRST_VALUE = range(3)
PARTS = 5


def build(times: Floats, scores: Floats, sent: Floats, scored: Floats, band: Floats) -> Floats:
    """From `times` and `scores` (..., rows), values (..., rows, channels), and `band` (3, ..., rows, channels)."""
    return np.concatenate([times[..., None], scores[..., None], sent, scored, *band], -1, dtype=np.float64)


def blank(rows: int, channels: int) -> Floats:
    return np.full((rows, FIRST_VALUE + PARTS * channels), np.nan)


def sent(table: Floats) -> Floats:
    return _parts(table)[0]


def scored(table: Floats) -> Floats:
    return _parts(table)[1]


def band(table: Floats) -> Floats:
    return _parts(table)[2:]


def _parts(table: Floats) -> Floats:
    rows, columns = table.shape
    return table[:, FIRST_VALUE:].reshape(rows, PARTS, (columns - FIRST_VALUE) // PARTS).swapaxes(0, 1)
