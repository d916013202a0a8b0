"""Labels from a file of incident ranges, laid over those of a label column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import PurePath
from typing import Self

import numpy as np
import pandas as pd

from offbeat.data import formats, storage
from offbeat.data.arrays import Flags, Floats
from offbeat.data.options import ReadOptions
from offbeat.data.series import Note, Series, Table, name_some
from offbeat.data.storage import Location
from offbeat.data.tags import find_tags
from offbeat.data.text import as_names
from offbeat.data.times import epoch_seconds, parse_times
from offbeat.errors import InputError

START, END, SERIES, VERDICT = "start", "end", "series", "verdict"
REAL, EXPECTED = "real", "expected"

_HAS_CLOCK = r"\d:\d|\dT\d|\d\s*[AaPp][Mm]|\d{9}|^\d+[.,]\d+$"


@dataclass(frozen=True)
class Ranges:
    """Spans of time, or of row numbers from 0, that are real incidents or were expected. Ends are inclusive."""

    starts: Floats
    ends: Floats
    """Infinite for an incident that is not over."""
    is_real: Flags
    selectors: pd.DataFrame
    """The other columns, as text. Those that also tell the input's series apart choose series; blank chooses all."""
    are_times: bool
    has_zone: bool

    @classmethod
    def read(cls, source: Location | pd.DataFrame, options: ReadOptions | None = None) -> Self:
        """From a table with `start` and `end`, and optionally `verdict`, `series` and the series' own columns."""
        options = ReadOptions(dates=options.dates if options else None)
        if not isinstance(source, pd.DataFrame):
            options.check_bytes(storage.size(source))
            source = formats.parse(storage.read_bytes(source), options).frame
        frame = source.rename(columns=_column_name).dropna(how="all").reset_index(drop=True)
        if not frame.columns.is_unique or not {START, END} <= set(frame):
            raise InputError(
                f"Incident ranges need one column `start` and one column `end`, and these have {name_some(frame, 20)}."
            )
        text = pd.DataFrame({name: as_names(column) for name, column in frame.items()}, dtype="str")
        verdicts = text[VERDICT].str.lower() if VERDICT in text else pd.Series(REAL, text.index)
        _refuse(~verdicts.isin(["", REAL, EXPECTED]), f"has a verdict that is neither {REAL} nor {EXPECTED}")

        # Read as one column, so that the start and the end agree on the order of day and month.
        cells = pd.concat([text[START], text[END]], ignore_index=True).rename("start and end")
        edges = parse_times(cells.mask(cells == ""), options.dates, utc_epochs=True) if len(frame) else cells
        are_times = edges.dtype.kind == "M"
        numbers = np.where(edges.isna(), np.nan, epoch_seconds(pd.DatetimeIndex(edges))) if are_times else edges
        starts, ends = np.array(numbers, float).reshape(2, -1)
        ends[text[END] == ""] = np.inf
        _refuse(np.isnan(starts) | np.isnan(ends), "has a start or an end that is neither a time nor a row number")
        has_zone = are_times and edges.dt.tz is not None
        if are_times and not has_zone and frame[END].dtype.kind != "M":  # a bare date ends when that day does
            ends[~text[END].str.contains(_HAS_CLOCK)] += 86_399.999
        _refuse(ends < starts, "ends before it starts")
        selectors = text.drop(columns=[START, END, VERDICT], errors="ignore")
        return cls(starts, ends, (verdicts != EXPECTED).to_numpy(), selectors, are_times, has_zone)

    def label(self, table: Table, file: Location | None = None) -> Table:
        """`table`, with labels on every series and a note. A series without a name answers to its `file`'s name."""
        labelled, used = [], set[int]()
        chooser = _Chooser(self.selectors)
        for series, identity in zip(table.series, _identities(table, file), strict=True):
            labels, covering = self.mask(series, chooser.choose(identity))
            labelled.append(replace(series, labels=labels))
            used.update(covering)
        by_row = np.zeros(len(table.keys), bool)
        for series in labelled:
            by_row[series.rows[labels_of(series) & (series.rows >= 0)]] = True
        message = f"{len(used):,} of the {len(self.starts):,} incident ranges cover rows of this input."
        if len(self.starts) and not used:
            message += " Check their times, their zone and the names of their series."
        note = Note("labels", message, {"ranges": len(self.starts), "used": len(used)})
        return replace(table, series=labelled, labels=by_row, notes=[*table.notes, note])

    def mask(self, series: Series, numbers: Iterable[int]) -> tuple[Flags, list[int]]:
        """The series' labels after the ranges with these numbers, and which of them cover a row.

        An expected range clears the label column, and a real one wins over both.
        """
        labels, covering = labels_of(series).copy(), []
        if not (numbers := sorted(numbers, key=lambda number: bool(self.is_real[number]))):
            return labels, []
        clock = self._clock(series)
        step = series.step.total_seconds() if self.are_times and series.step is not None else 0
        for number in numbers:
            first, stop = clock.searchsorted(self.starts[number]), clock.searchsorted(self.ends[number], "right")
            if first == stop < len(clock) and clock[first] - self.ends[number] < step:
                stop += 1  # what happens between two samples shows in the next
            if first < stop:
                labels[first:stop] = self.is_real[number]
                covering.append(number)
        return labels, covering

    def _clock(self, series: Series) -> Floats:
        """Each row's place, in the ranges' terms. Times without a zone are the series' local times."""
        if not self.are_times:
            return np.arange(len(series.values), dtype=float)
        if series.seconds is None:
            raise InputError("The incident ranges are times, and the input has none. Give row numbers, from 0.")
        is_zoned = series.input_times is not None and series.input_times.tz is not None
        if series.utc_offsets is None or (self.has_zone and is_zoned):
            return series.seconds
        return np.maximum.accumulate(series.seconds + series.utc_offsets)


def labels_of(series: Series) -> Flags:
    """True for the rows of an incident. A series without labels has none."""
    return np.zeros(len(series.values), bool) if series.labels is None else series.labels


def without_incidents(series: Series) -> Series:
    """The labelled rows become missing values, so that the others keep their places in time."""
    if not (labels := labels_of(series)).any():
        return series
    return replace(series, values=np.where(labels[:, None], np.nan, series.values))


class _Chooser:
    """Finds the ranges that apply to a series, without comparing each range with each series."""

    def __init__(self, selectors: pd.DataFrame) -> None:
        self.selectors = selectors
        self.indexes: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}

    def choose(self, identity: Mapping[str, set[str]]) -> list[int]:
        columns = tuple(name for name in self.selectors if name in identity)
        if not columns:
            return list(range(len(self.selectors)))
        if columns not in self.indexes:
            self.indexes[columns] = defaultdict(list)
            for number, cells in enumerate(self.selectors[list(columns)].itertuples(index=False, name=None)):
                self.indexes[columns][cells].append(number)
        keys = product(*({"", *identity[name]} for name in columns))
        return [number for key in keys for number in self.indexes[columns].get(key, ())]


def _identities(table: Table, file: Location | None) -> Iterator[dict[str, set[str]]]:
    """For each series, the cells that choose it, by column."""
    is_long, time = table.series[0].name is not None, None if table.time is None else table.time.name
    columns = {_column_name(name): column for name, column in table.keys.items() if is_long and name != time}
    tags = find_tags(columns, [int(series.rows.max()) for series in table.series], None)
    path, tag_names = PurePath(storage.public_name(file or "")), set[str]().union(*tags)
    for series, own in zip(table.series, tags, strict=True):
        identity = {name: {text} for name, text in table.constants.items()}
        identity |= {name: {own.get(name, "")} for name in tag_names}
        names = {series.name} if series.name is not None else {path.name, path.stem, *series.channels}
        identity[SERIES] = identity.get(SERIES, set()) | names
        # Exports put an apostrophe before text that a spreadsheet would take for a formula.
        yield {name: known | {f"'{cell}" for cell in known} for name, known in identity.items()}


def _column_name(name: object) -> str:
    text = str(name).strip()
    return text.lower() if text.lower() in (START, END, SERIES, VERDICT) else text


def _refuse(is_bad: Flags | pd.Series, what: str) -> None:
    if is_bad.any():
        raise InputError(f"Incident range {np.argmax(is_bad) + 1} {what}. Mend or remove it.")
