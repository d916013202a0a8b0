"""Steps that a gap in the raw samples has distorted.

`rate(x[5m])` does not stop when Prometheus stops scraping. It sinks toward zero over five minutes, and climbs back
after the restart, which looks like an outage of everything. So after downtime, the samples in the range are counted.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.data.arrays import Flags, Floats
from offbeat.errors import InputError
from offbeat.monitor.durations import parse_duration
from offbeat.monitor.matrix import Matrix
from offbeat.monitor.prometheus import Query, Source

LEAST_SHARE = 0.9
RESTART_SECONDS = 60
"""How long a server may answer queries before it has scraped each target."""

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_MATCHERS = rf"""\{{(?:{_STRING}|[^{{}}"'`])*\}}"""
_RANGE_SELECTOR = re.compile(
    rf"{_STRING}|#.*|(?P<whole>(?:\b[a-zA-Z_][\w:]*\s*(?:{_MATCHERS})?|{_MATCHERS})\s*\[(?P<range>(?:\d+[ywdhms])+)\])"
)


@dataclass(frozen=True)
class ScrapeGaps:
    counting: str
    """A query for the most samples that any series has in the range."""
    usual: float
    until: int
    """The last step that the downtime can have distorted."""

    @classmethod
    def after_downtime(cls, source: Source, query: str, before: range, now: int) -> Self | None:
        """`before` are steps from before the downtime. None if the query has no range selector to count."""
        if not (found := first_range_selector(query)):
            return None
        counting, seconds = f"max(count_over_time({found[0]}))", found[1]
        try:
            usual = _counts(source, counting, before).min()
        except InputError:  # as when the series differ only in their names
            return None
        return cls(counting, float(usual), now + seconds + RESTART_SECONDS) if usual else None

    def distorted(self, source: Source, steps: range) -> Flags:
        return _counts(source, self.counting, steps) < LEAST_SHARE * self.usual


def first_range_selector(query: str) -> tuple[str, int] | None:
    """Its text, and its range in seconds. Strings and comments are passed over."""
    match = next((one for one in _RANGE_SELECTOR.finditer(query) if one["whole"]), None)
    return (match["whole"], parse_duration(match["range"])) if match else None


def _counts(source: Source, counting: str, steps: range) -> Floats:
    return np.nansum(Matrix.join(list(source.pages(Query(counting), steps))).values, 0)
