"""Divide a history's rows into Gaussian clusters. Values are (rows, channels), in units of each channel's noise."""

import heapq
from typing import NamedTuple

import numpy as np

from offbeat.compilation import Record
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.evidence.baseline.records import CLUSTER, GROUP
from offbeat.evidence.baseline.settings import BaselineSettings

VISIT_ROWS = 64
SPLIT_COST = 4.0
"""In the logarithm of the rows, as in the Bayesian information criterion."""


class _Split(NamedTuple):
    loss: float
    """The gain in log-likelihood, negated, so that a heap gives the best first."""
    cluster: int
    channel: int
    threshold: float


def divide(values: Floats, settings: BaselineSettings) -> Ints:
    """A cluster for each row of values without NaN. The split that gains the most comes first."""
    members, splits = [np.arange(len(values))], [_best_split(values, 0, settings)]
    while len(members) < settings.most_clusters and splits[0].loss < 0:
        _, cluster, channel, threshold = heapq.heappop(splits)
        rows = members[cluster]
        is_low = values[rows, channel] <= threshold
        members[cluster] = rows[is_low]
        members.append(rows[~is_low])
        for part in (cluster, len(members) - 1):
            heapq.heappush(splits, _best_split(values[members[part]], part, settings))
    labels = np.empty(len(values), np.int64)
    for cluster, rows in enumerate(members):
        labels[rows] = cluster
    return labels


def _best_split(values: Floats, cluster: int, settings: BaselineSettings) -> _Split:
    """Minimum-error thresholding (Kittler and Illingworth, 1986), which leaves a Gaussian whole."""
    rows, least = len(values), settings.cluster_rows
    if rows < 2 * least:
        return _Split(0, cluster, 0, 0)
    ordered = np.sort(values.T)
    # The tails are tried row by row, since a brief mode lies there.
    edge = np.arange(least, min(4 * least, rows - least + 1))
    counts = np.unique(np.concatenate([edge, np.linspace(least, rows - least, 256).astype(int), rows - edge]))
    centred = ordered - ordered[:, [rows // 2]]
    sums, squares = centred.cumsum(1), np.square(centred).cumsum(1)

    def loss(count: Ints | int, total: Floats, square: Floats) -> Floats:
        variance = np.maximum(square / count - (total / count) ** 2, settings.least_spread**2)
        return count * (np.log(variance) / 2 - np.log(count / rows))

    low_sums, low_squares, all_sums, all_squares = (
        sums[:, counts - 1],
        squares[:, counts - 1],
        sums[:, -1:],
        squares[:, -1:],
    )
    losses = loss(counts, low_sums, low_squares) + loss(rows - counts, all_sums - low_sums, all_squares - low_squares)
    losses += SPLIT_COST * np.log(rows) + settings.split_gain * np.minimum(counts, rows - counts)
    losses = np.where(ordered[:, counts - 1] < ordered[:, counts], losses - loss(rows, all_sums, all_squares), 0)
    channel, place = np.unravel_index(losses.argmin(), losses.shape)
    return _Split(losses[channel, place], cluster, int(channel), ordered[channel, counts[place] - 1])


def describe(
    values: Floats, labels: Ints, drift: Floats, is_moved: Flags, settings: BaselineSettings
) -> tuple[Record, Floats]:
    """Each cluster's `CLUSTER` records and precisions. `drift` is a spread that each channel gains.

    A cluster that is seldom visited has seen few of the values of a channel, unless it `is_moved` by modes. Without
    modes, clusters are only parts of one swing, which may well go a little further.
    """
    channels, names = values.shape[1], np.unique(labels)
    groups = [slice(first, first + GROUP) for first in range(0, channels, GROUP)]
    clusters = np.zeros((len(names), channels), CLUSTER)
    precisions = np.zeros((len(names), channels, min(channels, GROUP)), np.float32)
    overall = _mean_and_variance(values, 0.0, 1.0)
    swing = settings.swing_share * (len(names) > 1 and not is_moved.any())
    swings = [swing * _covariance(values[:, group], overall[0][group], overall[1][group]) for group in groups]
    for cluster, own, name in zip(clusters, precisions, names, strict=True):
        rows = values[labels == name]
        mean, variance = _mean_and_variance(rows, *overall)
        variance = np.maximum(variance * (1 + 4 / np.sqrt(len(rows))), settings.least_spread**2)
        visits = len(np.unique(np.flatnonzero(labels == name) // VISIT_ROWS))
        unseen = is_moved.any() * min(settings.few_visits / visits, 1) ** 2 * (1 - len(rows) / len(values))
        unexplained = settings.ridge**2 + drift**2 + unseen * ~is_moved * overall[1]
        cluster["mean"], cluster["spread"] = mean, np.sqrt(variance + unexplained + swing * overall[1])
        cluster["cost"] = np.log(cluster["spread"]) - np.log(len(rows) / len(values)) / channels
        for group, shared in zip(groups, swings, strict=True):
            covariance = _covariance(rows[:, group], mean[group], variance[group]) + np.diag(unexplained[group])
            own[group, : len(covariance)] = np.linalg.inv(covariance + shared)
    return clusters, precisions


def _covariance(rows: Floats, mean: Floats, variance: Floats) -> Floats:
    """With these variances. Few rows cannot show relations, so correlations shrink."""
    offsets = np.nan_to_num(rows - mean)
    offsets *= np.sqrt(variance) / (np.sqrt(np.square(offsets).sum(0)) + 1e-30)
    covariance = offsets.T @ offsets * len(rows) / (len(rows) + len(mean))
    np.fill_diagonal(covariance, variance)
    return covariance


def _mean_and_variance(values: Floats, mean: Floats | float, variance: Floats | float) -> tuple[Floats, Floats]:
    """Of each column's values. Where it has fewer than three, those that are given."""
    counts = np.count_nonzero(~np.isnan(values), 0)
    own_mean = np.nansum(values, 0) / counts.clip(1)
    own_variance = np.nansum(np.square(values - own_mean), 0) / counts.clip(1)
    return np.where(counts < 3, mean, own_mean), np.where(counts < 3, variance, own_variance)
