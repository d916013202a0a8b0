"""The reader's options, and its limits on size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo

from offbeat.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_VALUES = 250_000_000
MAX_CHANNELS = 2_000


@dataclass(frozen=True)
class ReadOptions:
    """Everything left as None is inferred."""

    time: str | None = None
    series: Sequence[str] | None = None
    channels: Sequence[str] | None = None
    counters: Sequence[str] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    timezone: str | None = None
    """An IANA name. Times without an offset are local times there, and all others are converted to it."""
    gauges: Sequence[str] | None = None
    """Channels that are never taken for counters."""
    fitted_channels: Sequence[str] = ()
    """A model's channels. They are read as channels even if they look like ids or parts of a date."""
    fitted_series: Sequence[str] = field(default=(), repr=False)
    """A fleet model's series columns. Unless `series` is given, they name the series of an input that has them all."""
    fitted_counters: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False, compare=False)
    """For each series that a fleet model knows, its counters. Unless `counters` is given, they are used."""
    fill_gaps: bool = True
    """Insert a row of NaN for each absent sample."""
    max_bytes: int = MAX_BYTES
    max_values: int = MAX_VALUES
    group_by: Sequence[str] | None = None
    """Columns or labels. Events that share them and overlap in time are one incident. None keeps series apart."""

    def __post_init__(self) -> None:
        for name in ("series", "channels", "counters", "gauges", "group_by"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        for value, choices in ((self.dates, ("day-first", "month-first")), (self.decimal, ("point", "comma"))):
            if value not in (None, *choices):
                raise InputError(f"Choose {' or '.join(choices)}, not {value!r}.")
        if self.timezone is not None:
            zone_named(self.timezone)
        if both := set(self.gauges or ()) & set(self.counters or ()):
            raise InputError(
                f"{min(both)!r} cannot be both a gauge and a counter. "
                "Name it with --gauge or --counter, and as it was when the model was fitted."
            )

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(f"The input holds {size:,} bytes, and the limit is {self.max_bytes:,}. Split it.")

    def check_shape(self, rows: int, columns: int) -> None:
        if columns > MAX_CHANNELS:
            raise TooLargeError(
                f"The input has {columns:,} columns, and the limit is {MAX_CHANNELS:,}. "
                "Give each row one moment in time, or save it in long form."
            )
        if rows * columns > self.max_values:
            raise TooLargeError(
                f"The input has {rows:,} rows by {columns:,} columns, and the limit is {self.max_values:,} cells. "
                "Split it, or save it as long Parquet for `offbeat score`."
            )


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise InputError(
            f"Unknown time zone {name!r}. Give an IANA name, such as Europe/Berlin, America/New_York or UTC."
        ) from None


class TooLargeError(InputError):
    """Input past a stated limit."""
