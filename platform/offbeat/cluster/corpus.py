"""Build a corpus with Ray Data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from offbeat.cluster.datasets import numbers
from offbeat.cluster.runtime import require_shared
from offbeat.corpus.segments import MIN_SEGMENT_ROWS, SEGMENT_ROWS
from offbeat.corpus.shards import SHARD_SEGMENTS, Corpus, Shard, write_shards
from offbeat.corpus.synthetic import generate
from offbeat.data import storage
from offbeat.data.arrays import Floats
from offbeat.data.reader import SUFFIXES, read
from offbeat.data.storage import Location
from offbeat.errors import InputError

SYNTHETIC = "synthetic"


@dataclass(frozen=True)
class FileSeries:
    domain: str
    name: str
    location: str

    def __iter__(self) -> Iterator[tuple[str, Floats]]:
        if self.location.endswith(".parquet"):
            with storage.reading(self.location) as file:
                parquet = pq.ParquetFile(file)
                if {"series_id", "values"} <= set(parquet.schema_arrow.names):
                    for batch in parquet.iter_batches(64, columns=["series_id", "values"]):
                        for key, values in zip(batch["series_id"], batch["values"], strict=True):
                            yield f"{self.name}/{key}", values.values.to_numpy(zero_copy_only=False)
                    return
        for series in read(self.location).series:
            yield from ((f"{self.name}/{series.name}", channel) for channel in series.values.T)


@dataclass(frozen=True)
class GeneratedSeries:
    numbers: range
    seed: int
    domain: str = SYNTHETIC

    def __iter__(self) -> Iterator[tuple[str, Floats]]:
        for number in self.numbers:
            yield f"{SYNTHETIC}/{number}", generate(np.random.default_rng([2, self.seed, number]), SEGMENT_ROWS)[0]


def find_series(folders: Sequence[Location], synthetic: int, seed: int = 0) -> list[FileSeries | GeneratedSeries]:
    """What a corpus is made of. A file's domain is the first folder it lies in."""
    parts: list[FileSeries | GeneratedSeries] = []
    for folder in folders:
        names = [name for name in storage.list_files(folder) if name.lower().endswith(SUFFIXES)]
        nested = [name for name in names if "/" in name]  # loose files beside domain folders are indexes and notes
        if not names:
            raise InputError(f"There are no series in {folder}. Name a folder of {', '.join(SUFFIXES)} files.")
        for name in nested or names:
            domain = name.partition("/")[0] if nested else PurePosixPath(storage.absolute(folder)).name
            parts.append(FileSeries(domain, name, storage.join(folder, name)))
    starts = range(0, synthetic, SHARD_SEGMENTS)
    parts += [GeneratedSeries(range(start, min(start + SHARD_SEGMENTS, synthetic)), seed) for start in starts]
    if not parts:
        raise InputError("The corpus would be empty. Name a folder of series, or ask for synthetic ones.")
    return parts


def build_corpus(parts: Sequence[FileSeries | GeneratedSeries], out: Location) -> Corpus:
    """Write shards in parallel, then the manifest that makes them a corpus."""
    out = storage.absolute(out)
    require_shared(out)

    def write(row: dict[str, Any]) -> dict[str, Any]:
        part = parts[row["id"]]
        try:
            return {"shards": [shard.model_dump_json() for shard in write_shards(out, part.domain, part)], "fault": ""}
        except InputError as error:
            return {"shards": [], "fault": f"{getattr(part, 'name', part.domain)}: {error}"}

    rows = numbers(range(len(parts))).map(write).take_all()
    if faults := [row["fault"] for row in rows if row["fault"]]:
        raise InputError(f"{len(faults)} of the files cannot be read. Mend or remove them. {faults[0]}")
    corpus = Corpus(out, tuple(Shard.model_validate_json(shard) for row in rows for shard in row["shards"]))
    if not corpus.shards:
        raise InputError(f"No series has {MIN_SEGMENT_ROWS} rows that vary. Give longer series.")
    corpus.save()
    return corpus
