"""Teach DADA's alarm head what one team calls an incident, and measure that by cross-validation in time."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from offbeat.data.arrays import runs
from offbeat.data.labels import labels_of
from offbeat.data.series import Series
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.bags import BagFeed, Bags, generated_bags, own_bags
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.errors import InputError
from offbeat.metrics.flags import ALARM_GAP
from offbeat.metrics.paging import learning_rows
from offbeat.pipeline.finetune import without_history
from offbeat.pipeline.fit import Train
from offbeat.pipeline.objectives import PIECES, Accuracy, cut_points, live_alarms, pages_by_piece, paging_accuracy

HEAD_FINETUNING: dict[str, Any] = {
    "head_training.learning_rate": 3e-3,
    # Generated incidents stay in the mix, so that the head still pages on outages that this team has not had yet.
    "head_training.generated_series": 200,
    "head_training.generated_share": 0.2,
    "head_training.coarser_share": 0,
    # Paging F1 weighs a false page about as a missed incident, and the shape adds to a verdict before the line.
    "head_training.false_cost": 1.0,
    "alarm_head.line": 0.5,
}
STEPS_PER_INCIDENT, STEPS = 4, (300, 1500)
"""With few incidents, more steps would overfit."""
SCHEDULE = ("steps", "batch_size", "learning_rate", "weight_decay")
FOLDS = 3


class HeadTuning:
    """Incidents are scarce, so each serves in the comparison, and the head that is kept then learns from them all."""

    objective = f"paging F1 against your labels, with each of {FOLDS} stretches of time held back in turn"

    def __init__(self, base: Dada, series: Sequence[Series], settings: Mapping[str, Any]) -> None:
        self._base, self._series, self._per_fold = base, series, math.ceil(PIECES / FOLDS / len(series))
        self._edges = [cut_points(labels_of(one), _first_judged(one), FOLDS * self._per_fold) for one in series]
        judged = (labels_of(one)[edges[0] :] for one, edges in zip(series, self._edges, strict=True))
        incidents = sum(len(runs(labels, ALARM_GAP)[0]) for labels in judged)
        self._config = _head_config(base, incidents, settings)
        if not incidents:
            raise InputError(
                "No real incident is labelled after the first tenth of a series, which only warms the model up. "
                "Check the labels, give more history before them, or add --only network."
            )

    def untouched_accuracy(self) -> Accuracy:
        return self._accuracy([self._base] * FOLDS)

    def tuned_accuracy(self, train: Train) -> Accuracy:
        """The folds' heads take seconds, so they train in this process."""
        return self._accuracy([self.result(Detector.train, without=fold) for fold in range(FOLDS)])

    def result(self, train: Train, without: int | None = None) -> Dada:
        """A copy of the base that has learned from every fold, or from all but one."""
        own = [_joined([bags for fold, bags in enumerate(folds) if fold != without]) for folds in self._own_bags]
        detector = without_history(self._base, self._config)
        train(detector, BagFeed.of([*own, *self._generated_bags], self._config))
        detector.provenance = self._base.provenance  # Ray Train's figures would pass for those of the network
        # A later pre-training of this model must not inherit the short schedule.
        detector.config = self._config.updated(head_training=self._base.config.head_training)
        if not detector.config.updated(alarm_head=self._base.config.alarm_head).scores_like(self._base.config):
            detector.finish_pretraining()
        return detector

    def _accuracy(self, by_fold: Sequence[Detector]) -> Accuracy:
        """Each fold's rows are judged by its own detector, which also sees the rows before them."""
        pieces, replayed = [], None
        for fold in reversed(range(FOLDS)):
            edges = [own[fold * self._per_fold :][: self._per_fold + 1] for own in self._edges]
            if by_fold[fold] is not replayed:
                leading = [one.head(own[-1]) for one, own in zip(self._series, edges, strict=True)]
                alarms = live_alarms(replayed := by_fold[fold], leading)
            for judged in zip(self._series, alarms, edges, strict=True):
                pieces += pages_by_piece(*judged)
        return paging_accuracy(pieces)

    @cached_property
    def _own_bags(self) -> list[list[Bags]]:
        pairs = zip(self._series, self._edges, strict=True)
        return [own_bags(one, edges[:: self._per_fold], self._config) for one, edges in pairs]

    @cached_property
    def _generated_bags(self) -> list[Bags]:
        return [generated_bags(number, self._config) for number in range(self._config.head_training.generated_series)]


def _head_config(base: Dada, incidents: int, settings: Mapping[str, Any]) -> DadaConfig:
    """`steps` and the like apply to what is trained, which is the head."""
    if shaping := sorted(settings.keys() & DadaConfig.architecture):
        raise InputError(f"Tuning the alarm head cannot change {shaping[0]}. Leave it out, or add --only network.")
    own = {f"head_training.{name}" if name in SCHEDULE else name: value for name, value in settings.items()}
    steps = int(np.clip(STEPS_PER_INCIDENT * incidents, *STEPS))
    config = base.config.updated(**HEAD_FINETUNING, head_training={"steps": steps}).updated(**own)
    if not config.alarm_head.enabled:
        raise InputError("This model has no alarm head to learn from labels. Add --only network.")
    return config


def _joined(parts: Sequence[Bags]) -> Bags:
    sources, *arrays = zip(*parts, strict=True)
    return Bags(sources[0], *map(np.concatenate, arrays))


def _first_judged(series: Series) -> int:
    """As in pre-training: the first tenth, at most half a week, only warms the calendar up."""
    return len(series.values) // 10 if series.seconds is None else learning_rows(series.seconds) // 2
