"""One row under a mixture of Gaussians: its cluster, and each channel given the others."""

import numpy as np

from offbeat.compilation import Record, compiled
from offbeat.data.arrays import Floats
from offbeat.evidence.baseline.records import GROUP
from offbeat.evidence.rings import clip

FAULTY = 4.0
"""From this deviation, a channel is not used to predict others."""
MOST_FAULTY = 4
"""In a group."""


@compiled
def nearest_cluster(clusters: Record, values: Floats, rows: Record) -> int:
    """By Student's t with three degrees of freedom, so that one faulty channel cannot choose the mode."""
    best, least = 0, np.inf
    for cluster in range(len(clusters)):
        total, product = 0.0, 1.0
        for channel in range(len(values)):
            if not np.isnan(values[channel]):
                own = clusters[cluster, channel]
                total += own.cost
                most = FAULTY**2 if rows[channel].is_suspect else 1e3
                product *= 1 + min(((values[channel] - own.mean) / own.spread) ** 2, most) / 3
                if product > 1e200:
                    total, product = total + 2 * np.log(product), 1.0
        total += 2 * np.log(product)
        if total < least:
            best, least = cluster, total
    return best


@compiled
def _leave_out(rows: Record, index: int) -> None:
    """The Schur complement gives the other channels' precision without this one."""
    out = rows[index]
    out.is_out = True
    for row in rows:
        if not row.is_out:
            share = row.precision[index] / out.precision[index]
            row.pull -= share * out.pull
            for other in range(len(rows)):
                row.precision[other] -= share * out.precision[other]


@compiled
def _worst(rows: Record, extrapolation: float) -> int:
    """Find the residuals of the channels that are still in, and the one most likely at fault, or -1."""
    worst, highest = -1, 0.0
    for index in range(len(rows)):
        row = rows[index]
        if not row.is_out:
            implied = clip(row.offset - row.pull / row.precision[index], extrapolation * row.spread)
            row.residual, row.error = row.offset - implied, row.precision[index] ** -0.5
            # Two related channels disagree equally. Blame the one that is also odd alone, or was at fault before.
            blame = (abs(row.residual) / row.error + 0.1 * abs(row.offset) / row.spread) * (1 + row.is_suspect)
            if abs(row.residual) > FAULTY * row.error and blame > highest:
                worst, highest = index, blame
    return worst


@compiled
def _substitute_back(rows: Record, turns: int, extrapolation: float) -> None:
    """The first channels to be found faulty were predicted from later ones. Predict each from sound channels alone."""
    for row in rows:
        row.trusted = 0.0 if row.is_out else row.offset
    for turn in range(turns, 0, -1):
        for index in range(len(rows)):
            row, pull = rows[index], 0.0
            if row.turn == turn:
                for other in range(len(rows)):
                    pull += row.precision[other] * rows[other].trusted
                row.trusted = clip(-pull / row.precision[index], extrapolation * row.spread)
                row.residual = row.offset - row.trusted


@compiled
def find_residuals(all_rows: Record, precisions: Floats, extrapolation: float) -> None:
    """From each channel's `offset`, `spread` and `is_suspect`, fill in its `residual` and `error`."""
    for first in range(0, len(all_rows), GROUP):
        rows = all_rows[first : first + GROUP]
        for index in range(len(rows)):
            row, pull = rows[index], 0.0
            for other in range(len(rows)):
                row.precision[other] = precisions[first + index, other]
                pull += 0.0 if np.isnan(rows[other].offset) else row.precision[other] * rows[other].offset
            row.pull, row.residual, row.error, row.is_out, row.turn = pull, np.nan, row.spread, False, 0
        for index in range(len(rows)):
            if np.isnan(rows[index].offset):
                _leave_out(rows, index)
        turns = 0
        for _ in range(MOST_FAULTY + 1):
            worst = _worst(rows, extrapolation)
            if worst < 0:
                break
            turns += 1
            rows[worst].turn = turns
            _leave_out(rows, worst)
        if turns > 1:
            _substitute_back(rows, turns, extrapolation)


@compiled
def explain(rows: Record, values: Floats, clusters: Record, precisions: Floats, extrapolation: float) -> int:
    """Fill in `rows` for values in the baseline's units, and give their cluster."""
    cluster = nearest_cluster(clusters, values, rows)
    for channel in range(len(values)):
        own = clusters[cluster, channel]
        rows[channel].offset, rows[channel].spread = values[channel] - own.mean, own.spread
    find_residuals(rows, precisions[cluster], extrapolation)
    return cluster
