"""Which of a series' rows are new, given those that were scored before."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from offbeat.data.arrays import Floats, Ints
from offbeat.data.timeline import usual_step

REMEMBERED_ROWS = 4096
LEAP_SECONDS = 7 * 86_400
LEAP_STEPS = 50
CONFIRMING_ROWS = 16
"""Until this many rows follow a leap in time, their date may be mistyped, and would make every later row late."""

LATE, CHANGED, UNCHECKED = "late", "changed", "unchecked"


class TimedRows(NamedTuple):
    seconds: Floats
    utc_offsets: Floats
    values: Floats
    """(rows, channels)"""

    @classmethod
    def unpack(cls, packed: Floats) -> Self:
        return cls(packed[:, 0], packed[:, 1], packed[:, 2:])

    def pack(self) -> Floats:
        """One array, with a row for each row."""
        return np.column_stack(self)

    def take(self, rows: slice | Ints) -> Self:
        return type(self)(*(part[rows] for part in self))

    def checksums(self) -> Ints:
        """Of each row's time and values. Text that is written again may differ in its last digits, so they are cut."""
        with np.errstate(over="ignore"):
            cells = np.column_stack([self.seconds, np.nan_to_num(self.values.astype(np.float32), nan=np.pi)])
        hashes = pd.util.hash_array(cells.ravel()).reshape(cells.shape)
        return (hashes * (2 * np.arange(cells.shape[1], dtype=np.uint64) + 1)).sum(1)


@dataclass(frozen=True)
class Memory:
    """What is kept of a series' rows between runs."""

    seconds: Floats
    checksums: Ints
    """With `seconds`, of the latest rows that were scored."""
    waiting: Floats
    """Packed rows that lie after a leap in time."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0), np.empty(0, np.uint64), np.empty((0, 0)))

    def admit(self, rows: TimedRows) -> tuple[TimedRows, Self, Counter[str]]:
        """The rows to score, in time order; the memory after them; and how many were turned away, by cause.

        A row that repeats another, whether that was scored or comes with it, is not counted.
        """
        if len(self.waiting) and self.waiting.shape[1] == rows.values.shape[1] + 2:  # a new baseline may differ
            rows = TimedRows.unpack(np.concatenate([self.waiting, rows.pack()]))
        rows = rows.take(np.argsort(rows.seconds, kind="stable"))
        if not np.diff(rows.seconds).all():
            rows = rows.take(np.flatnonzero(~pd.Index(rows.checksums()).duplicated()))
        first = int(rows.seconds.searchsorted(self.seconds[-1], "right")) if len(self.seconds) else 0
        stop = len(rows.seconds) - self._count_unconfirmed(rows.seconds[first:])
        new = rows.take(slice(first, stop))
        latest = new.take(slice(-REMEMBERED_ROWS, None))
        after = type(self)(
            np.append(self.seconds, latest.seconds)[-REMEMBERED_ROWS:],
            np.append(self.checksums, latest.checksums())[-REMEMBERED_ROWS:],
            rows.take(slice(stop, None)).pack(),
        )
        return new, after, self._causes(rows.take(slice(first))) if first else Counter()

    def _count_unconfirmed(self, seconds: Floats) -> int:
        times = np.append(self.seconds, seconds)[-8 * CONFIRMING_ROWS :]
        is_leap = np.diff(times) > max(LEAP_SECONDS, LEAP_STEPS * (usual_step(times) or 0))
        following = len(is_leap) - np.flatnonzero(is_leap)
        return int(following[following < min(CONFIRMING_ROWS, len(seconds) + 1)].max(initial=0))

    def _causes(self, old: TimedRows) -> Counter[str]:
        is_forgotten = (old.seconds <= self.seconds[0]) & (len(self.seconds) == REMEMBERED_ROWS)
        recent = old.take(np.flatnonzero(~is_forgotten))
        has_time, is_same = np.isin(recent.seconds, self.seconds), np.isin(recent.checksums(), self.checksums)
        causes = {UNCHECKED: is_forgotten, LATE: ~has_time, CHANGED: has_time & ~is_same}
        return +Counter({cause: int(is_so.sum()) for cause, is_so in causes.items()})
