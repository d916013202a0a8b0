"""The timestamps of a library stream's rows."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from offbeat.alarms.events import Moment
from offbeat.data.arrays import Floats
from offbeat.data.frames import times_of
from offbeat.data.times import epoch_seconds, parse_times
from offbeat.data.zones import localize, utc_offsets
from offbeat.errors import InputError

Readings: TypeAlias = tuple[Floats, Floats | None]
"""Epoch seconds and UTC offsets."""

PLAIN_EPOCHS = (1e9, 1.9e9)
"""Seconds that cannot be taken for a date such as 2026030114."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?$")


class Timekeeper:
    def __init__(self, timezone: str | None) -> None:
        self._timezone, self._latest = timezone, -np.inf
        self._zone: tzinfo | None = None

    def read(self, rows: Any, timestamps: Any, count: int) -> Readings | None:
        """Of `timestamps`, which must not go back; or else of a DataFrame, whose own may, as when it is sent again."""
        if timestamps is None:
            return None if (times := times_of(rows)) is None else self._readings(times, is_strict=False)
        return (count == 1 and self._read_one(timestamps)) or self._readings(self._parse(timestamps, count), True)

    def moment(self, moment: Moment) -> pd.Timestamp | int:
        if self._latest == -np.inf:
            return moment.row
        return pd.Timestamp(moment.seconds, unit="s", tz=self._zone).round("us")

    def _read_one(self, stamp: Any) -> Readings | None:
        """Without pandas, which takes longer over one timestamp than scoring does. None unless it is plain."""
        if isinstance(stamp, list | tuple | np.ndarray | pd.Index | pd.Series) and getattr(stamp, "ndim", 1) == 1:
            stamp = next(iter(stamp)) if len(stamp) == 1 else None
        if isinstance(stamp, np.datetime64):
            stamp = pd.Timestamp(stamp)
        if isinstance(stamp, str) and _ISO.match(stamp):
            with suppress(ValueError):
                stamp = datetime.fromisoformat(stamp)
        elif isinstance(stamp, int | float | np.int64) and PLAIN_EPOCHS[0] < stamp < PLAIN_EPOCHS[1]:
            stamp = datetime.fromtimestamp(float(stamp), UTC).replace(tzinfo=None)
        if self._timezone or not isinstance(stamp, datetime) or stamp is pd.NaT:
            return None
        seconds, offset = (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp(), stamp.utcoffset()
        if seconds < self._latest:
            return None
        self._latest, self._zone = seconds, stamp.tzinfo
        return np.array([seconds]), None if offset is None else np.array([offset.total_seconds()])

    def _parse(self, timestamps: Any, count: int) -> pd.Index:
        column = pd.Series(timestamps if np.ndim(timestamps) else [timestamps], name="timestamps")
        times = parse_times(column, utc_epochs=self._timezone is not None)
        if len(times) != count or times.isna().any():
            raise InputError(f"Give one readable timestamp for each of the {count} rows; {times.count()} were.")
        return pd.Index(times)

    def _readings(self, times: pd.Index, is_strict: bool) -> Readings:
        is_dated, zone = isinstance(times, pd.DatetimeIndex), self._timezone
        if is_dated and zone:
            times = localize(times, zone, self._latest)
        seconds = epoch_seconds(times) if is_dated else times.to_numpy(float)
        if is_strict and (late := np.diff(seconds, prepend=self._latest) < 0).any():
            hint = " If these are local times and the clock went back, give `timezone`." * (
                is_dated and times.tz is None
            )
            raise InputError(
                f"The timestamp {times[late][0]} is earlier than the one before. Send rows in order.{hint}"
            )
        self._latest, self._zone = seconds[-1], times.tz if is_dated else None
        return seconds, utc_offsets(times) if self._zone else None
