"""Leaps in a stream's time. Points must rise, so one wrong timestamp would make all the right ones after it late.

A pause and a mistyped date look the same when they arrive, and the server's clock says nothing about a replay of old
data. So only an absurd leap is refused. The others are stored, and withdrawn if later points contradict them.
"""

import bisect
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from offbeat.durable.errors import ConflictError
from offbeat.durable.timestamps import iso

DAY = 86_400
YEAR = 365 * DAY
LONGEST_LEAP = 5 * YEAR
LEAP_STEPS = 10
CLOCK_TOLERANCE = 300
STRAY_POINTS = 16
STRAY_SECONDS = 7 * DAY
"""Longer than a weekend or a holiday, after which a delayed point is only late."""


def refuse_leaps(latest: float | None, points: int, times: Sequence[float], now: float) -> None:
    """`times` are to follow a stream's `points` points, of which the last is at `latest`."""
    if times[-1] - (times[0] if latest is None else latest) <= LONGEST_LEAP:
        return
    for index, (before, after) in enumerate(pairwise([times[0] if latest is None else latest, *times])):
        # The time before may be the wrong one: a clock that started at 1970, or a mistyped first point.
        believable = after <= now + CLOCK_TOLERANCE and (after > now - YEAR or (points, index) == (1, 0))
        if after - before > LONGEST_LEAP and not believable:
            raise ConflictError(
                f"{iso(after)} is years after the point before it, at {iso(before)}. Nothing was stored. "
                "Correct the timestamp, or if the stored one is wrong, remove it with PATCH and `rewind_to`."
            )


def since_last_leap(latest: float | None, step: float, times: Sequence[float]) -> tuple[int | None, float]:
    """How many of `times` follow the last gap of many steps, if there is one; and the last step."""
    since = None
    for index, time in enumerate(times):
        gap = 0 if latest is None else time - latest
        if gap > CLOCK_TOLERANCE and gap > LEAP_STEPS * step:
            since = len(times) - index
        latest, step = time, gap
    return since, step


def are_stray(stored: Sequence[float], points: int, late: Sequence[float], now: float) -> bool:
    """Whether the stored points after `late` must have wrong times.

    `stored` holds the latest times of a stream that has `points` points. `late` are times that it does not have.
    """
    at = bisect.bisect(stored, late[0])
    if at == len(stored):
        return False
    count, gap = len(stored) - at, stored[at] - late[-1]
    steps = [after - before for before, after in pairwise([*stored[max(at - 32, 0) : at], *late[:32]])]
    if gap <= LEAP_STEPS * (median(steps) if steps else 0):
        return False
    if late[-1] <= now + CLOCK_TOLERANCE < stored[at] and (at or late[-1] > now - DAY):
        return True
    outnumbered = count <= min(STRAY_POINTS, (points - count if at else 0) + len(late))
    is_live = abs(stored[-1] - now) < DAY / 24
    return gap > STRAY_SECONDS and outnumbered and not is_live and (at > 0 or count == points)
