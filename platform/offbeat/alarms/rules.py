"""Which events a user wants to hear of."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from offbeat.alarms.budget import Budget
from offbeat.alarms.events import Event
from offbeat.errors import InputError


@dataclass(frozen=True)
class Rules:
    budget: Budget = field(default_factory=Budget)
    direction: str = "both"
    min_deviation: float = 0
    """In the first-named channel's units."""
    min_duration: int | pd.Timedelta = 0

    @classmethod
    def parse(
        cls,
        budget: str | float | None = None,
        direction: str = "both",
        min_deviation: float = 0,
        min_duration: str | int | pd.Timedelta = 0,
    ) -> Self:
        """`min_duration` is a number of rows, or a span such as `15min`."""
        if direction not in ("both", "up", "down"):
            raise InputError(f"The direction must be up, down or both, not {direction!r}.")
        if not min_deviation >= 0:
            raise InputError(f"The minimum deviation must be 0 or more, not {min_deviation}.")
        try:
            duration = int(text) if (text := str(min_duration)).isdigit() else pd.Timedelta(min_duration)
        except ValueError:
            raise InputError(
                f"Cannot read the duration {min_duration!r}. Give rows, or a span such as 15min."
            ) from None
        return cls(Budget.parse(budget), direction, min_deviation, duration)

    def min_rows(self, step: pd.Timedelta | None) -> float:
        if isinstance(self.min_duration, int):
            return self.min_duration
        if step is None:
            raise InputError("A duration in time needs timestamps. Give it in rows, or name them with --time.")
        return self.min_duration / step

    def admits(self, event: Event, step: pd.Timedelta | None) -> bool:
        return (
            self.direction in ("both", event.direction)
            and abs(event.seen - event.expected) >= self.min_deviation
            and event.stop - event.start >= self.min_rows(step)
        )
