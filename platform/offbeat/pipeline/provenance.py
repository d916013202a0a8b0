"""A model's lineage: each command that shaped it, with its data and settings."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from offbeat.corpus.shards import Corpus
from offbeat.data.labels import labels_of
from offbeat.data.series import Series
from offbeat.data.storage import Location, public_name
from offbeat.detectors.contract import Detector
from offbeat.version import __version__

LINEAGE = "lineage"


def data_record(name: Location, series: Iterable[Series]) -> dict[str, Any]:
    """The checksum is of the values, times and labels that were used, so it does not depend on the file's format."""
    digest, members = hashlib.sha256(), list(series)
    for one in members:
        for part in (one.values, one.seconds, labels_of(one)):
            if part is not None:
                digest.update(np.ascontiguousarray(part).data)
    return {
        "name": public_name(name),
        "series": len(members),
        "rows": sum(len(one.values) for one in members),
        "channels": max((len(one.channels) for one in members), default=0),
        "labelled_rows": sum(int(labels_of(one).sum()) for one in members),
        "sha256": digest.hexdigest(),
    }


def corpus_record(corpus: Corpus) -> dict[str, Any]:
    """Its shards are named by their content, so the checksum covers that."""
    points = sum(shard.points for shard in corpus.shards)
    sizes = {"points": points, "labelled_points": sum(shard.points for shard in corpus.labelled)}
    return {"name": public_name(corpus.folder), "domains": corpus.domains, **sizes, "sha256": corpus.fingerprint()}


def record(
    detector: Detector,
    command: str,
    data: Sequence[Mapping[str, Any]],
    settings: Mapping[str, Any] | None = None,
    parent: Detector | None = None,
    **outcome: Any,
) -> None:
    """Add a step to the lineage. `settings` are those that were chosen, and `parent` is the model that it began as."""
    step = {"command": command, "version": __version__, "data": list(data), "settings": dict(settings or {}), **outcome}
    if parent is not None:
        step["parent"] = parent.export()[0].tensors_sha256
    earlier = (detector if parent is None else parent).provenance.get(LINEAGE, [])
    detector.provenance = detector.provenance | {LINEAGE: [*earlier, json.loads(json.dumps(step, default=str))]}
