"""Bring each series together from files of any format: read them in pieces, and spill the parts of series by name."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from offbeat.cluster.fleet import buckets
from offbeat.cluster.fleet.inputs import File
from offbeat.cluster.fleet.pieces import Piece
from offbeat.cluster.fleet.runner import Runner
from offbeat.data import storage
from offbeat.data.joining import for_parts
from offbeat.data.labels import Ranges, labels_of
from offbeat.data.options import ReadOptions
from offbeat.data.series import Note, Series, name_some
from offbeat.errors import NoValuesError
from offbeat.pipeline.groups import in_groups

LOCAL_READ_CELLS = 2**25
"""Up to this many are read sooner by one process than by a pool that has yet to start."""

_TEXT = pa.string()
SCHEMA = pa.schema(
    {"source": _TEXT, "file": _TEXT, "series": _TEXT, "channels": pa.list_(_TEXT), "named": pa.bool_()}
    | {"time_type": _TEXT, "times": pa.large_list(pa.int64())}
    | {"values": pa.large_list(pa.float64()), "labels": pa.large_list(pa.bool_())}
    | {"tags": pa.map_(_TEXT, _TEXT)}
)


class Key(NamedTuple):
    """A series with a name may lie in any files. One without is its file."""

    file: str | None
    series: str | None

    def __str__(self) -> str:
        return ascii(tuple(self))


class Part(NamedTuple):
    source: str
    """The `File.key` of where it was read."""
    series: Series


@dataclass
class Spilled:
    locations: list[str] = field(default_factory=list)
    cells: int = 0
    keys: set[Key] = field(default_factory=set)
    faults: dict[File, str] = field(default_factory=dict)
    without_values: set[str] = field(default_factory=set)
    """The names of files, such as those of a day on which the plant was shut."""
    notes: list[Note] = field(default_factory=list)
    """The reader's, of the first piece."""


@dataclass(frozen=True)
class Units:
    """Divides spilled series into units of work, each a range of buckets."""

    locations: Sequence[str]
    buckets: int
    count: int

    def read(self, unit: int) -> dict[Key, list[Part]]:
        """Each series' parts, in the order of the pieces."""
        own = range(unit * self.buckets // self.count, (unit + 1) * self.buckets // self.count)
        found = defaultdict(list)
        for location in self.locations:
            for key, part in _decode(buckets.read_batches(location, own)):
                found[key].append(part)
        return found


def gather(
    pieces: Sequence[Piece],
    options: ReadOptions,
    ranges: Ranges | None,
    folder: str,
    series_per_unit: int,
    runner: Runner,
) -> tuple[Spilled, Units]:
    cells = sum(piece.cells for piece in pieces)
    count = max(buckets.MANY_BUCKETS, buckets.buckets_for(cells))
    groups = list(in_groups(pieces, attrgetter("cells"), buckets.SPILL_CELLS))
    whole, work = Spilled(), _Spiller(groups, for_parts(options), ranges, folder, count)
    for one in runner.run(work, len(groups), cells > LOCAL_READ_CELLS, folder, "Read"):
        whole.locations += one.locations
        whole.cells += one.cells
        whole.keys |= one.keys
        whole.faults |= one.faults
        whole.without_values |= one.without_values
        whole.notes = whole.notes or one.notes
    if whole.without_values:
        runner.say(f"No values were found in what was read of {name_some(sorted(whole.without_values))}.")
    units = max(buckets.buckets_for(whole.cells), math.ceil(len(whole.keys) / series_per_unit))
    return whole, Units(whole.locations, count, min(units, count, len(whole.keys)))


@dataclass(frozen=True)
class _Spiller:
    groups: Sequence[Sequence[Piece]]
    options: ReadOptions
    ranges: Ranges | None
    folder: str
    buckets: int

    def __call__(self, number: int) -> Spilled:
        spilled, records = Spilled(), []
        for piece in self.groups[number]:
            try:
                parts = self._read(piece, spilled)
            except NoValuesError:
                spilled.without_values.add(storage.public_name(piece.file.name))
                continue
            except Exception as error:  # whatever one file does, the rest must finish
                spilled.faults[piece.file] = str(error) or repr(error)
                continue
            for part in parts:
                key = Key(piece.file.name if part.name is None else None, part.name)
                records.append((key, piece.file.key, part))
                spilled.keys.add(key)
                spilled.cells += part.values.size
        if records:
            owners = np.array([zlib.crc32(str(key).encode()) % self.buckets for key, _, _ in records])
            spilled.locations.append(location := storage.join(self.folder, f"{number}.arrow"))
            buckets.write_batches(location, _encode(*zip(*records, strict=True)), owners, self.buckets)
        return spilled

    def _read(self, piece: Piece, spilled: Spilled) -> list[Series]:
        table, skipped = piece.read(self.options)
        spilled.notes = spilled.notes or table.notes
        series = (self.ranges.label(table, piece.file.name) if self.ranges else table).series
        if skipped:
            series = [one.take(np.flatnonzero(one.rows >= skipped)) for one in series]
        return [one for one in series if len(one.rows)]


def _encode(keys: Sequence[Key], sources: Sequence[str], parts: Sequence[Series]) -> pa.Table:
    def lists(array_of: Callable[[Series], np.ndarray]) -> pa.Array:
        arrays = list(map(array_of, parts))
        return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, arrays)]), np.concatenate(arrays))

    columns = [
        sources,
        *zip(*keys, strict=True),
        [one.channels for one in parts],
        [one.named for one in parts],
        [None if one.input_times is None else str(one.input_times.dtype) for one in parts],
        lists(lambda one: np.empty(0, np.int64) if one.input_times is None else one.input_times.asi8[one.rows]),
        lists(lambda one: one.values.ravel()),
        lists(labels_of),
        [list(one.tags.items()) for one in parts],
    ]
    return pa.table(columns, schema=SCHEMA)


def _decode(table: pa.Table) -> Iterator[tuple[Key, Part]]:
    arrays = ("times", "values", "labels")
    for row, *cells in zip(table.drop_columns(arrays).to_pylist(), *(table[name] for name in arrays), strict=True):
        times, values, labels = (cell.values.to_numpy(zero_copy_only=False) for cell in cells)
        series = Series(
            values.reshape(len(labels), -1),
            tuple(row["channels"]),
            np.arange(len(labels)),
            pd.DatetimeIndex(times, dtype=row["time_type"]) if row["time_type"] else None,
            name=row["series"],
            named=row["named"],
            labels=labels,
            tags=dict(row["tags"]),
        )
        yield Key(row["file"], row["series"]), Part(row["source"], series)
