"""How a server is set up, and its limits."""

from typing import Any

from pydantic import Field, SecretStr, model_validator

from offbeat.durable.settings import StreamSettings
from offbeat.serving import defaults

MAX_BODY_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_DETECT_CELLS = 10_000_000
MAX_EXPECTED_CELLS = 2_000_000
"""With `expected`, the reply has three numbers for each cell."""
MAX_STREAM_VALUES = 250_000
"""In one request, over all its streams."""
MAX_BULK_STREAMS = 20_000


class Settings(StreamSettings):
    models: list[str] = Field([], description="Model folders, each as DIR or NAME=DIR. The first is the default.")
    state: str = defaults.STATE
    api_key: SecretStr | None = None
    group_by: list[str] | None = Field(default=None, description="Labels that the streams of one incident share.")
    max_replicas: int = Field(defaults.MAX_REPLICAS, ge=1)
    downscale_seconds: float = Field(defaults.DOWNSCALE_SECONDS, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _take_events_per_row(cls, fields: Any) -> Any:
        """Serve configs for 0.2.0 give the budget by this name."""
        if isinstance(fields, dict) and "events_per_row" in fields:
            if fields.get("budget") is not None:
                raise ValueError("give budget or events_per_row, not both")
            fields = dict(fields)
            fields["budget"] = f"{fields.pop('events_per_row')}/1"
        return fields
