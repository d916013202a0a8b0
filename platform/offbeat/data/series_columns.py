"""Which columns name the series of a long table."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from offbeat.data import names
from offbeat.data.arrays import Floats, Ints
from offbeat.data.text import Columns, as_names, early_numbers
from offbeat.data.times import epoch_seconds

SAMPLE_ROWS = 20_000
LEAST_ROWS = 10
"""A column that leaves each series fewer rows than this, on average, describes rows and not series."""


class Key(NamedTuple):
    name: str
    codes: Ints
    size: int


def named_series_columns(columns: Columns) -> list[str]:
    def names_series(name: str) -> bool:
        plain, column = names.plain(names.leaf(name)), columns[name]
        if plain not in (*names.SERIES, *names.SERIES_IF_TEXT):
            return False
        numbers = early_numbers(column)
        is_name = not len(numbers) or (plain in names.SERIES and not (numbers % 1).any() and len(columns) > 1)
        # Names repeat. The first rows mostly show it, unless there are very many series.
        parts = (column.iloc[:SAMPLE_ROWS], column)[: 1 + (len(column) > SAMPLE_ROWS)]
        return is_name and any(len(as_names(part).categories) <= max(len(part) / 2, 1) for part in parts)

    return list(filter(names_series, columns))


def further_series_columns(
    columns: Columns, time: pd.Series, chosen: list[str], texts: list[str], integers: Collection[str], values: Floats
) -> list[str]:
    """The `texts` that tell apart rows with the same time, or sources that each keep their own regular times.

    `integers` may be codes, such as a store's number. They are taken only if they make a complete grid.
    `values` are one channel's.
    """
    if not texts and not integers:
        return []
    seconds = epoch_seconds(pd.DatetimeIndex(time)) if time.dtype.kind == "M" else time.to_numpy(float)
    moments = pd.factorize(seconds, use_na_sentinel=False)[0]
    owners = _combine(np.zeros(len(time), np.int64), _keys(columns, chosen))
    left, negligible = _count_duplicates(moments, owners), len(time) / 100
    if left <= negligible:
        return _interleaved_sources(columns, texts, seconds, owners, values)
    keys = _separating_keys(_candidate_keys(columns, texts), moments, owners)
    if integers and _count_duplicates(moments, _combine(owners, keys)) > len(time) / 3:
        coded = _separating_keys([*keys, *_candidate_keys(columns, integers)], moments, owners)
        finer = _combine(owners, coded)
        is_grid = len(time) > 0.8 * (finer.max() + 1) * (moments.max() + 1)
        if is_grid and _count_duplicates(moments, finer) <= negligible:
            keys = coded
    return [name for name in columns if name in {key.name for key in keys}]


def dividing_columns(columns: Columns, chosen: list[str], candidates: list[str]) -> list[str]:
    """The `candidates` that differ within a series that `chosen` names."""
    if not (keys := _keys(columns, candidates)):
        return []
    owners = _combine(np.zeros(len(keys[0].codes), np.int64), _keys(columns, chosen))
    return [key.name for key in keys if _combine(owners, [key]).max() > owners.max()]


def _keys(columns: Columns, wanted: Collection[str]) -> list[Key]:
    categoricals = {name: as_names(columns[name]) for name in wanted}
    return [Key(name, one.codes, len(one.categories)) for name, one in categoricals.items()]


def _candidate_keys(columns: Columns, wanted: Collection[str]) -> list[Key]:
    """Fewest values first: a thread or a session tells rows apart too, but cuts each series to pieces."""
    keys = [key for key in _keys(columns, wanted) if 1 < key.size <= len(key.codes) / LEAST_ROWS]
    return sorted(keys, key=lambda key: key.size)


def _combine(owners: Ints, keys: list[Key]) -> Ints:
    for key in keys:
        owners = pd.factorize(owners * key.size + key.codes)[0]
    return owners


def _count_duplicates(moments: Ints, owners: Ints) -> int:
    return len(moments) - len(pd.unique(owners * (moments.max() + 1) + moments))


def _separating_keys(candidates: list[Key], moments: Ints, owners: Ints) -> list[Key]:
    keys: list[Key] = []
    finer, left, negligible = owners, _count_duplicates(moments, owners), len(moments) / 100
    for key in candidates:
        if (
            left > negligible
            and (fewer := _count_duplicates(moments, tried := _combine(finer, [key]))) < left - negligible
        ):
            keys, finer, left = [*keys, key], tried, fewer
    # A status may have parted some rows by chance. A region stays beside its hosts, since it splits none of them.
    for key in keys[:-1]:
        coarser = _combine(owners, others := [other for other in keys if other is not key])
        if coarser.max() < finer.max() and _count_duplicates(moments, coarser) <= left + negligible:
            keys, finer = others, coarser
    return keys


def _interleaved_sources(
    columns: Columns, texts: list[str], seconds: Floats, owners: Ints, values: Floats
) -> list[str]:
    """Sources that report side by side, each at its own even steps."""
    if not texts:
        return []
    if len(seconds) > SAMPLE_ROWS:
        rows = np.argpartition(seconds, SAMPLE_ROWS)[:SAMPLE_ROWS]
        columns = {name: columns[name].iloc[rows] for name in texts}
        seconds, owners, values = seconds[rows], owners[rows], values[rows]
    candidates = _candidate_keys(columns, texts)
    for keys in [*([key] for key in candidates), candidates] if candidates else []:
        finer = _combine(owners, keys)
        if finer.max() >= len(seconds) / LEAST_ROWS:
            continue
        lengths, counts = _extents(seconds, finer)
        side_by_side = lengths.sum() > 1.5 * _extents(seconds, owners)[0].sum()
        if side_by_side and _evenness(seconds, finer) > 0.9:
            # Weekdays, and threads that take turns, also come at even steps. Then only the values can tell.
            in_turns = _evenness(seconds, owners) > 0.9 or (lengths / (counts - 1)).min() >= 23 * 3600
            if not in_turns or _roughness(values, seconds, finer) < _roughness(values, seconds, owners) / 4:
                return [name for name in texts if name in {key.name for key in keys}]
    return []


def _roughness(values: Floats, seconds: Floats, owners: Ints) -> float:
    """The median change from one row of a series to the next."""
    return float(pd.Series(values[np.lexsort([seconds, owners])]).diff().abs().median())


def _extents(seconds: Floats, owners: Ints) -> tuple[pd.Series, pd.Series]:
    """Each series' length in seconds, and in rows."""
    times = pd.Series(seconds).groupby(owners)
    return times.max() - times.min(), times.size()


def _evenness(seconds: Floats, owners: Ints) -> float:
    """The share of time that passes in steps near their series' median."""
    order = np.lexsort([seconds, owners])
    within = np.diff(owners[order]) == 0
    steps = pd.Series(np.diff(seconds[order])[within])
    usual = steps.groupby(owners[order][1:][within]).transform("median")
    return float(steps[(steps - usual).abs() <= usual / 4].sum() / steps.sum()) if steps.sum() else 1.0
