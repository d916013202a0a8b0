"""DADA behind the detector contract."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np
from torch import Tensor, nn

from offbeat.alarms.spot import fit_tail
from offbeat.corpus.synthetic import generate_calm
from offbeat.data.arrays import Floats
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.alarm_head import AlarmHead
from offbeat.detectors.dada.bags import BagFeed
from offbeat.detectors.dada.causal import CausalDada
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.feed import MIN_ROWS, Segments, WindowFeed
from offbeat.detectors.dada.line import alarm_line
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.dada.offline import score_series
from offbeat.detectors.dada.replay_feed import ReplayFeed
from offbeat.detectors.dada.stream_network import StreamNetwork
from offbeat.detectors.dada.verdicts import HeadJudge
from offbeat.detectors.folder import SHIPPED, read_folder, tensor_group
from offbeat.detectors.training import Feed, Network, seeded
from offbeat.evidence.scores import Evidence
from offbeat.streams.causal import Causal


class Dada(Detector[DadaConfig, DadaNetwork]):
    """Pre-trained, so `fit` is optional: it keeps the last rows as history, and changes no weights."""

    name = "dada"
    config_type = DadaConfig

    @cached_property
    def alarm_head(self) -> AlarmHead:
        """It does not depend on the network. A model that has not trained its own takes the shipped one."""
        self.reset_alarm_head()
        self.alarm_head.load_state_dict(tensor_group(_shipped_tensors(), "alarm_head"))
        return self.alarm_head

    def reset_alarm_head(self) -> None:
        with seeded(self.config.seed):
            self.alarm_head = AlarmHead(self.config.head_training.noise).eval()

    @cached_property
    def stream_network(self) -> StreamNetwork:
        """As with the alarm head, a model that has not trained its own takes the shipped one."""
        self.reset_stream_network()
        self.stream_network.load_state_dict(tensor_group(_shipped_tensors(), "stream_network"))
        return self.stream_network

    def reset_stream_network(self) -> None:
        with seeded(self.config.seed):
            self.stream_network = StreamNetwork().eval()

    def trainee(self, feed: Feed) -> tuple[Network, DetectorConfig]:
        if isinstance(feed, ReplayFeed):
            return self.stream_network, feed.config
        if not isinstance(feed, BagFeed):
            return super().trainee(feed)
        own = self.config.head_training.model_dump(include={"steps", "batch_size", "learning_rate", "weight_decay"})
        return self.alarm_head, self.config.updated(
            **own, rounds=min(self.config.rounds, 5), patience=0, precision="float32"
        )

    @classmethod
    def new(cls, config: DadaConfig) -> Self:
        manifest, tensors = read_folder(SHIPPED)
        shipped = DadaConfig.from_preset(**manifest.settings)
        if not _is_same_network(config, shipped):
            return cls(config)
        detector = cls(config).restore(manifest, tensors)
        if not config.scores_like(shipped):
            detector.finish_pretraining()
        return detector

    def unfitted(self, config: DadaConfig) -> Self:
        """Pre-trained weights stay, if they suit `config`. Those that `fit` trained have a lineage at most."""
        is_pretrained = bool(self.provenance.keys() - {"lineage"})
        if self.needs_training or not (is_pretrained and _is_same_network(config, self.config)):
            return self.new(config)
        detector = type(self)(config).restore(*self.export())
        detector.channel_count, detector.channels, detector.counters, detector.fitted = None, None, (), {}
        if not config.scores_like(self.config):
            detector.finish_pretraining()
        return detector

    def build_network(self) -> DadaNetwork:
        return DadaNetwork(self.config)

    def prepare(self, values: Floats) -> None:
        if self.needs_training:
            self.reset_network()

    @property
    def needs_training(self) -> bool:
        return self.calibration is None

    def feed(self, values: Floats) -> WindowFeed:
        return WindowFeed(Segments.of([values]), self.config)

    def calibrate(self, values: Floats) -> None:
        if self.needs_training:
            self.finish_pretraining()

    def finish_pretraining(self) -> None:
        """With the weights or the scoring settings changed, measure the evidence on series without anomalies."""
        rng = np.random.default_rng(0)
        count, rows = self.config.line.calibration_series, self.config.line.calibration_rows
        if self.config.score == "variance":
            count, rows = count // 4, rows // 4
        found = score_series(self.network, [generate_calm(rng, rows)[:, None] for _ in range(count)], None)
        self.calibration = fit_tail(np.concatenate([evidence.alarm_score for evidence in found]), self.config.spot)

    @property
    def min_rows(self) -> int:
        return max(32, 4 * self.config.patch)

    @property
    def min_fit_rows(self) -> int:
        return MIN_ROWS

    def evidence(self, series: Sequence[Floats]) -> list[Evidence]:
        history, baseline = self.fitted["history"].numpy() if self.fitted else None, self.checker.baseline
        return score_series(self.network, series, history, None if baseline is None else baseline.sensors["wander"])

    def causal(self) -> Causal:
        return CausalDada(self.network, self.stream_network.as_record(), self.require_trained())

    def judge(self) -> HeadJudge | None:
        config = self.config
        return HeadJudge(self.alarm_head, config.alarm_head, config.residuals) if config.alarm_head.enabled else None

    def modules(self) -> dict[str, nn.Module]:
        return super().modules() | {"alarm_head": self.alarm_head, "stream_network": self.stream_network}

    def alarm_line(self, evidence: Evidence, events_per_row: float) -> float:
        return alarm_line(evidence, self.require_trained(), events_per_row, self.config.line, self.config.spot)


def _is_same_network(config: DadaConfig, other: DadaConfig) -> bool:
    return all(getattr(config, name) == getattr(other, name) for name in config.architecture)


@cache
def _shipped_tensors() -> dict[str, Tensor]:
    return read_folder(SHIPPED)[1]
