"""What models are compared by. Each figure comes with its jackknife replicates, which tell how much of it is luck."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.ndimage import maximum_filter1d

from offbeat.alarms.rules import Rules
from offbeat.data.arrays import Flags, Floats, runs
from offbeat.data.labels import labels_of
from offbeat.data.options import ReadOptions
from offbeat.data.series import Series
from offbeat.detectors.contract import Detector
from offbeat.metrics import ranking
from offbeat.metrics.flags import ALARM_GAP
from offbeat.metrics.paging import PagingCounts, paging_counts
from offbeat.pipeline.detect import GROUP_POINTS, score_all
from offbeat.pipeline.groups import in_groups

Objective: TypeAlias = Literal["vus-pr", "paging-f1"]

NAMES: dict[Objective, str] = {"vus-pr": "VUS-PR", "paging-f1": "paging F1"}
PIECES = 12
"""The judged rows are cut into about this many pieces, and at least one for each series."""


class Accuracy(NamedTuple):
    value: float
    replicates: list[float]
    """The value without each piece in turn; NaN if no incident is then left."""


def ranking_accuracy(series: Sequence[Series], scores: Sequence[Floats], buffers: Sequence[int]) -> Accuracy:
    """The mean VUS-PR of labelled series."""
    wholes, withouts = [], []
    for one, own, buffer in zip(series, map(ranking.untie, scores), buffers, strict=True):
        labels = labels_of(one)
        wholes.append(ranking.vus(labels, own, buffer)[0])
        pieces = _between_incidents(labels, math.ceil(PIECES / len(series)))
        rests = ((np.delete(labels, piece), np.delete(own, piece)) for piece in pieces)
        withouts.append([ranking.vus(*rest, buffer)[:1] if rest[0].any() else () for rest in rests])
    samples = ([*wholes[:at], *rest, *wholes[at + 1 :]] for at, rests in enumerate(withouts) for rest in rests)
    return Accuracy(float(np.mean(wholes)), [float(np.mean(sample)) if sample else math.nan for sample in samples])


def paging_accuracy(pieces: Sequence[PagingCounts]) -> Accuracy:
    """Paging F1 of the pooled counts."""
    counts = np.array(pieces)
    total = counts.sum(0)
    whole, *replicates = (float(PagingCounts(*sums).measures()["paging F1"]) for sums in (total, *(total - counts)))
    return Accuracy(whole, replicates)


def live_alarms(detector: Detector, series: Sequence[Series]) -> list[Flags]:
    """Each series is replayed as a stream, without its labels. Its counters are rates already."""
    alarms = [np.zeros(len(one.values), bool) for one in series]
    by_channels = defaultdict(list)
    for one, flags in zip(series, alarms, strict=True):
        if len(present := np.flatnonzero(one.rows >= 0)):
            by_channels[one.channels].append((replace(one.take(present), labels=None), present, flags))
    for alike in by_channels.values():
        for group in in_groups(alike, lambda member: member[0].values.size, GROUP_POINTS):
            scored = score_all([arrived for arrived, _, _ in group], detector, Rules(), ReadOptions(counters=()))
            for (_, present, flags), found in zip(group, scored, strict=True):
                flags[present] = found.scores > 1
    return alarms


def pages_by_piece(series: Series, alarms: Flags, edges: Sequence[int]) -> list[PagingCounts]:
    """The counts between each pair of row numbers."""
    labels, seconds = labels_of(series), series.seconds
    seconds = np.zeros(len(labels)) if seconds is None else seconds
    spans = (slice(start, stop) for start, stop in pairwise(edges) if start < stop)
    return [paging_counts(seconds[span], labels[span], alarms[span], first=0) for span in spans]


def cut_points(labels: Flags, first: int, pieces: int) -> list[int]:
    """Row numbers that cut the rows from `first` on into about equal pieces, and never in or beside an incident."""
    normal = np.append(np.flatnonzero(~maximum_filter1d(labels, 2 * ALARM_GAP + 1)), len(labels))
    edges = normal[normal.searchsorted(np.linspace(first, len(labels), pieces + 1))]
    return [int(edges[0]) if first else 0, *edges[1:].tolist()]


def _between_incidents(labels: Flags, most: int) -> list[slice]:
    """Pieces that each hold an incident."""
    starts, stops = runs(labels)
    firsts = np.array([group[0] for group in np.array_split(np.arange(len(starts)), min(most, len(starts)))[1:]], int)
    return [slice(*span) for span in pairwise([0, *(stops[firsts - 1] + starts[firsts]) // 2, len(labels)])]
