"""What reading produces: the input's rows, and the series found in them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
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
    input_times: pd.DatetimeIndex | None = None
    """The time of every row of the input, shared by all its series."""
    step: pd.Timedelta | None = None
    name: str | None = None
    """Tells the series of a long file apart; None in a wide one."""
    named: bool = True
    """Whether the input named its channels; if not, they match a model's by position."""
    counters: tuple[str, ...] = ()
    gauges: tuple[str, ...] = ()
    """The channels that the user said are not counters."""
    seconds: Floats | None = None
    """Float64 epoch seconds for each row of `values`, never falling; None without timestamps.

    A row dated years from the rest lies between its neighbours, and rows for absent samples are spread over their gap.
    Local times of an unknown zone count as UTC, and run on evenly across a clock change.
    """
    utc_offsets: Floats | None = None
    """What the local time is ahead of `seconds`, for each row; None if it never is."""
    labels: Flags | None = None
    """One for each row of `values`. An absent sample is normal."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """What it belongs to: its cells in the columns that name or group series, and its Prometheus or InfluxDB labels."""

    def head(self, count: int | None) -> "Series":
        return self.take(slice(count))

    def take(self, rows: slice | Ints) -> "Series":
        parts = {name: getattr(self, name) for name in ("values", "rows", "seconds", "utc_offsets", "labels")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def clock_readings(self, span: slice) -> tuple[Floats, Floats]:
        """These rows' seconds, which are NaN without timestamps, and UTC offsets, which are NaN for absent samples."""
        count = len(self.rows[span])
        seconds = np.full(count, np.nan) if self.seconds is None else self.seconds[span]
        return seconds, np.where(
            self.rows[span] < 0, np.nan, 0.0 if self.utc_offsets is None else self.utc_offsets[span]
        )

    @cached_property
    def times(self) -> pd.DatetimeIndex | None:
        """One for each row of `values`; an absent sample borrows the one before. Most series are never asked."""
        if self.input_times is None:
            return None
        latest_present = np.maximum.accumulate(np.arange(len(self.rows)) * (self.rows >= 0))
        return self.input_times.take(self.rows[latest_present])


@dataclass(frozen=True)
class Table:
    """A whole input. Each of its rows belongs to exactly one series."""

    series: list[Series]
    keys: pd.DataFrame
    """The time and series-name columns as the input spelled them, on its index and in its order."""
    time: pd.Series | None = None
    """The time column, parsed."""
    labels: Flags | None = None
    """One for each input row."""
    notes: list[Note] = field(default_factory=list)
    group_by: Sequence[str] | None = None
    """As in `ReadOptions`."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """The columns that are not scored and hold one text throughout, such as the name of the only machine."""


def name_some(names: Iterable[object], most: int = 5) -> str:
    """A list for a message, cut short."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
