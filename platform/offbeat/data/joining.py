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


def for_parts(options: ReadOptions) -> ReadOptions:
    """Options that read each row as it is: counters stay totals, and no row stands in for an absent sample."""
    return replace(options, counters=(), gauges=None, fill_gaps=False)


def by_name(parts: Iterable[Series]) -> dict[str | None, list[Series]]:
    groups = defaultdict(list)
    for part in parts:
        groups[part.name].append(part)
    return groups


def join(parts: Sequence[Series], options: ReadOptions) -> Series:
    """As if one file had held the parts, which were read `for_parts`."""
    whole = concatenate(parts)
    time = None if whole.input_times is None else pd.Series(whole.input_times)
    groups, tags = [(whole.name, whole.rows)], [parts[0].tags]
    (series,) = split(
        whole.values, whole.channels, groups, tags, time, whole.labels, False, options, Counter(), Absences()
    )
    return series


def concatenate(parts: Sequence[Series]) -> Series:
    """The parts' rows, the earliest part first; without times, in the order given. `seconds` is not set.

    A channel that a part lacks is missing there. A row that an earlier part also holds is left out.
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
    labels, times = np.concatenate(list(map(labels_of, parts))), None
    if dated:
        first, *later = (own for own, _ in dated)
        times = first.append([own.tz_convert(first.tz) if own.tz != first.tz else own for own in later])
        if not (times.is_monotonic_increasing and times.is_unique):
            kept = ~_in_earlier_part(times, values, [len(part.values) for part in parts])
            times, values, labels = times[kept], values[kept], labels[kept]
    return Series(values, channels, np.arange(len(values)), times, name=name, named=parts[0].named, labels=labels)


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


def _in_earlier_part(times: pd.DatetimeIndex, values: Floats, sizes: Sequence[int]) -> Flags:
    owners = pd.Series(np.repeat(np.arange(len(sizes)), sizes))
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values, times)).to_numpy()
    return (owners > owners.groupby(hashes).transform("min")).to_numpy()
