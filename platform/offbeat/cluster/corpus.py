"""Build a corpus with Ray Data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from offbeat.cluster import sharing, waiting
from offbeat.cluster.datasets import numbers
from offbeat.corpus.labelled import Labelled
from offbeat.corpus.segments import MIN_SEGMENT_ROWS, SEGMENT_ROWS
from offbeat.corpus.shards import SHARD_SEGMENTS, Corpus, Manifest, write_labelled, write_shards
from offbeat.corpus.synthetic import generate
from offbeat.data import storage
from offbeat.data.arrays import Floats
from offbeat.data.reader import SUFFIXES, read
from offbeat.data.storage import Location
from offbeat.errors import InputError

SYNTHETIC = "synthetic"
MIN_LABELLED_ROWS = 64


@dataclass(frozen=True)
class FileSeries:
    domain: str
    name: str
    location: str

    def channels(self, labelled: list[Labelled]) -> Iterator[tuple[str, Floats]]:
        """Each named channel, without its labelled incidents. Single channels with times and labels join `labelled`."""
        if storage.has_suffix(self.location, ".parquet"):
            with storage.reading(self.location) as file:
                parquet = pq.ParquetFile(file)
                if {"series_id", "values"} <= set(parquet.schema_arrow.names):
                    for batch in parquet.iter_batches(64, columns=["series_id", "values"]):
                        for key, values in zip(batch["series_id"], batch["values"], strict=True):
                            yield f"{self.name}/{key}", values.values.to_numpy(zero_copy_only=False)
                    return
        for series in read(self.location).series:
            values = series.values
            if series.labels is not None:
                if series.seconds is not None and len(series.channels) == 1 and len(values) >= MIN_LABELLED_ROWS:
                    local, is_present = np.add(*series.clock_readings(slice(None))), series.rows >= 0
                    rising = np.maximum.accumulate(local[is_present])
                    labelled.append(Labelled(rising, values[is_present, 0], series.labels[is_present]))
                values = np.where(series.labels[:, None], np.nan, values)
            yield from ((f"{self.name}/{series.name}", channel) for channel in values.T)


@dataclass(frozen=True)
class GeneratedSeries:
    numbers: range
    seed: int
    domain: str = SYNTHETIC

    def channels(self, labelled: list[Labelled]) -> Iterator[tuple[str, Floats]]:
        for number in self.numbers:
            yield f"{SYNTHETIC}/{number}", generate(np.random.default_rng([2, self.seed, number]), SEGMENT_ROWS)[0]


def find_series(
    folders: Sequence[Location],
    synthetic: int,
    seed: int = 0,
    suite: str | None = None,
    without_fold: str | None = None,
) -> list[FileSeries | GeneratedSeries]:
    """What a corpus is made of. A file's domain is the first folder it lies in, or in a `suite` its source."""
    parts: list[FileSeries | GeneratedSeries] = []
    if without_fold is not None and not suite:
        raise InputError("Folds belong to a suite. Name it with --suite.")
    for folder in folders if suite else ():
        from offbeat.pipeline.evaluate import list_entries  # with torch, which the tasks below do not need

        entries = list_entries(folder, suite)
        if without_fold not in (None, *(entry.get("fold") for entry in entries)):
            raise InputError(f"No file of the suite {suite!r} is in the fold {without_fold!r}. Check the index.")
        kept = (entry for entry in entries if without_fold is None or entry["fold"] != without_fold)
        parts += [
            FileSeries(entry.get("source", "all"), entry["file"], storage.join(folder, entry["file"])) for entry in kept
        ]
    for folder in () if suite else folders:
        names = [name for name in storage.list_files(folder) if name.lower().endswith(SUFFIXES)]
        nested = [name for name in names if "/" in name]  # loose files beside domain folders are indexes and notes
        if not names:
            raise InputError(
                f"There are no series in {storage.shown(folder)}. Name a folder of {', '.join(SUFFIXES)} files."
            )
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

    def write(row: dict[str, Any]) -> dict[str, Any]:
        part = parts[row["id"]]
        if fault := folder.fault():  # its node may have joined since the others were checked
            return {"manifest": "", "fault": fault}
        try:
            labelled: list[Labelled] = []
            shards = list(write_shards(out, part.domain, part.channels(labelled)))
            written = Manifest(shards=shards, labelled=[write_labelled(out, part.domain, labelled)] if labelled else [])
            return {"manifest": written.model_dump_json(), "fault": ""}
        except InputError as error:
            return {"manifest": "", "fault": f"{getattr(part, 'name', part.domain)}: {error}"}

    waiting.wait_for_room({"CPU": 1}, 1)
    with sharing.shared(out) as folder:
        rows = numbers(range(len(parts))).map(write).take_all()
    if faults := [row["fault"] for row in rows if row["fault"]]:
        raise InputError(f"{len(faults)} of the files cannot be read. Mend or remove them. {faults[0]}")
    written = [Manifest.model_validate_json(row["manifest"]) for row in rows]
    shards = tuple(shard for one in written for shard in one.shards)
    corpus = Corpus(out, shards, tuple(shard for one in written for shard in one.labelled))
    if not corpus.domains:
        raise InputError(f"No series has {MIN_SEGMENT_ROWS} rows that vary. Give longer series.")
    corpus.save()
    return corpus
