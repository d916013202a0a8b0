"""What reading produces: the input's rows, and the series found in them."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from offbeat.data.arrays import Floats, Ints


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
    """The input row that each row of `values` came from."""
    times: pd.DatetimeIndex | None = None
    step: pd.Timedelta | None = None
    name: str | None = None
    """Tells the series of a long file apart; None in a wide one."""


@dataclass(frozen=True)
class Table:
    """A whole input. Each of its rows belongs to exactly one series."""

    series: list[Series]
    keys: pd.DataFrame
    """The time and series-name columns, if any, on the input's index and in its order."""
    notes: list[Note] = field(default_factory=list)
