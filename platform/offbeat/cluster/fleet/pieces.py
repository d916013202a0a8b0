"""Divide files into pieces to read, leaving out what an earlier run has read."""

import hashlib
import re
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from offbeat.cluster.fleet import buckets
from offbeat.cluster.fleet.inputs import File, digest, parquet_layout, series_keys
from offbeat.data import storage
from offbeat.data.arrays import from_arrow
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from offbeat.data.series import Table
from offbeat.errors import InputError
from offbeat.pipeline.groups import in_groups

LINE_SUFFIXES = (".csv", ".tsv", ".txt", ".jtl", ".jsonl", ".ndjson")
EDGE_BYTES = 2**14
"""How much of a text's start and end is compared to tell an append from a rewrite."""
BYTES_PER_CELL = 4


class Bookmark(BaseModel, frozen=True):
    """How much of a file has been read."""

    size: int
    modified: int
    offset: int = 0
    """In text, where the last whole line ended."""
    fingerprints: tuple[str, ...] = ()
    """Of a Parquet file's row groups, or of text up to `offset`."""


@dataclass(frozen=True)
class Piece:
    """A whole file."""

    file: File
    cells: int

    @staticmethod
    def whole(file: File) -> "Piece":
        return Piece(file, file.size // BYTES_PER_CELL)

    def read(self, options: ReadOptions) -> tuple[Table, int]:
        """Also gives how many of the table's first rows are not part of the piece."""
        return read(self.file.location, options), 0


@dataclass(frozen=True)
class RowGroups(Piece):
    groups: list[int]
    keys: tuple[str, ...]

    def read(self, options: ReadOptions) -> tuple[Table, int]:
        try:
            frame = from_arrow(buckets.read_row_groups(self.file, self.groups, ()))
        except (pa.ArrowException, OSError, IndexError) as error:
            raise InputError(f"The file is damaged, or is being written ({error}).") from None
        return read(frame, replace(options, series=self.keys or options.series)), 0


@dataclass(frozen=True)
class Lines(Piece):
    """The bytes of a text from `start` to `stop`. They are read after its first lines, which hold any header."""

    start: int
    stop: int

    def read(self, options: ReadOptions) -> tuple[Table, int]:
        options.check_bytes(self.stop - self.start)
        with storage.reading(self.file.location) as file:
            if self.start:
                head = _whole_lines(file.read_at(min(EDGE_BYTES, self.start), 0))
                with suppress(InputError):  # the whole text may be readable, and its errors name the right rows
                    table = read(head + file.read_at(self.stop - self.start, self.start), options)
                    return table, len(read(head, options).keys)
                options.check_bytes(self.stop)
            return read(file.read_at(self.stop, 0), options), 0


@dataclass(frozen=True)
class Unread:
    """What is left to read of a file, and its bookmark once that is done."""

    file: File
    pieces: Sequence[Piece]
    bookmark: Bookmark
    has_unfinished_line: bool = False


def whole_pieces(files: Sequence[File], options: ReadOptions) -> list[Piece]:
    """For files that are read once."""
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda file: _unread_row_groups(file, None, options) or _unread_whole(file), files)
        return [piece for unread in found for piece in unread.pieces]


def find_unread(files: Sequence[File], bookmarks: Mapping[str, Bookmark], options: ReadOptions) -> list[Unread]:
    """`bookmarks` are by `File.key`. A file of the same size and age as before is not opened."""

    def find(file: File) -> Unread:
        last = bookmarks.get(file.key)
        if last and (last.size, last.modified) == (file.size, file.modified):
            return Unread(file, [], last)
        return _unread_row_groups(file, last, options) or _unread_lines(file, last) or _unread_whole(file)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(find, files))


def _unread_whole(file: File) -> Unread:
    return Unread(file, [Piece.whole(file)], Bookmark(size=file.size, modified=file.modified))


def _unread_row_groups(file: File, last: Bookmark | None, options: ReadOptions) -> Unread | None:
    if not (layout := parquet_layout(file)):
        return None
    schema, groups = layout
    keys = series_keys(file, schema, options.series or options.fitted_series or None)
    fingerprints, done = tuple(map(_fingerprint, groups)), set(last.fingerprints if last else ())
    cells = {at: group.num_rows * len(schema) for at, group in enumerate(groups) if fingerprints[at] not in done}
    pieces = [
        RowGroups(file, sum(cells[at] for at in batch), batch, keys)
        for batch in in_groups(filter(cells.get, cells), cells.__getitem__, buckets.SPILL_CELLS)
    ]
    return Unread(file, pieces, Bookmark(size=file.size, modified=file.modified, fingerprints=fingerprints))


def _fingerprint(group: pq.RowGroupMetaData) -> str:
    columns = list(map(group.column, range(group.num_columns)))
    ranges = [(one.statistics.min_raw, one.statistics.max_raw) for one in columns if one.is_stats_set]
    # Without statistics, nothing tells one day's rows from the next's.
    return digest((group.num_rows, [one.total_compressed_size for one in columns], ranges or uuid.uuid4()))


def _unread_lines(file: File, last: Bookmark | None) -> Unread | None:
    if not file.name.lower().endswith(LINE_SUFFIXES):
        return None
    try:
        with storage.reading(file.location) as data:
            first = max(file.size - EDGE_BYTES, 0)
            end = data.read_at(file.size - first, first)
            if b"\0" in end or b"\n" not in end:  # binary, UTF-16, or with very long lines
                return None
            offset = first + len(_whole_lines(end))
            start = (
                last.offset if last and last.offset <= offset and last.fingerprints == _edges(data, last.offset) else 0
            )
            bookmark = Bookmark(
                size=file.size, modified=file.modified, offset=offset, fingerprints=_edges(data, offset)
            )
    except (InputError, OSError):
        return None
    # A last line without a newline may be half written. A new file's is taken if it has all its cells.
    *_, before, unfinished = end.split(b"\n")
    waits = bool(unfinished.strip()) and (start > 0 or _separators(unfinished) < _separators(before))
    stop = offset if waits else file.size
    pieces = [Lines(file, (stop - start) // BYTES_PER_CELL, start, stop)] if stop > start else []
    return Unread(file, pieces, bookmark, waits)


def _edges(data: pa.NativeFile, stop: int) -> tuple[str, ...]:
    size = min(EDGE_BYTES, stop)
    return (hashlib.sha256(data.read_at(size, 0) + data.read_at(size, stop - size)).hexdigest()[:20],)


def _whole_lines(text: bytes) -> bytes:
    return text[: text.rfind(b"\n") + 1]


def _separators(line: bytes) -> int:
    return len(re.findall(rb"[,;\t|}]", line))
