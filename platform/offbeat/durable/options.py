"""What a client may choose for a stream. It is fixed when the stream is created."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import AfterValidator, BaseModel, Field

from offbeat.alarms.budget import Budget
from offbeat.alarms.rules import Rules
from offbeat.data.options import zone_named
from offbeat.data.series import name_some
from offbeat.data.spans import parse_span
from offbeat.durable.errors import ConflictError
from offbeat.durable.settings import MAX_ID_LENGTH, MAX_STREAM_CHANNELS, check_budget
from offbeat.errors import InputError


@lru_cache(typed=True)
def _duration(duration: str | int) -> str | int:
    parse_span(duration)
    return duration


def _zone(name: str) -> str:
    zone_named(name)
    return name


@lru_cache(1024)
def _rules(
    budget: str | float | None, direction: str, min_deviation: float, min_duration: str | int, events_per_row: float
) -> Rules:
    rules = Rules.parse(budget, direction, min_deviation, min_duration)
    return rules if budget else replace(rules, budget=Budget(events_per_row))


SHORT_LENGTH = 64
Short = Annotated[str, Field(max_length=SHORT_LENGTH)]
Zone = Annotated[Short, AfterValidator(_zone)]
Name = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
Channels = Annotated[list[Name], Field(max_length=MAX_STREAM_CHANNELS, fail_fast=True)]


class StreamOptions(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """None is an option that was not named, and so has its default."""

    budget: Annotated[Short | float, AfterValidator(check_budget)] | None = Field(
        None, description="False events per 10,000 rows, or such as 1/week. Default: the server's."
    )
    direction: Literal["up", "down", "both"] | None = Field(None, description="Default: both.")
    min_deviation: Annotated[float, Field(ge=0)] | None = Field(None, description="In the channel's units.")
    min_duration: Annotated[Short | int, AfterValidator(_duration)] | None = Field(
        None, description="Rows, or a span such as 15min."
    )
    timezone: Zone | None = Field(
        None, description="The IANA zone of the calendar, and of timestamps that have no offset. Default: UTC."
    )
    counters: Channels | None = Field(None, description="Channels that are running totals. Default: inferred.")
    gauges: Channels | None = Field(None, description="Channels that are never taken for counters.")

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone) if self.timezone else UTC

    def rules(self, events_per_row: float) -> Rules:
        """`events_per_row` is the budget if none was named."""
        return _rules(
            self.budget, self.direction or "both", self.min_deviation or 0, self.min_duration or 0, events_per_row
        )

    def with_defaults(self, events_per_row: float) -> Self:
        defaults = {"budget": f"{events_per_row * 10_000:.12g}", "direction": "both", "timezone": "UTC", "gauges": []}
        return self.model_copy(update=defaults | {"min_deviation": 0.0, "min_duration": 0} | self.named())

    def named(self) -> dict[str, Any]:
        return {name: value for name in OPTIONS if (value := self.__dict__[name]) is not None}

    def check_channels(self, channels: Sequence[str]) -> None:
        counters, gauges = set(self.counters or ()), set(self.gauges or ())
        if unknown := (counters | gauges) - set(channels):
            raise InputError(f"{min(unknown)!r} is not a channel. Choose from {name_some(channels, 20)}.")
        if both := counters & gauges:
            raise InputError(f"{min(both)!r} cannot be both a counter and a gauge. Name it once.")

    def require_same(self, named: dict[str, Any], events_per_row: float) -> None:
        """Options are compared by meaning, so `15min` is the same as `900s`."""
        for name, value in named.items():
            if value == getattr(self, name):
                continue
            own = getattr(self.with_defaults(events_per_row), name)
            if own is None or meaning(name, own) != meaning(name, value):
                raise ConflictError(
                    f"The stream was created with {name} {'inferred' if own is None else repr(own)}, not {value!r}. "
                    "Leave the option out, or delete the stream to change it."
                )


OPTIONS = tuple(StreamOptions.model_fields)
DEFAULT_OPTIONS = StreamOptions.model_construct()


def meaning(name: str, value: Any) -> Any:
    """What all the ways to write an option's value have in common."""
    if name == "budget":
        budget = Budget.parse(value)
        return isinstance(budget.per, int), f"{budget.per_row(pd.Timedelta(1, 'h')):.9g}"
    if name == "min_duration":
        return parse_span(value) or 0
    return set(value) if isinstance(value, list) else value
