"""Find a fleet's files, and divide them into units of work that keep their names from one run to the next."""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from offbeat.data import names, storage
from offbeat.data.reader import SUFFIXES
from offbeat.errors import InputError

UNIT_BYTES = 2**22
FILE_OVERHEAD_BYTES = 2**13

_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    name: str
    """Relative to the input, as results show it."""
    location: str
    size: int
    modified: int

    @property
    def key(self) -> str:
        """Its location, without the secrets that a URI may hold."""
        return storage.public_name(self.location)

    @property
    def partition(self) -> dict[str, str]:
        """The columns that a Hive-style path such as `host=a/part-0.parquet` stands for."""
        return {key: unquote(value) for key, value in re.findall(r"([^/=]+)=([^/]*)/", self.name)}


@dataclass(frozen=True)
class LongFile:
    """A Parquet file with a column of series' names. A series may go on in other such files."""

    file: File
    keys: tuple[str, ...]
    row_groups: tuple[int, ...] = field(repr=False)
    """How many cells each holds."""


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def find_files(source: str, out: str) -> list[File]:
    """`source` is a file, a folder or a glob pattern. What lies in `out` is never input."""
    root, pattern = storage.absolute(source), ""
    if not storage.is_folder(root):
        location, mark, query = root.partition("?") if "://" in root else (root, "", "")
        fixed = location if storage.exists(root) else _WILDCARD.split(location)[0]
        folder = fixed.rpartition("/")[0]
        root, pattern = f"{folder}/{mark}{query}", location[len(folder) + 1 :]
    files = [
        File(name, storage.join(root, name), info.size, info.mtime_ns or 0)
        for name, info in storage.list_files(root, recursive=not pattern or "/" in pattern or "**" in pattern).items()
        if (_matches(name, pattern) if pattern else name.lower().endswith(SUFFIXES))
    ]
    inside_out = storage.without_query(storage.join(out, ""))
    if not (files := [file for file in files if not file.location.startswith(inside_out)]):
        raise InputError(
            f"There are no data files at {storage.shown(source)}, outside the output folder. Check the path."
        )
    return files


def find_inputs(names: Sequence[str], out: str) -> list[File]:
    """Each name is a file, a folder or a glob pattern. What is no plain file, such as a pipe, has the size 0."""
    files = []
    for name in names:
        is_pattern = not storage.exists(name) and _WILDCARD.search(storage.without_query(name))
        if is_pattern or storage.is_folder(name):
            files += [replace(file, name=file.location) for file in find_files(name, out)]
        else:
            files.append(File(name, storage.absolute(name), storage.size(name), 0))
    return files


def find_long(files: Sequence[File], series: Sequence[str] | None) -> list[LongFile]:
    with ThreadPoolExecutor(8) as pool:
        return list(filter(None, pool.map(partial(_as_long, series=series), files)))


def group_files(files: Sequence[File]) -> list[list[File]]:
    """By a hash of their names, so that mending or adding a file disturbs one group."""
    count = 1 << (sum(file.size + FILE_OVERHEAD_BYTES for file in files) // UNIT_BYTES).bit_length()
    groups = defaultdict(list)
    for file in files:
        groups[zlib.crc32(file.name.encode()) % count].append(file)
    return list(groups.values())


def series_keys(file: File, schema: pa.Schema, series: Sequence[str] | None) -> tuple[str, ...]:
    """The columns of a Parquet file that name series: those in `series` if it has them all, or else by their names."""
    types = {column.name: column.type for column in schema} | dict.fromkeys(file.partition, pa.string())
    keys = tuple(series or sorted(name for name, kind in types.items() if _names_series(name, kind)))
    return keys if set(keys) <= set(types) else ()


def parquet_layout(file: File) -> tuple[pa.Schema, list[pq.RowGroupMetaData]] | None:
    """None if it is not Parquet or cannot be opened. Such a file goes to the reader, which says what is wrong."""
    if not file.name.lower().endswith(".parquet"):
        return None
    try:
        with storage.reading(file.location) as data:
            parquet = pq.ParquetFile(data)
            return parquet.schema_arrow, list(map(parquet.metadata.row_group, range(parquet.num_row_groups)))
    except (InputError, pa.ArrowException, OSError):
        return None


def _as_long(file: File, series: Sequence[str] | None) -> LongFile | None:
    if not (layout := parquet_layout(file)):
        return None
    schema, groups = layout
    if not (keys := series_keys(file, schema, series)):
        return None
    columns = {*schema.names, *file.partition}
    return LongFile(file, keys, tuple(group.num_rows * len(columns) for group in groups))


def _matches(name: str, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatchcase(name, pattern.replace("**/", "*"))
    return name == pattern or (name.count("/") == pattern.count("/") and fnmatchcase(name, pattern))


def _names_series(name: str, kind: pa.DataType) -> bool:
    if names.plain(name) in names.SERIES:
        return not pa.types.is_floating(kind)
    return names.plain(name) in names.SERIES_IF_TEXT and not (pa.types.is_floating(kind) or pa.types.is_integer(kind))
