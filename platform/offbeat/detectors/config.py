"""The settings that every detector has."""

from typing import Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from offbeat.alarms.drift import DriftSettings
from offbeat.alarms.spot import SpotSettings
from offbeat.alarms.tracker.settings import TrackerSettings
from offbeat.alarms.weighing import WeighingSettings
from offbeat.data.spans import parse_span
from offbeat.errors import InputError
from offbeat.evidence.baseline.settings import BaselineSettings
from offbeat.evidence.expectation.settings import ExpectationSettings
from offbeat.evidence.routine import RoutineSettings
from offbeat.evidence.scaling import ScalingSettings
from offbeat.settings import flatten, groups_of, nest
from offbeat.streams.threshold import ThresholdSettings

Precision: TypeAlias = Literal["auto", "float32", "bfloat16"]

PLAIN: dict[str, Any] = {"drift.enabled": False, "scaling.linear_ranges": 100}
"""For every `paper` preset. A rising line reorders the scores, and no paper compresses its input."""


class DetectorConfig(BaseModel):
    """One typed config per detector: it validates `--set`, and is what `config.json` stores.

    Tuned constants lie in groups, and have dotted names such as `spot.floor_quantile`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    presets: ClassVar[dict[str, dict[str, Any]]] = {"default": {}}
    """Named overrides of the defaults. Every detector has `default`, `paper` and a ten-step `debug`."""
    search_space: ClassVar[dict[str, Any]] = {}
    """What a sweep tries: a list of choices, or `{"low": ..., "high": ..., "log": ...}`, for each setting."""

    seed: int = Field(0, ge=0)
    steps: int = Field(1000, ge=1, description="Optimiser steps, unless training stops early.")
    rounds: int = Field(20, ge=1, description="How many times training validates and saves a checkpoint.")
    patience: int = Field(0, ge=0, description="Stop after this many rounds without gain; 0 never stops early.")
    batch_size: int = Field(64, ge=1, description="Windows per step, over all workers.")
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    precision: Precision = Field(
        "auto", description="For training and offline scoring; auto takes bfloat16 where the hardware is fast at it."
    )
    adopt_after: int | str | None = Field(
        None,
        description="When a steady new level becomes normal: rows, a span such as 12h, or never. "
        "By default after three days, and never after `fit`.",
    )

    scaling: ScalingSettings = ScalingSettings()
    spot: SpotSettings = SpotSettings()
    drift: DriftSettings = DriftSettings()
    stream_threshold: ThresholdSettings = ThresholdSettings()
    expectation: ExpectationSettings = ExpectationSettings()
    baseline: BaselineSettings = BaselineSettings()
    routine: RoutineSettings = RoutineSettings()
    weighing: WeighingSettings = WeighingSettings()
    tracker: TrackerSettings = TrackerSettings()

    @field_validator("adopt_after")
    @classmethod
    def _is_span(cls, span: int | str | None) -> int | str | None:
        if span not in (None, "never") and not parse_span(str(span)):
            raise ValueError("must be more than 0")
        return span

    @classmethod
    def from_preset(cls, preset: str = "default", **settings: Any) -> Self:
        if preset not in cls.presets:
            raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(cls.presets)}.")
        return cls._merged(groups_of(cls), cls.presets[preset], settings)

    def updated(self, **settings: Any) -> Self:
        """A validated copy. A group keeps the values that `settings` does not name."""
        return self._merged(dict(self), settings)

    def flat(self) -> dict[str, Any]:
        """Every setting by its dotted name, as JSON holds it."""
        return flatten(type(self), self.model_dump(mode="json"))

    @classmethod
    def _merged(cls, *layers: dict[str, Any]) -> Self:
        flat = {name: value for layer in layers for name, value in flatten(cls, layer).items()}
        try:
            return cls(**nest(flat))
        except ValidationError as error:
            raise InputError(f"Bad settings: {describe(error)}.") from None


def describe(error: ValidationError) -> str:
    """A validation error on one line."""
    return "; ".join(
        ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")]) for fault in error.errors()[:3]
    )
