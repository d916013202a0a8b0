"""What reading produces: the input's rows, and the series found in them."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from offbeat.data.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Note:
    """One thing that was inferred or repaired."""

    topic: str
    message: str
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Series:
    """One series in time order, ready to score."""

    values: Floats
    """Float64 (rows, channels); NaN is missing. Counters are already rates."""
    channels: tuple[str, ...]
    rows: Ints
    """The input row that each row of `values` came from, or -1 where it stands in for an absent sample."""
    times: pd.DatetimeIndex | None = None
    step: pd.Timedelta | None = None
    name: str | None = None
    """Tells the series of a long file apart; None in a wide one."""
    named: bool = True
    """Whether the input named its channels; if not, they match a model's by position."""
    counters: tuple[str, ...] = ()

    def head(self, count: int | None) -> "Series":
        times = None if self.times is None else self.times[:count]
        return replace(self, values=self.values[:count], rows=self.rows[:count], times=times)

    @property
    def frame(self) -> pd.DataFrame | Floats:
        """The values as a detector takes them."""
        return pd.DataFrame(self.values, columns=self.channels, copy=False) if self.named else self.values


@dataclass(frozen=True)
class Table:
    """A whole input. Each of its rows belongs to exactly one series."""

    series: list[Series]
    keys: pd.DataFrame
    """The time and series-name columns as the input spelled them, on its index and in its order."""
    time: pd.Series | None = None
    """The time column, parsed."""
    labels: Flags | None = None
    """For evaluation alone."""
    notes: list[Note] = field(default_factory=list)


def name_some(names: Any, most: int = 5) -> str:
    """A list for a message, cut short."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
