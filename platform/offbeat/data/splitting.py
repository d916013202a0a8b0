"""Divide a table's rows into series, each in time order and with its counters as rates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import pandas as pd

from offbeat.data.absences import Absences
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.data.counters import as_rate
from offbeat.data.options import ReadOptions
from offbeat.data.series import Series, name_some
from offbeat.data.text import Columns, as_names
from offbeat.data.timeline import Timeline, arrange
from offbeat.data.times import epoch_seconds
from offbeat.errors import InputError

Groups: TypeAlias = list[tuple[str | None, Ints]]
"""Each series' name and input rows."""


def split(
    values: Floats,
    channels: tuple[str, ...],
    groups: Groups,
    tags: Sequence[Mapping[str, str]],
    time: pd.Series | None,
    labels: Flags | None,
    any_missing: bool,
    options: ReadOptions,
    repairs: Counter[str],
    absences: Absences,
) -> Iterator[Series]:
    """`values` may be overwritten."""
    for kind, wanted in (("counter", options.counters), ("gauge", options.gauges)):
        if unknown := set(wanted or ()) - set(channels):
            raise InputError(f"The {kind} {min(unknown)!r} is not a channel. Choose from {name_some(channels, 20)}.")
    stamps = seconds = None
    if time is not None and time.dtype.kind == "M":
        stamps = pd.DatetimeIndex(time)
        seconds = epoch_seconds(stamps)
    elif time is not None:
        seconds = time.to_numpy(float)
    dated, wall_clock = stamps is not None, stamps is not None and stamps.tz is None
    local = None if stamps is None else seconds if wall_clock else epoch_seconds(stamps.tz_localize(None))
    named = channels != tuple(map(str, range(len(channels))))
    gauges = tuple(options.gauges or ())

    for (name, rows), own_tags in zip(groups, tags, strict=True):
        if seconds is None:
            timeline = Timeline(rows, np.arange(len(rows), dtype=float), None)
        else:
            timeline = arrange(rows, seconds[rows], wall_clock, dated and options.fill_gaps, repairs)
        whole_input = name is None and np.array_equal(timeline.rows, rows)
        own = values if whole_input else values.take(timeline.rows, 0)
        if len(own) > len(rows):
            own[timeline.rows < 0] = np.nan
        if dated and timeline.absent is not None:
            absences.add_rows(name, timeline.rows, timeline.absent)
        if any_missing:
            absences.add_cells(name, timeline.rows, own, channels)
        counters = options.fitted_counters.get(name or "") if options.counters is None else options.counters
        yield Series(
            own,
            channels,
            timeline.rows,
            stamps,
            _span(timeline.step) if dated and timeline.step else None,
            name,
            named,
            counters=_convert_counters(own, channels, timeline, counters, gauges),
            gauges=gauges,
            seconds=timeline.seconds if dated else None,
            utc_offsets=None if local is None else _utc_offsets(local, timeline),
            labels=None if labels is None else labels[timeline.rows] & (timeline.rows >= 0),
            tags=own_tags,
        )


def group_rows(names: Columns, count: int) -> Groups:
    """`names` holds the columns that tell series apart, if any."""
    if not names:
        return [(None, np.arange(count))]
    keys = [as_names(column) for column in names.values()]
    owners = keys[0].codes
    for key in keys[1:]:  # renumbered each time, in order of appearance, so that the product cannot overflow
        owners = pd.factorize(owners.astype(np.int64) * len(key.categories) + key.codes)[0]
    order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)
    starts = np.cumsum(sizes) - sizes
    parts = zip(*(np.asarray(key[order[starts]]) for key in keys), strict=True)
    return [
        (" ".join(name).rstrip(), order[start : start + size])
        for name, start, size in zip(parts, starts.tolist(), sizes.tolist(), strict=True)
    ]


def _convert_counters(
    values: Floats, channels: tuple[str, ...], timeline: Timeline, wanted: Sequence[str] | None, gauges: Sequence[str]
) -> tuple[str, ...]:
    counters = []
    for column, name in enumerate(channels):
        if name not in gauges if wanted is None else name in wanted:
            seconds = timeline.seconds if timeline.step else np.arange(len(values), dtype=float)
            if (
                rate := as_rate(values[:, column], seconds, timeline.step or 1.0, name, wanted is not None)
            ) is not None:
                values[:, column] = rate
                counters.append(name)
    return tuple(counters)


def _utc_offsets(local: Floats, timeline: Timeline) -> Floats | None:
    """An absent sample, or a row dated years from the rest, has the offset of the row before."""
    offsets = local[timeline.rows] - timeline.seconds
    if not np.count_nonzero(offsets):
        return None
    is_known = (timeline.rows >= 0) & (np.abs(offsets) < 86_400)
    if np.count_nonzero(is_known) == len(offsets):
        return offsets
    return (offsets * is_known)[np.maximum.accumulate(np.arange(len(offsets)) * is_known)]


@lru_cache  # the series of a file mostly share one step, and pandas is slow to make it
def _span(seconds: float) -> pd.Timedelta:
    return pd.Timedelta(round(seconds, 6), "s")
