"""Local times as instants, across clock changes."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.data.options import zone_named
from offbeat.data.times import epoch_seconds

DAY = 86_400
SUMMER_TIME_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "America/New_York", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "Australia/Sydney", "Pacific/Auckland", "Asia/Jerusalem"),
    "Africa/Cairo",
)
"""One zone for each widely used rule of daylight saving time."""


def localize(
    times: pd.DatetimeIndex, timezone: str, latest: float | None = None, series: Iterable[Ints] | None = None
) -> pd.DatetimeIndex:
    """The same rows in an IANA zone. Times with an offset are converted, and those without are local times there.

    Row order settles which side of an autumn clock change a time is on. A time that the clock skips in spring becomes
    the first instant after the change, so rows keep their order. `series` gives each series' rows, if there are many.

    A stream passes `latest`, the epoch seconds of its newest row so far (-inf before the first). A repeated time that
    would not come after it is then the second occurrence. Without `latest`, rows may also run newest first.
    """
    zone = zone_named(timezone)
    if times.tz is not None:
        return times.tz_convert(zone)
    one, other = (
        times.tz_localize(zone, ambiguous=np.full(len(times), summer), nonexistent="shift_forward")
        for summer in (True, False)
    )
    if not (repeated := one.asi8 != other.asi8).any():
        return one
    first, second = one.where(one <= other, other), one.where(one > other, other)
    seconds, is_second = epoch_seconds(first), np.zeros(len(times), bool)
    for rows in [np.arange(len(times))] if series is None else series:
        if not repeated[rows].any():
            continue
        if latest is None and np.sign(np.diff(seconds[rows])).sum() < 0:
            rows = rows[::-1]
        unsure = rows[repeated[rows]]
        changes = np.round((seconds[unsure] - seconds[unsure[0]]) / (30 * DAY))
        for change in np.unique(changes):
            hour = unsure[changes == change]
            opens_series = latest is None and hour[0] == rows[0] and hour[-1] != rows[-1]
            is_second[hour] = _second_occurrences(seconds[hour], latest, opens_series)
    return first.where(~is_second, second)


def utc_offsets(times: pd.DatetimeIndex) -> Floats:
    """In seconds: what each local time is ahead of UTC. Times without a zone count as UTC."""
    return np.zeros(len(times)) if times.tz is None else epoch_seconds(times.tz_localize(None)) - epoch_seconds(times)


def _second_occurrences(seconds: Floats, latest: float | None, opens_series: bool) -> Flags:
    """`seconds` are one series' rows in one repeated hour, each taken as the first occurrence."""
    count, steps = len(seconds), np.diff(seconds)
    if latest is not None and seconds[0] <= latest:
        return np.ones(count, bool)
    if 0 < np.count_nonzero(steps < 0) <= max(1, count / 10):
        return np.arange(count) > steps.argmin()
    _, which, copies = np.unique(seconds, return_inverse=True, return_counts=True)
    if 2 * np.count_nonzero(copies > 1) <= len(copies):
        return np.full(count, opens_series)
    # Hourly rows, or rows sorted by something other than their instant: the later copies of each time are the second.
    rank = np.argsort(np.argsort(which, kind="stable")) - (np.cumsum(copies) - copies)[which]
    return 2 * rank >= copies[which]


def is_clock_change(seconds: Floats, forward: bool) -> Flags:
    """Whether each local time lies in an hour that clocks skip (`forward`) or repeat in some widely used zone."""
    hours = (seconds // 3600).astype(np.int64)
    return np.array(
        [hour in _changed_hours(year, forward) for hour, year in zip(hours.tolist(), _years(hours), strict=True)], bool
    )


@lru_cache(maxsize=4096)
def has_clock_change(first_hour: int, last_hour: int) -> bool:
    """Whether `is_clock_change` holds for any of these hours since the epoch."""
    first, last = _years(np.array([first_hour, last_hour]))
    changes = (_changed_hours(year, forward) for year in range(first, last + 1) for forward in (True, False))
    return any(first_hour <= hour <= last_hour for hours in changes for hour in hours)


def _years(hours: Ints) -> list[int]:
    return (hours.astype("M8[h]").astype("M8[Y]").astype(np.int64) + 1970).tolist()


@lru_cache(maxsize=512)
def _changed_hours(year: int, forward: bool) -> frozenset[int]:
    if not 1970 <= year < 2100:
        return frozenset()
    hours = pd.date_range(str(year), str(year + 1), freq="h", unit="s")
    changed = np.zeros(len(hours), bool)
    for zone in SUMMER_TIME_ZONES:
        if forward:
            changed |= hours.tz_localize(zone, ambiguous=np.ones(len(hours), bool), nonexistent="NaT").isna()
        else:
            changed |= hours.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    return frozenset((hours.asi8[changed] // 3600).tolist())
