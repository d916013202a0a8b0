"""A stream's timestamps as epoch seconds."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice
from typing import cast

import numpy as np

from offbeat.data.arrays import Floats
from offbeat.errors import InputError

EARLIEST_SECONDS, LATEST_SECONDS = -1e10, 1e11
ZONE_HINT = "If these are local times across a clock change, give them offsets, or create the stream with `timezone`."


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def utc_offsets(times: Sequence[float], zone: tzinfo) -> Floats | None:
    """As `data.zones.utc_offsets`, without pandas, which is slow for the one point that most requests have."""
    if zone is UTC:
        return None
    offsets = (cast(timedelta, datetime.fromtimestamp(time, zone).utcoffset()) for time in times)
    return np.array([offset.total_seconds() for offset in offsets])


def readings(stamps: Sequence[float | str], zone: tzinfo) -> list[list[float]]:
    """The rising times that `stamps` can mean: two if they start in an hour that the clocks repeat, or else one."""
    if len(stamps) == 1 and zone is UTC:  # most requests
        return [[to_seconds(stamps[0], zone)]]
    found = [_read(stamps, zone, -float("inf"))]
    if zone is not UTC and to_seconds(stamps[0], zone, found[0][0]) != found[0][0]:
        found.append(_read(stamps, zone, found[0][0]))
    if rising := [times for times in found if not any(map(float.__ge__, times, islice(times, 1, None)))]:
        return rising
    raise InputError(f"Bad points: timestamps must rise, with none twice.{hint(stamps[0], zone)}")


def hint(stamp: float | str, zone: tzinfo) -> str:
    """For a refusal that a clock change may have caused."""
    return f" {ZONE_HINT}" if zone is UTC and isinstance(stamp, str) and not _parse(stamp).tzinfo else ""


def to_seconds(stamp: float | str, zone: tzinfo, after: float = -float("inf")) -> float:
    """A local time that occurs twice means the first, unless that is not later than `after`."""
    if isinstance(stamp, str):
        moment = _parse(stamp)
        seconds = moment.timestamp() if moment.tzinfo else _local_seconds(moment, zone, after)
    else:
        seconds = stamp
    if not EARLIEST_SECONDS < seconds < LATEST_SECONDS:
        raise InputError(
            f"Bad points: the timestamp {stamp!r} is out of range for epoch seconds; "
            "if it is in milliseconds, divide by 1000."
        )
    return seconds


def _read(stamps: Sequence[float | str], zone: tzinfo, after: float) -> list[float]:
    if str not in set(map(type, stamps)):
        times = cast(list[float], stamps)
        to_seconds(min(times), zone), to_seconds(max(times), zone)
        return times
    return [after := to_seconds(stamp, zone, after) for stamp in stamps]


def _parse(stamp: str) -> datetime:
    try:
        return datetime.fromisoformat(stamp)
    except ValueError:
        raise InputError(f"Bad points: cannot read the timestamp {stamp!r}. Give ISO 8601 or epoch seconds.") from None


def _local_seconds(moment: datetime, zone: tzinfo, after: float) -> float:
    first = moment.replace(tzinfo=zone).timestamp()
    if zone is UTC:
        return first
    second = moment.replace(tzinfo=zone, fold=1).timestamp()
    if second < first:
        raise InputError(f"Bad points: the clocks of {zone} skip {moment.isoformat()}. Check the stream's timezone.")
    return first if first > after else second
