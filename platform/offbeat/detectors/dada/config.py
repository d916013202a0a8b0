"""DADA's settings and presets."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from offbeat.detectors.config import DetectorConfig

HEAD_WIDTH = 32
"""Features per attention head."""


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
            "learning_rate": 1e-3,
        },
        "debug": {
            "window": 256,
            "width": 32,
            "layers": 1,
            "pool": (4, 8, 16),
            "steps": 10,
            "rounds": 2,
            "batch_size": 8,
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
    """The settings that change scores and leave the weights as they are."""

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
        (16, 32, 64, 128, 256, 512), description="Window widths of the memory; none leaves the network's own score."
    )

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
