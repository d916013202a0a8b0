"""`offbeat finetune`: train one part of DADA, and keep the result only if it beats the untouched model."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from offbeat.data.labels import labels_of
from offbeat.data.series import Series
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.detector import Dada
from offbeat.pipeline.comparison import Leaderboard, Trial, figures_of
from offbeat.pipeline.finetune import NetworkTuning, without_history
from offbeat.pipeline.finetune_head import HeadTuning
from offbeat.pipeline.fit import Train
from offbeat.pipeline.objectives import Accuracy
from offbeat.pipeline.provenance import record

Part: TypeAlias = Literal["network", "alarm-head"]

log = logging.getLogger(__name__)

BASELINE, TUNED = "untouched", "tuned"


@dataclass(frozen=True)
class FinetuneJob:
    base: Detector
    part: Part
    settings: Mapping[str, Any]
    tuning: NetworkTuning | HeadTuning
    compares: bool

    @classmethod
    def plan(
        cls,
        base: Detector,
        series: Sequence[Series],
        settings: Mapping[str, Any] | None = None,
        part: Part | None = None,
        compare: bool = True,
    ) -> Self:
        """Makes the quick checks. By default labelled series tune the alarm head, and others the network."""
        start, settings = without_history(base), settings or {}
        has_labels = start.config.alarm_head.enabled and any(labels_of(one).any() for one in series)
        if (part := part or ("alarm-head" if has_labels else "network")) == "alarm-head":
            return cls(base, part, settings, HeadTuning(start, series, settings), compare)
        return cls(base, part, settings, NetworkTuning(start, series, settings, compare), compare)

    @property
    def objective(self) -> str:
        return self.tuning.objective

    def run(
        self, data: Sequence[Mapping[str, Any]], train: Train = Detector.train, say: Callable[[str], None] = log.info
    ) -> tuple[Dada, Leaderboard | None]:
        """The model to keep, and the comparison if there was one. `data` describes the series for its lineage."""
        board, outcome = None, dict[str, Any](parts=[self.part])
        say(f"Tuning the {self.part.replace('-', ' ')}.")
        if self.compares:
            say(f"The objective is {self.objective}.")
            trials = [
                self._trial(BASELINE, {}, self.tuning.untouched_accuracy, say),
                self._trial(TUNED, self.settings, lambda: self.tuning.tuned_accuracy(train), say),
            ]
            board = Leaderboard.of(trials, [BASELINE])
            outcome |= {"objective": self.objective, "comparison": board.summary()}
        if board is not None and board.table.baseline[0]:
            detector, outcome["parts"] = without_history(self.base), []
        else:
            detector = self.tuning.result(train)
        record(detector, "finetune", data, self.settings, self.base, **outcome)
        return detector, board

    def _trial(
        self, name: str, settings: Mapping[str, Any], measure: Callable[[], Accuracy], say: Callable[[str], None]
    ) -> Trial:
        started = time.monotonic()
        figures = figures_of([measure()])
        say(f"The {name} model has {figures['objective']:.3f}.")
        known = {"trial": name, "detector": Dada.name, "status": "finished", "settings": settings}
        return known | figures | {"seconds": time.monotonic() - started}
