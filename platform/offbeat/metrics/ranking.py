"""Measures of how well scores rank labelled rows, with no threshold."""

import numpy as np
import scipy  # its submodules load on first use, and `signal` takes a second

from offbeat.data.arrays import Flags, Floats, Ints, runs

THRESHOLDS = 250
DEFAULT_BUFFER = 125


def auc(labels: Flags, scores: Floats) -> tuple[float, float]:
    """Average precision, and the area under the ROC curve."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    true = np.cumsum(labels[order])[ends]
    return _areas(true / true[-1], true / (ends + 1), (ends + 1 - true) / max((~labels).sum(), 1))


def vus(labels: Flags, scores: Floats, buffer: int) -> tuple[float, float]:
    """VUS-PR and VUS-ROC (Paparrizos et al., VLDB 2022) as TSB-AD computes them.

    They average the areas over margins of up to `buffer` rows, within which a near miss earns partial credit.
    """
    count = len(scores)
    descending = -np.sort(-scores)
    thresholds = descending[np.linspace(0, count - 1, THRESHOLDS).astype(int)]
    level = np.searchsorted(-thresholds, -scores)

    def passed(levels: Ints, weights: Floats | None = None) -> Floats:
        return np.cumsum(np.bincount(levels, weights, THRESHOLDS), dtype=float)

    starts, stops = runs(labels)
    flagged, inside = passed(level), passed(level[labels])
    nearby, distances = _neighbourhood(labels, starts, stops, buffer // 2)
    # Each margin looks only at the rows in and near events, however long the series is.
    close = np.sort(np.concatenate([nearby, np.flatnonzero(labels)]))
    close_levels, labelled = np.append(level[close], 0), labels.sum()
    areas = []
    for margin in range(buffer + 1):
        reach = margin // 2
        credit = np.where(distances <= reach, np.sqrt((1 - distances / max(margin, 1)).clip(0)), 0).sum(0).clip(max=1)
        partial = passed(level[nearby], credit)
        opens = np.append(True, starts[1:] - stops[:-1] >= 2 * reach)
        bounds = np.stack([starts[opens] - reach, stops[np.roll(opens, -1)] + reach], 1)
        first_seen = np.minimum.reduceat(close_levels, np.searchsorted(close, bounds.ravel()))[::2]
        true, positives = inside + partial, labelled + partial / 2
        recall = (true / positives).clip(max=1) * passed(first_seen) / len(bounds)
        areas.append(_areas(recall, true / flagged, (flagged - true) / (count - positives).clip(1e-9)))
    precision_area, roc_area = np.mean(areas, 0)
    return float(precision_area), float(roc_area)


def buffer_for(first_channel: Floats) -> int:
    """TSB-AD's margin for a series: the lag of its highest autocorrelation peak."""
    centred = first_channel[:20_000] - first_channel[:20_000].mean()
    correlation = scipy.signal.correlate(centred, centred, method="fft")[len(centred) - 1 :][3:401]
    (peaks,) = scipy.signal.argrelmax(correlation)
    best = peaks[correlation[peaks].argmax()] if len(peaks) else 0
    return int(best) + 3 if 3 <= best <= 300 else DEFAULT_BUFFER


def untie(scores: Floats) -> Floats:
    """Ranks, with ties broken at random and NaN lowest. VUS rewards flat tops, which gain a user nothing."""
    shuffle = np.argsort(np.random.default_rng(0).random(len(scores)))
    ranks = np.empty(len(scores))
    ranks[shuffle] = scipy.stats.rankdata(np.nan_to_num(scores[shuffle], nan=-np.inf), "ordinal")
    return ranks


def _neighbourhood(labels: Flags, starts: Ints, stops: Ints, reach: int) -> tuple[Ints, Floats]:
    """The normal rows within `reach` of an event, and their distances (4, rows) to two events on each side.

    Two neighbours already earn full credit, so further ones cannot matter.
    """
    rows = np.flatnonzero(scipy.ndimage.maximum_filter1d(labels, 2 * reach + 1) & ~labels)
    ahead = np.searchsorted(starts, rows) + np.arange(2)[:, None]
    later, earlier = np.append(starts, [np.inf] * 2), np.append([-np.inf] * 2, stops - 1)
    return rows, np.concatenate([later[ahead] - rows, rows - earlier[ahead]])


def _areas(recall: Floats, precision: Floats, fallout: Floats) -> tuple[float, float]:
    roc = np.trapezoid(np.concatenate([[0], recall, [1]]), np.concatenate([[0], fallout, [1]]))
    return float(np.diff(recall, prepend=0) @ precision), float(roc)
