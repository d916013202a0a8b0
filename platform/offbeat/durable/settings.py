"""How durable streams are set up, and their limits."""

from functools import lru_cache
from typing import Annotated

import pandas as pd
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from offbeat.alarms.budget import Budget
from offbeat.durable import defaults
from offbeat.errors import InputError

MAX_STREAM_CHANNELS = 100
MAX_ID_LENGTH = 256
MAX_LABELS = 32
LEAST_EVENTS_PER_ROW = 1e-15


@lru_cache(typed=True)
def check_budget(budget: str | float) -> str | float:
    try:
        rate = Budget.parse(budget).per_row(pd.Timedelta(1, "h"))
    except OverflowError:
        rate = 0
    if not LEAST_EVENTS_PER_ROW <= rate <= 1 / LEAST_EVENTS_PER_ROW:
        raise InputError(f"The budget {budget!r} is out of range. Give one such as 0.5 (per 10,000 rows) or 1/week.")
    return budget


class StreamSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    budget: Annotated[str | float, AfterValidator(check_budget)] | None = Field(
        default=None, description="Of new streams: false events per 10,000 rows, or such as 1/week."
    )
    max_streams: int = Field(default=defaults.MAX_STREAMS, ge=1)
    idle_seconds: float = Field(
        default=defaults.IDLE_SECONDS, gt=0, description="When an unused stream leaves a replica's memory."
    )
    cache_bytes: int = Field(
        default=defaults.CACHE_BYTES, ge=0, description="The most stream state that one replica keeps in memory."
    )
