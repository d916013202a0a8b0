"""What every detector offers, and the few hooks that each fills in."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW, Budget
from offbeat.alarms.drift import DriftSettings, lift_along
from offbeat.alarms.events import Assessment, find_events
from offbeat.alarms.news import find_news
from offbeat.alarms.rules import Rules
from offbeat.alarms.scale import LEAST_LINE
from offbeat.alarms.spot import Tail
from offbeat.alarms.weighing import RATIOS, bind_weighing, bind_without_routine
from offbeat.compilation import Record
from offbeat.data.arrays import Floats, Ints, Rows
from offbeat.data.frames import as_series
from offbeat.data.options import ReadOptions
from offbeat.data.series import Series
from offbeat.data.spans import parse_span
from offbeat.data.storage import Location
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.estimator import Estimator
from offbeat.detectors.folder import Manifest, digest, tensor_group, write_folder
from offbeat.detectors.history import baseline_of, history_of, keep_baseline, keep_history
from offbeat.detectors.training import Feed, Network, Observer, Trainer, seeded
from offbeat.errors import InputError
from offbeat.evidence.baseline.checker import Checker
from offbeat.evidence.expectation.forecaster import Forecaster, Judge
from offbeat.evidence.expectation.offline import learn_history, start_outlooks
from offbeat.evidence.expectation.records import Outlook
from offbeat.evidence.routine import routine_of_series
from offbeat.evidence.scores import Evidence
from offbeat.hardware import best_device
from offbeat.streams.causal import Causal
from offbeat.streams.stream import Stream

ConfigT = TypeVar("ConfigT", bound=DetectorConfig)
NetworkT = TypeVar("NetworkT", bound=Network)


class Detector(Estimator, Generic[ConfigT, NetworkT]):
    """Scores rows so that a score above 1 is an alarm.

    Rows are an array (rows,) or (rows, channels), or a DataFrame. NaN and infinities are missing values.
    """

    name: ClassVar[str]
    config_type: ClassVar[type[DetectorConfig]]
    network: NetworkT

    def __init__(self, config: ConfigT) -> None:
        self.config = config
        self.channel_count: int | None = None
        self.channels: tuple[str, ...] | None = None
        self.counters: tuple[str, ...] = ()
        """The channels that the reader turned into rates before fitting, and so must again before scoring."""
        self.calibration: Tail | None = None
        self.provenance: dict[str, Any] = {}
        self.fitted: dict[str, Tensor] = {}
        """What was learned besides weights, such as scales, history and covariances. It is saved with them."""

    @classmethod
    def new(cls, config: ConfigT) -> Self:
        """The detector that `offbeat.create` returns."""
        return cls(config)

    def unfitted(self, config: ConfigT) -> Self:
        return type(self)(config)

    def fit(self, rows: Rows | Series, y: object = None, observe: Observer | None = None) -> Self:
        """Learn what is normal from unlabelled rows, replacing any earlier fit. scikit-learn's `y` is ignored."""
        values = self.begin_fit(rows)
        if self.needs_training:
            self.train(self.feed(values), observe)
        self.calibrate(values)
        return self

    def decision_function(self, rows: Rows) -> Floats:
        """One finite score per row; higher is worse. It never changes the detector."""
        return self.assess(rows).score

    def predict(self, rows: Rows) -> Ints:
        """1 where a row is an alarm, else 0."""
        return (self.decision_function(rows) > 1).astype(np.int64)

    def assess(self, rows: Rows | Series, events_per_row: float = DEFAULT_EVENTS_PER_ROW) -> Assessment:
        """Scores whose line at 1 allows this rate of false events; and evidence and events, in the model's order."""
        return self.assess_many([rows], Rules(Budget(events_per_row)))[0]

    def assess_many(self, group: Sequence[Rows | Series], rules: Rules) -> list[Assessment]:
        """As `assess` for each series alone, but quicker for many short ones."""
        self.require_trained()
        ordered = [self.in_order(as_series(rows)) for rows in group]
        for series in ordered:
            self.require_rows(series.values, self.min_rows, "score")
            rules.check_step(series.step)
        checker = self.checker
        wait = start_outlooks(checker.forecaster, ordered, self._learned)
        with torch.inference_mode():
            found = self.evidence([series.values for series in ordered])
        return [
            self._assess(series, evidence, outlook, clock, checker, rules)
            for series, evidence, (outlook, clock) in zip(ordered, found, wait(), strict=True)
        ]

    def stream(
        self,
        events_per_row: float = DEFAULT_EVENTS_PER_ROW,
        *,
        budget: str | float | None = None,
        direction: str = "both",
        min_deviation: float = 0,
        min_duration: str | int | pd.Timedelta = 0,
        timezone: str | None = None,
        counters: Sequence[str] | None = None,
        gauges: Sequence[str] | None = None,
    ) -> Stream:
        """A fresh causal scorer: each row's score uses earlier rows only. The options are those of `offbeat.detect`."""
        rules = Rules.parse(budget or 10_000 * events_per_row, direction, min_deviation, min_duration)
        return Stream(self, rules, ReadOptions(counters=counters, gauges=gauges, timezone=timezone))

    def save(self, folder: Location) -> None:
        """Write a model folder that `offbeat.load` opens."""
        self.require_trained()
        write_folder(folder, *self.export())

    def adopting_after(self, span: str | int | None) -> Self:
        """The same detector with another `adopt_after`; or as it is, for None."""
        if span is None:
            return self
        other = copy.copy(self)
        other.config = self.config.updated(adopt_after=span)
        return other

    def in_order(self, series: Series) -> Series:
        """With the fitted channels alone, in the fitted order."""
        order = self.column_order(len(series.channels), series.channels if series.named else None)
        if isinstance(order, slice):
            return series
        return replace(series, values=series.values[:, order], channels=tuple(series.channels[at] for at in order))

    def column_order(self, count: int, names: tuple[str, ...] | None) -> list[int] | slice:
        """Where each fitted channel is among `count` columns: by name when both sides have names."""
        if self.channels and names and names != self.channels:
            if missing := [name for name in self.channels if name not in names]:
                raise InputError(
                    f"The model was fitted on channels that the data lacks: {', '.join(missing)}. "
                    "Add them, or fit again without them."
                )
            return [names.index(name) for name in self.channels]
        if self.channel_count not in (None, count):
            raise InputError(
                f"The model was fitted on {self.channel_count} channels and the data has {count}. "
                "Give it the same channels, or fit again."
            )
        return slice(None)

    # Training, in the order that `fit` and Ray Train both follow.

    def begin_fit(self, rows: Rows | Series) -> Floats:
        """Check the rows, take their channels and settle what depends on them. Runs once, on the driver."""
        series = as_series(rows)
        self.require_rows(series.values, self.min_fit_rows, "fit")
        self.channel_count, self.channels = len(series.channels), series.channels if series.named else None
        self.counters = series.counters
        self.fitted = keep_history(series, self.config.expectation) | keep_baseline(series, self.config.baseline)
        vars(self).pop("_learned", None)
        self.prepare(series.values)
        return series.values

    @abstractmethod
    def prepare(self, values: Floats) -> None:
        """Settle data-dependent settings and scales, and leave `network` ready to train."""

    @property
    def needs_training(self) -> bool:
        """Whether `fit` updates the weights."""
        return True

    @abstractmethod
    def feed(self, values: Floats) -> Feed:
        """Training and validation windows from these rows."""

    def trainee(self, feed: Feed) -> tuple[Network, DetectorConfig]:
        """The weights that this feed trains, and how."""
        return self.network, self.config

    def train(self, feed: Feed, observe: Observer | None = None) -> None:
        """Update the weights in this process."""
        for progress in Trainer(*self.trainee(feed), best_device()).rounds(feed):
            if observe:
                observe(progress)

    @abstractmethod
    def calibrate(self, values: Floats) -> None:
        """With the weights final, learn the rest of `fitted` and set `calibration`."""

    # Scoring.

    @property
    @abstractmethod
    def min_rows(self) -> int:
        """The fewest rows that can be scored."""

    @property
    @abstractmethod
    def min_fit_rows(self) -> int:
        """The fewest rows that can be fitted on."""

    @abstractmethod
    def evidence(self, series: Sequence[Floats]) -> list[Evidence]:
        """Score each float64 (rows, channels), in fitted order and with NaN where missing."""

    @abstractmethod
    def causal(self) -> Causal:
        """The same kind of evidence from earlier rows alone."""

    def judge(self) -> Judge | None:
        """What weighs each row's deviation from the expectation, beside the detector's own evidence."""
        return None

    @property
    def history(self) -> Series | None:
        return history_of(self.fitted)

    @property
    def forecaster(self) -> Forecaster:
        wait = self.config.adopt_after or (None if self.channel_count is None else "never")
        adopt_after = None if wait is None else math.inf if wait == "never" else parse_span(wait)
        return Forecaster(self.config.expectation, adopt_after, self.judge())

    @property
    def checker(self) -> Checker:
        return Checker(self.config.baseline, baseline_of(self.fitted), self.forecaster)

    @property
    def drift(self) -> DriftSettings:
        """A detector without an alarm head has only its own evidence to keep an alarm up, so its line stays put."""
        is_fixed = self.checker.baseline and self.forecaster.adopt_after == math.inf and self.judge() is None
        return self.config.drift.model_copy(update={"enabled": False}) if is_fixed else self.config.drift

    @cached_property
    def _learned(self) -> Record | None:
        return None if (history := self.history) is None else learn_history(self.forecaster, history)

    def alarm_line(self, evidence: Evidence, events_per_row: float) -> float:
        """The level, in the units of `evidence`, that normal data crosses at this rate."""
        return self.require_trained().level(events_per_row)

    def _assess(
        self, series: Series, evidence: Evidence, outlook: Outlook, clock: Record, checker: Checker, rules: Rules
    ) -> Assessment:
        config, events_per_row, has_head = self.config, rules.budget.per_row(series.step), self.judge() is not None
        weighing, records, piece = config.weighing, outlook.records, evidence.as_piece()
        checker.follow_series(series, clock, outlook)
        if has_head:
            usual = routine_of_series(series, clock, records, evidence.by_channel.T, config.routine)
            bind_without_routine(piece, usual[None], weighing)()
        line = max(self.alarm_line(evidence, events_per_row), LEAST_LINE)
        alarm_score, from_fit = evidence.alarm_score, evidence.from_fit
        if from_fit is not None:
            lift = lift_along(from_fit, self.require_trained().floor, line, self.drift)
            alarm_score = alarm_score - np.minimum(lift, from_fit)
        ratios, scores, shape = np.empty(len(alarm_score), RATIOS), np.empty(len(alarm_score)), alarm_score / line
        ratios["ranking"], ratios["alarm"], ratios["events_per_row"] = (
            evidence.ranking_score / line,
            shape,
            events_per_row,
        )
        settling_rows = config.baseline.settling_rows
        ratios["is_news"] = not has_head or find_news(evidence, shape, records, events_per_row, settling_rows, weighing)
        bind_weighing(piece, ratios[None], records[None], has_head, weighing.shape_weight, weighing, scores[None])()
        found = Assessment(scores, evidence.by_channel, series.values, outlook, [])
        return replace(found, events=find_events(series, clock, found, rules, config.tracker))

    # Storage.

    @abstractmethod
    def build_network(self) -> NetworkT:
        """A network for `config` and `channel_count`, with random weights."""

    def reset_network(self) -> None:
        with seeded(self.config.seed):
            self.network = self.build_network().to(best_device()).eval()

    def modules(self) -> dict[str, nn.Module]:
        """What holds weights, by the name that they are saved under."""
        return {"network": self.network}

    def export(self) -> tuple[Manifest, dict[str, Tensor]]:
        """The whole detector as plain data, at any stage after `begin_fit`."""
        groups = {name: module.state_dict() for name, module in self.modules().items()} | {"fitted": self.fitted}
        tensors = {
            f"{group}.{name}": tensor.detach().cpu().contiguous().clone()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        manifest = Manifest(
            detector=self.name,
            settings=self.config.model_dump(mode="json"),
            channel_count=self.channel_count,
            channels=self.channels,
            counters=self.counters,
            calibration=self.calibration,
            provenance=self.provenance,
            tensors_sha256=digest(tensors),
        )
        return manifest, tensors

    def restore(self, manifest: Manifest, tensors: dict[str, Tensor]) -> Self:
        """The inverse of `export`, given a config with the same architecture."""
        self.restore_fit(manifest, tensors)
        self.reset_network()
        try:
            for name, module in self.modules().items():
                if (weights := tensor_group(tensors, name)) or module is self.network:
                    module.load_state_dict(weights)
        except RuntimeError:
            raise InputError("The model's weights do not match its settings. Restore the original settings.") from None
        return self

    def restore_fit(self, manifest: Manifest, tensors: dict[str, Tensor]) -> None:
        """All but the weights."""
        self.channel_count, self.channels, self.counters = manifest.channel_count, manifest.channels, manifest.counters
        self.calibration, self.provenance = manifest.calibration, dict(manifest.provenance)
        self.fitted = tensor_group(tensors, "fitted")
        vars(self).pop("_learned", None)

    def require_trained(self) -> Tail:
        """The calibration, which only a trained detector has."""
        if self.calibration is None:
            raise InputError(f"This {self.name} detector is not trained. Call fit, or run `offbeat fit`, first.")
        return self.calibration

    def require_rows(self, values: Floats, needed: int, verb: str) -> None:
        if len(values) < needed:
            raise InputError(f"{self.name} needs at least {needed} rows to {verb}, and was given {len(values)}.")
        if np.isnan(values).all():
            raise InputError(f"There is nothing to {verb}: every value is missing. Check the columns.")
