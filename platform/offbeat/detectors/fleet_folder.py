"""A fleet model's folder: `config.json` lists the series, and `baselines/` holds files named by their content.

The list is written last, so wherever a save is interrupted, the folder holds the whole old model or the whole new one.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from offbeat.data import storage
from offbeat.data.storage import Location
from offbeat.detectors.config import describe
from offbeat.detectors.folder import MANIFEST, TENSORS, check_model_destination
from offbeat.errors import InputError

FORMAT_VERSION = 1
BASELINES = "baselines"

_FILE = re.compile(r"([0-9a-f]{64})\.safetensors")
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Member(BaseModel, frozen=True):
    """What must be known of a series before its baseline is read."""

    sha256: Digest
    counters: tuple[str, ...] = ()


class FleetManifest(BaseModel, frozen=True):
    fleet_format_version: int = FORMAT_VERSION
    detector: str
    series_columns: tuple[str, ...]
    channels: tuple[str, ...]
    """Those of any series."""
    provenance: dict[str, Any] = {}
    tensors_sha256: Digest
    """Of the shared model, which holds the weights and scores unknown series."""
    members: dict[str, Member]

    @property
    def digests(self) -> set[str]:
        return {self.tensors_sha256, *(member.sha256 for member in self.members.values())}


@dataclass(frozen=True)
class PackedModels:
    """Packed models by the hash of their bytes: in a fleet's folder, or without one in memory."""

    folder: str | None = None
    held: dict[str, bytes] = field(default_factory=dict, repr=False)

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if self.folder is None:
            self.held[digest] = data
        else:
            storage.write_bytes(_location(self.folder, digest), data)
        return digest

    def get(self, digest: str) -> bytes:
        if self.folder is None:
            return self.held[digest]
        try:
            data = storage.read_bytes(location := _location(self.folder, digest))
        except InputError as error:
            raise InputError(f"{error} If the fleet was fitted again after it was loaded, load it again.") from None
        if hashlib.sha256(data).hexdigest() != digest:
            raise InputError(f"{storage.shown(location)} is damaged or truncated. Copy or fit the model again.")
        return data


def write_fleet(folder: Location, manifest: FleetManifest, packed: PackedModels) -> None:
    check_model_destination(folder)
    folder, wanted = storage.absolute(folder), manifest.digests
    if packed.folder != folder:
        for digest in wanted:
            PackedModels(folder).put(packed.get(digest))
    replaces_single = storage.exists(storage.join(folder, MANIFEST)) and storage.exists(storage.join(folder, TENSORS))
    storage.write_bytes(storage.join(folder, MANIFEST), f"{manifest.model_dump_json(indent=2)}\n".encode())
    if replaces_single:
        storage.delete(storage.join(folder, TENSORS))
    for name in storage.list_files(storage.join(folder, BASELINES)):
        if (match := _FILE.fullmatch(name)) and match[1] not in wanted:
            storage.delete(_location(folder, match[1]))


def read_fleet(folder: Location) -> FleetManifest | None:
    """None if the folder holds no fleet model."""
    if not storage.exists(location := storage.join(folder, MANIFEST)):
        return None
    if b'"fleet_format_version":' not in (text := storage.read_bytes(location)):
        return None
    try:
        fields = json.loads(text)
        if (version := fields["fleet_format_version"]) <= FORMAT_VERSION:
            return FleetManifest.model_validate(fields)
    except (ValueError, TypeError, KeyError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise InputError(
            f"The model in {storage.shown(folder)} is damaged or truncated ({cause}). Copy or fit it again."
        ) from None
    raise InputError(
        f"The fleet model has format version {version}, newer than the {FORMAT_VERSION} that this release reads. "
        "Upgrade Offbeat."
    )


def _location(folder: str, digest: str) -> str:
    return storage.join(folder, BASELINES, f"{digest}.safetensors")
