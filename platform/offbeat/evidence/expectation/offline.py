"""The expectation for whole series. A backward pass over the first weeks lets early rows refer to later ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offbeat.compilation import Record
from offbeat.data.arrays import interpolate_gaps
from offbeat.data.periods import find_periods
from offbeat.data.series import Series
from offbeat.evidence.clock import DAY, UNTIMED_STEP, advance_clocks
from offbeat.evidence.expectation import calendar, cycle, special_days
from offbeat.evidence.expectation.forecaster import Forecaster, detach
from offbeat.evidence.expectation.records import Outlook
from offbeat.evidence.pieces import as_states
from offbeat.hardware import start_on_cores

PIECE_POINTS = 2**15
PIECE_CHANNELS = 64
UNTIMED_CYCLES = 8
"""Without times, the backward pass covers this many of the calendar's cycles."""


def learn_history(forecaster: Forecaster, history: Series) -> Record:
    """The state of one stream that has learned a history, in which new levels became normal as usual."""
    states = as_states(forecaster.initial(len(history.channels)))
    learner = replace(forecaster, adopt_after=None)
    for span, ticks in tick_pieces(states["clock"], [history], len(history.channels)):
        learner.follow(states, ticks, history.values[span].T[None].copy())
    return states


def start_outlooks(
    forecaster: Forecaster, group: Sequence[Series], learned: Record | None
) -> Callable[[], list[tuple[Outlook, Record]]]:
    """Start work on the cores. What is returned waits for each series' outlook and first clock.

    `learned` is what `learn_history` gave, if there is a history.
    """
    alike = defaultdict(list)
    found = []
    for index, series in enumerate(group):
        rows, channels = series.values.shape
        outlook = Outlook.empty((channels, rows))
        found.append(outlook)
        step = _step(series, learned is None)
        alike[rows, channels, step, lead_rows(series, step)].append(index)
    jobs = []
    clocks: dict[int, Record] = {}
    for (rows, channels, step, _), members in alike.items():
        first = as_states(forecaster.initial(channels)) if learned is None else learned.copy()
        if learned is not None:
            detach(first)
        first["clock"]["step"], first["clock"]["measured"] = step, -1
        clocks |= dict.fromkeys(members, first["clock"].copy())
        cells = min(max(PIECE_POINTS // rows, 1), PIECE_CHANNELS)
        together = max(cells // channels, 1)
        for some in (members[start : start + together] for start in range(0, len(members), together)):
            batch, outlooks = [group[index] for index in some], [found[index] for index in some]
            jobs += [
                partial(_follow, forecaster, first, batch, slice(start, start + cells), outlooks, learned is None)
                for start in range(0, channels, cells)
            ]
    finish = start_on_cores(jobs)

    def wait() -> list[tuple[Outlook, Record]]:
        finish()
        return [(outlook, clocks[index]) for index, outlook in enumerate(found)]

    return wait


def tick_pieces(
    clocks: Record, batch: Sequence[Series], channels: int, stop: int | None = None
) -> Iterator[tuple[slice, Record]]:
    """Move the clocks over series of one length, a piece at a time."""
    rows, size = len(batch[0].values) if stop is None else stop, max(PIECE_POINTS // (channels * len(batch)), 256)
    for span in (slice(start, min(start + size, rows)) for start in range(0, rows, size)):
        seconds, offsets = (
            np.stack(part) for part in zip(*(series.clock_readings(span) for series in batch), strict=True)
        )
        yield span, advance_clocks(clocks, seconds, offsets)


def lead_rows(series: Series, step: float) -> int:
    """How many leading rows fill the rings."""
    if series.seconds is None:
        return min(max(round(UNTIMED_CYCLES * DAY / step), cycle.SLOTS), len(series.values))
    has_months = series.seconds[-1] - series.seconds[0] > 60 * DAY
    days = special_days.SLOTS if has_months else calendar.LAGS[-1] + 1
    return min(max(int(series.seconds.searchsorted(series.seconds[0] + days * DAY)), cycle.SLOTS), len(series.values))


def _step(series: Series, may_choose: bool) -> float:
    """In seconds. Without times, a period too long for the cycle is made the calendar's day."""
    if series.step is not None:
        return series.step.total_seconds() or 1e-6
    if may_choose and series.seconds is None and len(series.values) > cycle.SLOTS:
        periods = find_periods(interpolate_gaps(series.values[:, 0]), longest=len(series.values), outliers=3)
        if periods and periods[0] > cycle.LONGEST_PERIOD:
            return DAY / periods[0]
    return UNTIMED_STEP


def _follow(
    forecaster: Forecaster,
    first: Record,
    batch: Sequence[Series],
    columns: slice,
    outlooks: Sequence[Outlook],
    looks_ahead: bool,
) -> None:
    states = {
        name: (first[name] if name == "clock" else first[name][:, columns]).repeat(len(batch), 0)
        for name in first.dtype.names
    }
    channels = states["expectation"].shape[1]

    def values(span: slice) -> Record:
        return np.stack([series.values[span, columns].T for series in batch])

    if looks_ahead:
        lead = lead_rows(batch[0], first["clock"]["step"].item())
        pieces = list(tick_pieces(states["clock"].copy(), batch, channels, lead))
        without_verdicts = replace(forecaster, judge=None)
        for span, ticks in reversed(pieces):
            without_verdicts.follow(states, ticks[:, ::-1], values(span)[..., ::-1], turn=span.start == 0)
    for span, ticks in tick_pieces(states["clock"], batch, channels):
        found = forecaster.follow(states, ticks, values(span))
        for index, outlook in enumerate(outlooks):
            outlook.records[columns, span], outlook.scales[columns] = found.records[index], found.scales[index]
