"""How well live alarms would have paged: promptly for each incident, and seldom otherwise."""

from typing import NamedTuple

import numpy as np

from offbeat.data.arrays import Flags, Floats, runs
from offbeat.metrics.flags import ALARM_GAP, any_within, harmonic_mean

WEEK = 7 * 86_400
EARLY_ROWS, LATE_ROWS = 5, 15


class PagingCounts(NamedTuple):
    """Those of several series add up."""

    incidents: float
    caught: float
    pages: float
    true_pages: float
    flagged_normal_rows: float
    normal_rows: float
    weeks: float

    def measures(self) -> dict[str, float]:
        """Precision is scaled by the share of normal rows left unflagged, so one endless page earns 0."""
        recall = self.caught / max(self.incidents, 1)
        precision = self.true_pages / max(self.pages, 1) * (1 - self.flagged_normal_rows / max(self.normal_rows, 1))
        return {
            "paging F1": harmonic_mean(precision, recall),
            "recall": recall,
            "precision": precision,
            "false pages/week": (self.pages - self.true_pages) / self.weeks if self.weeks else np.nan,
        }


def paging_counts(seconds: Floats, labels: Flags, flags: Flags, first: int | None = None) -> PagingCounts:
    """Rows before `first` are for learning: by default a series' first fifth, at most a week.

    Runs up to 32 rows apart are one incident, or one page.
    An incident is caught by a flag from 5 rows before its start to 15 after, or 5 past its end if that is sooner.
    A page is true if an incident lies within it, up to 32 rows before it or 5 after.
    """
    first = learning_rows(seconds) if first is None else first
    starts, stops = runs(labels, ALARM_GAP)
    starts, stops = starts[starts >= first], stops[starts >= first]
    caught = any_within(flags, starts - EARLY_ROWS, np.minimum(starts + LATE_ROWS + 1, stops + EARLY_ROWS))
    raised, cleared = runs(flags, ALARM_GAP)
    raised, cleared = raised[cleared > first], cleared[cleared > first]
    true = any_within(labels, raised - ALARM_GAP, cleared + EARLY_ROWS)
    normal, weeks = ~labels[first:], (seconds[-1] - seconds[first]) / WEEK
    return PagingCounts(
        len(starts),
        int(caught.sum()),
        len(raised),
        int(true.sum()),
        int(flags[first:][normal].sum()),
        int(normal.sum()),
        weeks,
    )


def learning_rows(seconds: Floats) -> int:
    return min(len(seconds) // 5, int(seconds.searchsorted(seconds[0] + WEEK)))
