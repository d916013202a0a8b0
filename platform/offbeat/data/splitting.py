"""Divide a table's rows into series, each in time order and with its counters as rates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from offbeat.data.arrays import Floats, Ints
from offbeat.data.counters import as_rate, is_counter
from offbeat.data.options import ReadOptions
from offbeat.data.roles import Columns
from offbeat.data.series import Series, name_some
from offbeat.data.text import as_names
from offbeat.data.timeline import Timeline, arrange
from offbeat.data.times import epoch_seconds
from offbeat.errors import InputError


def split(
    values: Floats,
    channels: tuple[str, ...],
    names: Columns,
    time: pd.Series | None,
    options: ReadOptions,
    repairs: Counter[str],
) -> Iterator[Series]:
    """`names` holds the columns that tell series apart, if any. `values` may be overwritten."""
    if unknown := set(options.counters or ()) - set(channels):
        raise InputError(f"The counter {min(unknown)!r} is not a channel. Choose from {name_some(channels, 20)}.")
    stamps = seconds = None
    if time is not None and time.dtype.kind == "M":
        stamps = pd.DatetimeIndex(time)
        seconds = epoch_seconds(stamps)
    elif time is not None:
        seconds = time.to_numpy(float)
    wall_clock = stamps is not None and stamps.tz is None
    fill_gaps = stamps is not None and options.fill_gaps
    named = channels != tuple(map(str, range(len(channels))))

    for name, rows in _groups(names, len(values)):
        if seconds is None:
            timeline = Timeline(rows, np.arange(len(rows), dtype=float), None)
        else:
            timeline = arrange(rows, seconds[rows], wall_clock, fill_gaps, repairs)
        whole_input = name is None and np.array_equal(timeline.rows, rows)
        own = values if whole_input else values.take(timeline.rows, 0)
        if len(own) > len(rows):
            own[timeline.rows < 0] = np.nan
        counters = _convert_counters(own, channels, timeline, options.counters)
        step = _span(timeline.step) if stamps is not None and timeline.step else None
        yield Series(own, channels, timeline.rows, stamps, step, name, named, counters)


def _groups(names: Columns, count: int) -> Iterator[tuple[str | None, Ints]]:
    if not names:
        yield None, np.arange(count)
        return
    keys = [as_names(column) for column in names.values()]
    owners = keys[0].codes
    for key in keys[1:]:  # renumbered each time, in order of appearance, so that the product cannot overflow
        owners = pd.factorize(owners.astype(np.int64) * len(key.categories) + key.codes)[0]
    order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)
    starts = np.cumsum(sizes) - sizes
    parts = zip(*(np.asarray(key[order[starts]]) for key in keys), strict=True)
    for name, start, size in zip(map(" ".join, parts), starts, sizes, strict=True):
        yield name, order[start : start + size]


def _convert_counters(
    values: Floats, channels: tuple[str, ...], timeline: Timeline, wanted: Sequence[str] | None
) -> tuple[str, ...]:
    counters = []
    for column, name in enumerate(channels):
        channel = values[:, column]
        if is_counter(channel) if wanted is None else name in wanted:
            channel[:] = as_rate(channel, timeline.seconds / timeline.step if timeline.step else None)
            counters.append(name)
    return tuple(counters)


@lru_cache  # the series of a file mostly share one step, and pandas is slow to make it
def _span(seconds: float) -> pd.Timedelta:
    return pd.Timedelta(round(seconds, 6), "s")
