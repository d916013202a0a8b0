"""DADA's settings and presets."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from offbeat.detectors.config import PLAIN, DetectorConfig
from offbeat.detectors.dada.alarm_head import AlarmHeadSettings, HeadTrainingSettings
from offbeat.detectors.dada.fusion import FusionSettings
from offbeat.detectors.dada.line import LineSettings
from offbeat.detectors.dada.live_fusion import LiveFusionSettings, LivePriorSettings
from offbeat.evidence.channels import ChannelWeightSettings, GlitchSettings
from offbeat.evidence.nearest_windows.live_state import LiveWindowSettings
from offbeat.evidence.nearest_windows.offline import NearestWindowSettings
from offbeat.evidence.points import PointSettings
from offbeat.evidence.relations import RelationSettings
from offbeat.evidence.residuals import ResidualSettings
from offbeat.evidence.scaling import SkewSettings
from offbeat.settings import SettingsGroup, groups_of, setting

HEAD_WIDTH = 32
"""Features per attention head."""


class SlidingSettings(SettingsGroup):
    """How the network's windows cover a whole channel."""

    overlap_share: float = setting(0.25, 0, 0.9, "The share of a window that overlaps the next.")
    max_overlap: int = setting(128, 0, 16_384, "The most overlap, in rows.")
    edge_weight: float = setting(
        4.0, 0.01, 1000, "The weight of a window's outermost row. Each row inwards has one more."
    )
    taper_share: float = setting(0.125, 0.001, 1, "Weights stop growing at this share of the window's length.")
    min_pooled_rows: int = setting(100, 32, 1_000_000, "A coarser resolution is used only if it leaves this many rows.")


class LengthSettings(SettingsGroup):
    """How many rows serve as references."""

    priming_rows: int = setting(4096, 64, 2**24, "The last rows of a history that a new stream learns from.")
    part_rows: int = setting(262_144, 1024, 2**24, "A longer channel is scored in parts, with references near in time.")
    part_margin: int = setting(1024, 0, 65_536, "Rows of context on each side of a part.")


class StreamTrainingSettings(SettingsGroup):
    """How `offbeat pretrain` trains the stream network."""

    steps: int = setting(600, 1, 10**8, "Optimiser steps.")
    batch_size: int = setting(32, 1, 10**6, "Streams per step, over all workers.")
    window: int = Field(default=2048, ge=128, le=16_384, multiple_of=2, description="The rows of each.")
    learning_rate: float = setting(0.01, 1e-9, 10, "At its peak.")
    synthetic_share: float = setting(0.5, 0, 1, "Streams that come from the generator.")


class DadaConfig(DetectorConfig):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {},
        "paper": {
            "window": 100,
            "patch": 5,
            "encoder": "convolution",
            "width": 256,
            "layers": 4,
            "pool": (16, 32, 64, 128, 192, 256),
            "top_k": 3,
            "score": "variance",
            "reversal": 0.5,
            "resolutions": (1,),
            "memory_widths": (),
            "alarm_head.enabled": False,
            "learning_rate": 1e-3,
            "synthetic_share": 0,
            **PLAIN,
            "skew.enabled": False,
            "glitches.max_rows": 1,
            "sliding.overlap_share": 0,
            # Each channel is scored alone, and a row gets the root of their mean variance.
            "relations": {"weight": 0, "departure_weight": 0},
            "channel_weights": {"max_share": 0, "idle_weight": 1, "skip_commands": False, "squared": True},
        },
        "debug": {
            "window": 256,
            "width": 32,
            "layers": 1,
            "pool": (4, 8, 16),
            "steps": 10,
            "rounds": 2,
            "batch_size": 8,
            "head_training": {"steps": 10, "generated_series": 20},
            "stream_training": {"steps": 5, "batch_size": 4, "window": 256},
        },
    }
    search_space: ClassVar[dict[str, Any]] = {
        "pool": [[8, 16], [8, 16, 32], [8, 16, 32, 64], [4, 8, 16, 32, 48, 64]],
        "top_k": [1, 2, 3],
        "window": [256, 512, 1024],
        "resolutions": [[1], [1, 4], [1, 4, 16]],
        "memory_widths": [[16, 64, 256], [16, 32, 64, 128], [16, 32, 64, 128, 256, 512]],
        "learning_rate": {"low": 5e-4, "high": 6e-3, "log": True},
    }
    architecture: ClassVar[set[str]] = {"patch", "encoder", "width", "layers", "pool", "score", "decoders"}
    """The settings that shape the weights."""
    scoring: ClassVar[set[str]] = {"window", "top_k", "mask_pairs", "resolutions", "memory_widths"}
    """The settings that change scores and leave the weights as they are. Every group does too."""

    window: int = Field(1024, ge=32, le=16384, description="Rows of context that the network sees at once.")
    patch: int = Field(8, ge=2)
    encoder: Literal["attention", "convolution"] = "attention"
    width: int = Field(64, ge=HEAD_WIDTH, multiple_of=HEAD_WIDTH)
    layers: int = Field(3, ge=1)
    pool: tuple[PositiveInt, ...] = Field((8, 16, 32, 64), min_length=1, description="The bottlenecks' widths.")
    top_k: int = Field(2, ge=1, description="How many bottlenecks each window is routed to.")
    score: Literal["head", "variance"] = "head"
    mask_pairs: int = Field(5, ge=2, description="Reconstructions behind the variance score.")

    decoders: Literal["dual", "single"] = "dual"
    adversary: Literal["reversal", "maximise", "none"] = Field(
        "reversal", description="How the anomalies' reconstruction error reaches the encoder."
    )
    reversal: float = Field(0.1, ge=0, description="The adversary's strength at the end of training.")
    synthetic_share: float = Field(0.75, ge=0, le=1, description="Training windows that come from the generator.")
    steps: int = Field(1000, ge=1)
    batch_size: int = Field(32, ge=1)
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.03, ge=0)

    resolutions: tuple[PositiveInt, ...] = Field((1, 4, 16), min_length=1, description="Rows averaged into one.")
    memory_widths: tuple[PositiveInt, ...] = Field(
        (16, 32, 64, 128, 256, 512),
        description="Widths of the nearest windows, halved on streams; none leaves the network's own score.",
    )

    lengths: LengthSettings = LengthSettings()
    skew: SkewSettings = SkewSettings()
    glitches: GlitchSettings = GlitchSettings()
    sliding: SlidingSettings = SlidingSettings()
    nearest_windows: NearestWindowSettings = NearestWindowSettings()
    points: PointSettings = PointSettings()
    relations: RelationSettings = RelationSettings()
    fusion: FusionSettings = FusionSettings()
    channel_weights: ChannelWeightSettings = ChannelWeightSettings()
    line: LineSettings = LineSettings()
    live_windows: LiveWindowSettings = LiveWindowSettings()
    live_fusion: LiveFusionSettings = LiveFusionSettings()
    live_prior: LivePriorSettings = LivePriorSettings()
    residuals: ResidualSettings = ResidualSettings()
    alarm_head: AlarmHeadSettings = AlarmHeadSettings()
    head_training: HeadTrainingSettings = HeadTrainingSettings()
    stream_training: StreamTrainingSettings = StreamTrainingSettings()

    def scores_like(self, other: Self) -> bool:
        """Whether, with the same weights, one calibration serves both."""
        return all(getattr(self, name) == getattr(other, name) for name in (*self.scoring, *groups_of(type(self))))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.top_k > len(self.pool):
            raise ValueError(f"top_k is {self.top_k}, but the pool has only {len(self.pool)} bottlenecks")
        if self.window % self.patch or self.window < 4 * self.patch:
            raise ValueError(f"window must be a multiple of patch ({self.patch}), and hold at least four")
        if 1 not in self.resolutions:
            raise ValueError("resolutions must include 1")
        if any(width < 8 or width.bit_count() > 1 for width in self.memory_widths):
            raise ValueError("memory widths must be powers of two, from 8")
        return self
