"""Bring each series of a long dataset together, by spilling its rows into buckets on storage.

Unlike a shuffle in Ray's object store, what is spilled outlives a lost node or driver.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from offbeat.cluster.fleet.inputs import File, LongFile, digest
from offbeat.data import storage
from offbeat.data.arrays import Ints
from offbeat.data.text import as_names
from offbeat.errors import InputError
from offbeat.pipeline.groups import in_groups

SPILLS = "_spills"
SPILL_CELLS = 2**24
BUCKET_CELLS = 3 * 2**20
MANY_BUCKETS = 256
"""Every bucket reads from every spill, so beyond this many they grow before they multiply."""
LARGE_BUCKET_CELLS = 3 * 2**24


@dataclass(frozen=True)
class Spill:
    """Some row groups of the input, rewritten as one Arrow file with a batch for each bucket."""

    parts: list[tuple[LongFile, list[int]]]
    buckets: int
    location: str

    def write(self) -> None:
        table = self._read_parts()
        keys = table.select(self._keys).to_pandas()
        bucket = (pd.util.hash_pandas_object(keys, index=False).to_numpy() % self.buckets).astype(np.int32)
        write_batches(self.location, table, bucket, self.buckets)

    @property
    def _keys(self) -> tuple[str, ...]:
        return self.parts[0][0].keys

    def _read_parts(self) -> pa.Table:
        """Files that cannot be read are noted in the metadata, so that a later run still knows of them."""
        tables: list[pa.Table] = []
        faults = {}
        for long, groups in self.parts:
            try:
                table = read_row_groups(long.file, groups, long.keys)
                pa.unify_schemas([part.schema for part in (*tables[:1], table)], promote_options="permissive")
                tables.append(table)
            except (InputError, pa.ArrowException, OSError) as error:
                faults[long.file.name] = f"The file is damaged, or unlike the others ({error})."
        empty = pa.schema(dict.fromkeys(self._keys, pa.large_string())).empty_table()
        return pa.concat_tables(tables or [empty], promote_options="permissive").replace_schema_metadata(faults)


def count_buckets(files: Sequence[LongFile]) -> int:
    return buckets_for(sum(sum(long.row_groups) for long in files))


def buckets_for(cells: int) -> int:
    return max(min(math.ceil(cells / BUCKET_CELLS), MANY_BUCKETS), math.ceil(cells / LARGE_BUCKET_CELLS))


def plan_spills(files: Sequence[LongFile], buckets: int, folder: str) -> list[Spill]:
    """For files with the same keys."""
    row_groups = [(long, group, cells) for long in files for group, cells in enumerate(long.row_groups)]
    spills = []
    for batch in in_groups(row_groups, itemgetter(2), SPILL_CELLS):
        parts: dict[LongFile, list[int]] = {}
        for long, group, _ in batch:
            parts.setdefault(long, []).append(group)
        spills.append(Spill(list(parts.items()), buckets, storage.join(folder, digest((parts, buckets)))))
    return spills


def read_bucket(spills: Sequence[str], bucket: int) -> tuple[pd.DataFrame, dict[str, str]]:
    """The bucket's rows, and the files that could not be read with the causes."""
    tables = [read_batches(location, [bucket]) for location in spills]
    faults = {
        name.decode(): cause.decode() for table in tables for name, cause in (table.schema.metadata or {}).items()
    }
    try:
        return pa.concat_tables(tables, promote_options="permissive").replace_schema_metadata().to_pandas(), faults
    except pa.ArrowException as error:
        raise InputError(f"The dataset's files disagree on their columns' types ({error}).") from None


def write_batches(location: str, table: pa.Table, owners: Ints, buckets: int) -> None:
    """One Arrow file with a batch for each bucket. `owners` gives each row's."""
    table = table.take(np.argsort(owners, kind="stable"))
    batch = pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)
    sizes = np.bincount(owners, minlength=buckets)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with storage.writing(location) as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
            writer.write_batch(batch.slice(start, size))


def read_batches(location: str, buckets: Sequence[int]) -> pa.Table:
    with storage.reading(location) as file:
        return pa.Table.from_batches(map(pa.ipc.open_file(file).get_batch, buckets))


def read_row_groups(source: File, groups: list[int], keys: Sequence[str]) -> pa.Table:
    """With the columns that its path stands for."""
    with storage.reading(source.location) as file:
        table = pq.ParquetFile(file).read_row_groups(groups).replace_schema_metadata()
    columns = {name: pa.repeat(value, len(table)) for name, value in source.partition.items()}
    columns |= {
        name: table[name]
        for name in table.column_names
        if not name.startswith("__index_level_") or pa.types.is_timestamp(table[name].type)
    }
    columns |= {key: _as_names(columns[key]) for key in keys}
    return pa.table(
        {
            name: column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
            for name, column in columns.items()
        }
    )


def _as_names(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed text, as the reader spells it. Arrow would write 1.0 as 1, which no fitted baseline is named."""
    if pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        column = pa.array(as_names(column.to_pandas()))
    return pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.large_string()), ""))
