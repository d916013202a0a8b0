"""Join the parts of a series that lie in several files. Repairs wait until it is whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from offbeat.data.absences import Absences
from offbeat.data.arrays import Flags, Floats
from offbeat.data.labels import labels_of
from offbeat.data.options import ReadOptions
from offbeat.data.series import Series, name_some
from offbeat.data.splitting import split
from offbeat.errors import InputError

WEEK = pd.Timedelta(weeks=1)
SEPARATE_SHARE = 0.1
"""Parts are separate runs, and no overlapping exports, if this share of their rows contradict an earlier part."""


def for_parts(options: ReadOptions) -> ReadOptions:
    """Options that read each row as it is: counters stay totals, and no row stands in for an absent sample."""
    return replace(options, counters=(), gauges=None, fill_gaps=False)


def by_name(parts: Iterable[Series]) -> dict[str | None, list[Series]]:
    groups = defaultdict(list)
    for part in parts:
        groups[part.name].append(part)
    return groups


def join(parts: Sequence[Series], options: ReadOptions) -> Series:
    """As if one file had held the parts, which were read `for_parts`. Separate runs come one after another."""
    whole, _ = concatenate(_one_after_another(parts) if are_separate_runs(parts) else parts)
    time = None if whole.input_times is None else pd.Series(whole.input_times)
    groups, tags = [(whole.name, whole.rows)], [parts[0].tags]
    (series,) = split(
        whole.values, whole.channels, groups, tags, time, whole.labels, False, options, Counter(), Absences()
    )
    return series


def across_inputs(series: Sequence[Series], options: ReadOptions) -> list[Series]:
    """Of series that were read and repaired input by input, join the timed ones that share a name and channels."""
    groups = defaultdict(list)
    for place, one in enumerate(series):
        groups[place if one.name is None or one.seconds is None else (one.name, frozenset(one.channels))].append(one)
    as_rates = replace(options, counters=(), gauges=None)
    return [
        join([one.take(np.flatnonzero(one.rows >= 0)) for one in parts], as_rates) if len(parts) > 1 else parts[0]
        for parts in groups.values()
    ]


def are_separate_runs(parts: Sequence[Series]) -> bool:
    """Whether they have other values at the same times, as tests do whose clocks all start alike."""
    return len(parts) > 1 and concatenate(parts)[1] > SEPARATE_SHARE * sum(len(part.values) for part in parts)


def concatenate(parts: Sequence[Series]) -> tuple[Series, int]:
    """The parts' rows, the earliest part first; without times, in the order given. `seconds` is not set.

    A channel that a part lacks is missing there. A row at a time that an earlier part holds only fills that part's
    missing cells and adds its label. The count is of such rows that have other values.
    """
    channels, name = _all_channels(parts), parts[0].name
    dated = [(part.times, part) for part in parts if part.times is not None]
    if 0 < len(dated) < len(parts):
        raise InputError("Some files have timestamps and others have none. Name the time column with --time.")
    if len({times.tz is None for times, _ in dated}) > 1:
        raise InputError("Some files' times have UTC offsets and others' have none. Name their zone with --timezone.")
    dated.sort(key=lambda pair: pair[0][0])
    parts = [part for _, part in dated] or parts
    values = np.concatenate([with_channels(part, channels) for part in parts])
    labels, times, differing = np.concatenate(list(map(labels_of, parts))), None, 0
    if dated:
        first, *later = (own for own, _ in dated)
        times = first.append([own.tz_convert(first.tz) if own.tz != first.tz else own for own in later])
        if not (times.is_monotonic_increasing and times.is_unique):
            kept, differing = _merge_repeats(times, values, labels, [len(part.values) for part in parts])
            times, values, labels = times[kept], values[kept], labels[kept]
    rows = np.arange(len(values))
    return Series(values, channels, rows, times, name=name, named=parts[0].named, labels=labels), differing


def with_channels(series: Series, channels: Sequence[str]) -> Floats:
    """Its values for these channels, with NaN for those that it lacks."""
    if tuple(channels) == series.channels:
        return series.values
    return pd.DataFrame(series.values, columns=series.channels).reindex(columns=channels).to_numpy(copy=True)


def _all_channels(parts: Sequence[Series]) -> tuple[str, ...]:
    channels = dict.fromkeys(parts[0].channels)
    for part in parts[1:]:
        if channels.keys().isdisjoint(part.channels) or (not part.named and len(part.channels) != len(channels)):
            raise InputError(
                f"The files do not hold the same channels: one has {name_some(channels)}, "
                f"and another {name_some(part.channels)}. Give files of the same source."
            )
        channels |= dict.fromkeys(part.channels)
    return tuple(channels)


def _merge_repeats(times: pd.DatetimeIndex, values: Floats, labels: Flags, sizes: Sequence[int]) -> tuple[Flags, int]:
    """Gives the rows to keep, which are amended in place, and how many of the others differ from them."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    # A part may hold several rows of one time. Each is paired with the row of the same rank in the other parts.
    ranks = pd.Series(owners).groupby([owners, times.asi8]).cumcount().to_numpy()
    firsts = pd.Series(np.arange(len(owners))).groupby([times.asi8, ranks]).transform("min").to_numpy()
    is_kept = firsts == np.arange(len(firsts))
    originals, repeats = firsts[~is_kept], values[~is_kept]
    np.logical_or.at(labels, originals, labels[~is_kept])
    rows, channels = np.nonzero(np.isnan(values[originals]) & ~np.isnan(repeats))
    values[originals[rows], channels] = repeats[rows, channels]
    differs = ~np.isnan(repeats) & ~np.isclose(values[originals], repeats, rtol=1e-6, atol=0)
    return is_kept, int(differs.any(1).sum())


def _one_after_another(parts: Sequence[Series]) -> list[Series]:
    """Earlier runs move back by whole weeks, so that each row keeps its weekday and its time of day."""
    dated = sorted(((part.times, part) for part in parts if part.times is not None), key=lambda pair: pair[0][0])
    moved, next_start = [], None
    for times, part in reversed(dated):
        if next_start is not None and times[-1] >= next_start:
            times = times - WEEK * ((times[-1] - next_start) // WEEK + 1)
        moved.append(replace(part, input_times=times, rows=np.arange(len(times))))
        next_start = times[0]
    return moved
