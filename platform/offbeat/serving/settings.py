"""How a server is set up, and its limits."""

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW
from offbeat.serving import defaults

MAX_BODY_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_DETECT_CELLS = 10_000_000
MAX_STREAM_CHANNELS = 100
MAX_STREAM_VALUES = 250_000
"""In one request, over all its streams."""
MAX_BULK_STREAMS = 20_000
MAX_ID_LENGTH = 256


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    models: list[str] = Field([], description="Model folders, each as DIR or NAME=DIR. The first is the default.")
    state: str = defaults.STATE
    api_key: SecretStr | None = None
    events_per_row: float = Field(DEFAULT_EVENTS_PER_ROW, gt=0, description="The budget of new streams.")
    max_streams: int = Field(defaults.MAX_STREAMS, ge=1)
    idle_seconds: float = Field(
        defaults.IDLE_SECONDS, gt=0, description="When an unused stream leaves a replica's memory."
    )
    cache_bytes: int = Field(default=2**30, ge=0, description="The most stream state that one replica keeps in memory.")
    max_replicas: int = Field(defaults.MAX_REPLICAS, ge=1)
    downscale_seconds: float = Field(defaults.DOWNSCALE_SECONDS, gt=0)
