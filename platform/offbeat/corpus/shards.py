"""A corpus on disk: Parquet shards of gap-free segments and of labelled series, listed in a manifest."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from pydantic import BaseModel, ValidationError

from offbeat.corpus.labelled import Labelled, from_parquet, to_parquet
from offbeat.corpus.segments import Segment, cut_segments
from offbeat.data import storage
from offbeat.data.arrays import Floats
from offbeat.data.storage import Location
from offbeat.errors import InputError

MANIFEST = "corpus.json"
SHARD_SEGMENTS = 256
VALIDATION_ONE_IN = 10

Split: TypeAlias = Literal["train", "validation"]


class Shard(BaseModel, frozen=True):
    """As it is, it holds labelled series."""

    path: str
    """Relative to the corpus folder."""
    domain: str
    points: int


class SegmentShard(Shard, frozen=True):
    split: Split
    segments: int


class Manifest(BaseModel):
    format_version: Literal[1, 2] = 2
    shards: list[SegmentShard]
    labelled: list[Shard] = []
    """From version 2."""


@dataclass(frozen=True)
class Corpus:
    """Draws segments with every domain equally likely, reading one shard of each at a time."""

    folder: str
    shards: tuple[SegmentShard, ...]
    labelled: tuple[Shard, ...] = ()

    @classmethod
    def open(cls, folder: Location) -> Self:
        if not storage.exists(location := storage.join(folder, MANIFEST)):
            raise InputError(
                f"{storage.shown(folder)} is not a corpus: it has no {MANIFEST}. Build one with `offbeat corpus`."
            )
        try:
            manifest = Manifest.model_validate_json(storage.read_bytes(location))
        except ValidationError:
            raise InputError(
                f"{storage.shown(location)} is damaged or from a newer release. Build the corpus again."
            ) from None
        return cls(storage.absolute(folder), tuple(manifest.shards), tuple(manifest.labelled))

    def save(self) -> None:
        text = Manifest(shards=list(self.shards), labelled=list(self.labelled)).model_dump_json(indent=1)
        storage.write_bytes(storage.join(self.folder, MANIFEST), text.encode())

    @property
    def domains(self) -> list[str]:
        return sorted({shard.domain for shard in (*self.shards, *self.labelled)})

    def fingerprint(self) -> str:
        return hashlib.sha256(" ".join(shard.path for shard in (*self.shards, *self.labelled)).encode()).hexdigest()

    def only(self, domains: Iterable[str]) -> Self:
        wanted = set(domains)
        if unknown := sorted(wanted - set(self.domains)):
            raise InputError(f"The corpus has no domain {unknown[0]!r}. Choose from {', '.join(self.domains)}.")
        shards = tuple(shard for shard in self.shards if shard.domain in wanted)
        return type(self)(self.folder, shards, tuple(shard for shard in self.labelled if shard.domain in wanted))

    def draw(self, split: Split, count: int, rng: Generator) -> list[Segment]:
        """`count` segments, or none if the split is empty."""
        shards = [shard for shard in self.shards if shard.split == split]
        domains = sorted({shard.domain for shard in shards})
        drawn: list[Segment] = []
        for turn, domain in enumerate(rng.permutation(domains)[:count]):
            members = [shard for shard in shards if shard.domain == domain]
            sizes = np.array([shard.segments for shard in members])
            segments = self.read(members[rng.choice(len(members), p=sizes / sizes.sum())])
            drawn += [
                segments[index] for index in rng.integers(len(segments), size=len(range(turn, count, len(domains))))
            ]
        return drawn

    def read(self, shard: SegmentShard) -> list[Segment]:
        data = storage.read_bytes(storage.join(self.folder, shard.path))
        table = pq.ParquetFile(pa.BufferReader(data)).read(["values", "period"], use_threads=False)
        return list(map(Segment, table["values"].to_numpy(), table["period"].to_numpy()))

    def read_labelled(self, shard: Shard) -> list[Labelled]:
        return from_parquet(storage.read_bytes(storage.join(self.folder, shard.path)))


def write_labelled(folder: Location, domain: str, series: Sequence[Labelled]) -> Shard:
    path = _store(folder, "labelled", to_parquet(series))
    return Shard(path=path, domain=domain, points=sum(len(one.values) for one in series))


def write_shards(folder: Location, domain: str, series: Iterable[tuple[str, Floats]]) -> Iterator[SegmentShard]:
    """Cut named series into segments. All of one series goes to the same split, chosen by its name."""
    pending: dict[Split, list[tuple[str, Segment]]] = {"train": [], "validation": []}
    for name, values in series:
        split: Split = "train" if zlib.crc32(name.encode()) % VALIDATION_ONE_IN else "validation"
        for segment in cut_segments(values):
            pending[split].append((name, segment))
            if len(pending[split]) == SHARD_SEGMENTS:
                yield _write(folder, domain, split, pending[split])
                pending[split] = []
    yield from (_write(folder, domain, split, rest) for split, rest in pending.items() if rest)


def _write(folder: Location, domain: str, split: Split, named: list[tuple[str, Segment]]) -> SegmentShard:
    names, segments = zip(*named, strict=True)
    values, periods = zip(*segments, strict=True)
    buffer = pa.BufferOutputStream()
    table = pa.table({"domain": [domain] * len(names), "series_id": names, "values": values, "period": periods})
    pq.write_table(table, buffer, use_dictionary=False, compression="lz4")
    path = _store(folder, split, buffer.getvalue().to_pybytes())
    return SegmentShard(path=path, domain=domain, split=split, segments=len(values), points=sum(map(len, values)))


def _store(folder: Location, subfolder: str, data: bytes) -> str:
    """Named by content, so a retried task rewrites the same file and a rebuild cannot corrupt the old corpus."""
    path = f"{subfolder}/{hashlib.sha256(data).hexdigest()[:20]}.parquet"
    storage.write_bytes(storage.join(folder, path), data)
    return path
