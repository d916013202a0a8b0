"""What a sweep or a fine-tune trains on, and is judged by."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from offbeat.corpus.draws import standardise
from offbeat.corpus.injection import inject_stretches
from offbeat.data.arrays import Flags, Floats, interpolate_gaps
from offbeat.data.labels import labels_of, without_incidents
from offbeat.data.periods import main_period
from offbeat.data.series import Series
from offbeat.detectors.contract import Detector
from offbeat.errors import InputError
from offbeat.metrics import ranking
from offbeat.pipeline import objectives
from offbeat.pipeline.objectives import Accuracy, Objective

HELD_BACK_SHARE = 0.4
MIN_ROWS = 320
INJECTED_ROWS = 12_000
"""Copies of the held-back rows, each with other anomalies, add up to about this many."""
INJECTED_POINTS = 2**20
"""With many channels, there are fewer copies."""
MOST_COPIES = 12
STRETCH_ROWS = 1000


@dataclass(frozen=True)
class Validation:
    whole: list[Series]
    training: list[Series]
    """The leading rows of each of `whole`, without their labelled incidents."""
    held_back: list[Series]
    """With labels."""
    buffers: list[int]
    injected: bool
    objective: Objective = "vus-pr"

    @classmethod
    def split(cls, series: Series, labels: Flags | None, objective: Objective = "vus-pr") -> Self:
        """As `of`, for one series with these labels."""
        return cls.of([replace(series, labels=labels)], objective)

    @classmethod
    def of(cls, series: Sequence[Series], objective: Objective = "vus-pr") -> Self:
        """Hold back the last rows. They are judged by their labels or, if they have none, by injected anomalies."""
        if not (long := [at for at, one in enumerate(series) if len(one.values) >= MIN_ROWS]):
            rows = max(len(one.values) for one in series)
            raise InputError(f"Comparing models needs at least {MIN_ROWS} rows, and was given {rows}.")
        counts = {at: round(HELD_BACK_SHARE * len(series[at].values)) for at in long}
        labelled = {at: count for at, count in counts.items() if labels_of(series[at])[-count:].any()}
        if objective == "paging-f1" and not labelled:
            raise InputError(
                f"Paging F1 needs labelled incidents in the last {HELD_BACK_SHARE:.0%} of the rows, which are held "
                "back. Give --incidents or a label column, or leave out --objective."
            )
        some = long[:: math.ceil(len(long) / MOST_COPIES)]
        counts = labelled or {at: min(counts[at], INJECTED_ROWS) for at in some}
        training = [without_incidents(one.head(len(one.values) - counts.get(at, 0))) for at, one in enumerate(series)]
        judged = []
        for at, count in counts.items():
            last = series[at].take(slice(-count, None))
            buffer = ranking.buffer_for(interpolate_gaps(last.values[:, 0]))
            judged += [(copy, buffer) for copy in ([last] if labelled else _injected_copies(last, len(counts)))]
        if not judged:
            raise InputError("The last rows are constant, so no anomaly can be injected into them. Give other data.")
        held_back, buffers = [one for one, _ in judged], [buffer for _, buffer in judged]
        return cls(list(series), training, held_back, buffers, not labelled, objective)

    @property
    def description(self) -> str:
        against = "injected anomalies" if self.injected else "your labels"
        return f"{objectives.NAMES[self.objective]} on held-back rows, against {against}"

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.objective.encode())
        for one in (*self.whole, *self.held_back):
            digest.update(one.values.tobytes() + labels_of(one).tobytes())
        return digest.hexdigest()

    def accuracy(self, detector: Detector) -> Accuracy:
        if self.objective == "vus-pr":
            found = detector.evidence([one.values for one in self.held_back])
            return objectives.ranking_accuracy(self.held_back, [one.ranking_score for one in found], self.buffers)
        pieces = []
        for one, alarms in zip(self.held_back, objectives.live_alarms(detector, self.held_back), strict=True):
            pieces += objectives.pages_by_piece(
                one, alarms, objectives.cut_points(labels_of(one), 0, objectives.PIECES)
            )
        return objectives.paging_accuracy(pieces)


def _injected_copies(series: Series, sharing: int) -> list[Series]:
    """`sharing` series divide the copies between them."""
    rng, values = np.random.default_rng(0), series.values
    wanted = min(INJECTED_ROWS / len(values), max(INJECTED_POINTS / values.size, 2), MOST_COPIES)
    copies = (_inject(values, rng) for _ in range(math.ceil(wanted / sharing)))
    return [replace(series, values=dirty, labels=labels) for dirty, labels in copies if labels.any()]


def _inject(values: Floats, rng: np.random.Generator) -> tuple[Floats, Flags]:
    values, labels = values.copy(), np.zeros(len(values), bool)
    for rows in np.array_split(np.arange(len(values)), -(-len(values) // STRETCH_ROWS)):
        channels = [interpolate_gaps(channel) for channel in values[rows].T]
        kinds = np.array([min(len(np.unique(channel)), 3) for channel in channels])
        if kinds.max() > 1:  # measurements where there are any, else switches
            clean = channels[column := rng.choice(np.flatnonzero(kinds == kinds.max()))]
            dirty, labels[rows] = inject_stretches(rng, standardise(clean), main_period(clean))
            values[rows, column] = np.where(labels[rows], clean.mean() + clean.std() * dirty, values[rows, column])
    return values, labels
