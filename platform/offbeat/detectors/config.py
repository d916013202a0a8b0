"""The settings that every detector has."""

from typing import Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from offbeat.errors import InputError

Precision: TypeAlias = Literal["auto", "float32", "bfloat16"]


class DetectorConfig(BaseModel):
    """One flat, typed config per detector: it validates `--set`, and is what `config.json` stores."""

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

    @classmethod
    def from_preset(cls, preset: str = "default", **settings: Any) -> Self:
        if preset not in cls.presets:
            raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(cls.presets)}.")
        if unknown := sorted(settings.keys() - cls.model_fields.keys()):
            raise InputError(f"There is no setting {unknown[0]!r}. Choose from {', '.join(cls.model_fields)}.")
        try:
            return cls(**cls.presets[preset] | settings)
        except ValidationError as error:
            raise InputError(f"Bad settings: {describe(error)}.") from None


def describe(error: ValidationError) -> str:
    """A validation error on one line."""
    return "; ".join(
        ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")]) for fault in error.errors()[:3]
    )
