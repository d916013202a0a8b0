"""A scored series as lanes, the data of a chart: one for each channel, and one for the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offbeat.alarms.events import Event
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.data.times import epoch_seconds
from offbeat.evidence.expectation.records import Outlook
from offbeat.pipeline.result import Scored
from offbeat.report.numbers import round_seen, to_scale
from offbeat.report.thinning import context, thin

STRAY_SECONDS = 365 * 86_400
MOST_DETAILED_EVENTS = 500
SCORE_DIGITS = 4


@dataclass(frozen=True)
class Lane:
    title: str
    x: Ints
    """Microseconds of local time since 1970, or row numbers."""
    columns: dict[str, Floats]
    """`seen`, `lone` for values with no neighbour, and perhaps `expected`, `lower` and `upper`. NaN is not drawn."""
    is_thinned: bool


@dataclass(frozen=True)
class Lanes:
    """Makes the lanes of one series."""

    scored: Scored

    @property
    def is_dated(self) -> bool:
        return self.scored.series.times is not None

    @cached_property
    def x(self) -> Ints:
        series = self.scored.series
        if series.times is None:
            return series.rows[np.maximum.accumulate(np.arange(len(series.rows)) * (series.rows >= 0))]
        return series.times.tz_localize(None).as_unit("us").asi8

    @cached_property
    def strongest(self) -> list[Event]:
        return sorted(self.scored.events, key=lambda event: -event.score)

    def ranked_channels(self) -> list[int]:
        """Those that lead an event, then the others that are blamed, then the rest."""
        leading = [event.channels[0] for event in self.strongest]
        blamed = [channel for event in self.strongest for channel in event.channels.tolist()]
        return list(dict.fromkeys([*map(int, leading), *blamed, *range(len(self.scored.series.channels))]))

    def edges(self, event: Event) -> list[int]:
        return self.x[[event.start.row, event.end.row]].tolist()

    def window(self, event: Event) -> list[int]:
        """The range that shows an event in its context."""
        span = context(event, len(self.x))
        around = self.x[span][self._is_placed[span]]
        return [int(around.min()), int(around.max())]

    def channel(self, channel: int, most: int, span: slice = slice(None)) -> Lane:
        """About `most` true rows of `span`."""
        series = self.scored.series
        values, title = np.ascontiguousarray(series.values[:, channel]), series.channels[channel]
        own = [event for event in self.strongest if event.channels[0] == channel]
        blamed = [event for event in self.strongest[:MOST_DETAILED_EVENTS] if channel in event.channels[1:]]
        rows, breaks, is_thinned = self._rows(values, own + blamed, most, span)
        title += " (rate)" * (title in series.counters)
        columns = {"seen": round_seen(values[rows], np.ptp(values[rows]) or np.nan if len(rows) else np.nan)}
        if (outlook := self.scored.outlook) is not None:
            records = outlook.records[channel, rows]
            shown = Outlook(records, np.broadcast_to(outlook.scales[channel], (len(values), 2))[rows])
            columns = band_columns(values[rows], shown.band(), np.abs(shown.unit) * 1e-3)
        return with_breaks(title, self.x[rows], columns, breaks, is_thinned)

    def score(self, most: int, span: slice = slice(None)) -> Lane:
        rows, breaks, is_thinned = self._rows(self.scored.scores, self.strongest, most, span)
        return score_lane(self.x[rows], self.scored.scores[rows], breaks, is_thinned)

    @cached_property
    def _is_placed(self) -> Flags:
        """Rows of the input, without those dated years from the rest, which would squeeze all others into a dot."""
        series = self.scored.series
        if series.times is None or series.seconds is None:
            return series.rows >= 0
        return (series.rows >= 0) & (np.abs(epoch_seconds(series.times) - series.seconds) < STRAY_SECONDS)

    def _rows(self, values: Floats, events: Sequence[Event], most: int, span: slice) -> tuple[Ints, Flags, bool]:
        seconds = self.scored.series.seconds
        present = (span.start or 0) + np.flatnonzero(self._is_placed[span] & np.isfinite(values[span]))
        clock = np.arange(len(values), dtype=float) if seconds is None else seconds
        rows, breaks = thin(values, present, clock, events, most)
        if self.is_dated:  # local time runs backwards when clocks change in autumn
            breaks[:-1] |= np.diff(self.x[rows]) < 0
        return rows, breaks, len(rows) < len(present)


def band_columns(values: Floats, band: Floats, least_width: Floats | float) -> dict[str, Floats]:
    """Rounded to the digits that matter beside the band's width."""
    width = np.maximum(band[2] - band[1], least_width)
    edges = dict(zip(("expected", "lower", "upper"), to_scale(band, width), strict=True))
    return {"seen": round_seen(values, width)} | edges


def score_lane(x: Ints, scores: Floats, breaks: Flags, is_thinned: bool) -> Lane:
    columns = {"seen": to_scale(scores, np.maximum(scores, 1), SCORE_DIGITS)}
    return with_breaks("score (above 1 is an alarm)", x, columns, breaks, is_thinned)


def with_breaks(title: str, x: Ints, columns: dict[str, Floats], breaks: Flags, is_thinned: bool) -> Lane:
    """Plotly fills across NaN, so the band is pinched shut at both ends of a gap, where the lines get a NaN."""
    ends = np.append(breaks[:-1], True)[: len(x)]
    columns = columns | {"lone": np.where(ends & np.roll(ends, 1), columns["seen"], np.nan)}
    after = np.flatnonzero(breaks) + 1
    places, sources = after.repeat(2), np.stack([after - 1, after], 1).ravel()
    filled = {
        name: np.insert(column, places, columns["expected"][sources] if name in ("lower", "upper") else np.nan)
        for name, column in columns.items()
    }
    return Lane(title, np.insert(x, places, x[sources]), filled, is_thinned)
