"""The models that new streams may use, and the older versions that streams still use."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache

from pydantic import BaseModel

from offbeat.alarms.rules import Rules
from offbeat.compilation import Record
from offbeat.data.series import name_some
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import FITTED, FleetModel, Model, load_model
from offbeat.detectors.fleet_folder import FleetManifest, PackedModels
from offbeat.detectors.folder import pack, unpack
from offbeat.detectors.registry import rebuild
from offbeat.durable.errors import NotFoundError
from offbeat.durable.options import StreamOptions
from offbeat.errors import InputError
from offbeat.streams.engine import Engine
from offbeat.streams.stores.base import Store, UnavailableError
from offbeat.streams.stream import counters_for

FLEET = b"fleet\n"
HASH_LENGTH = 32
FOLDER_CHANGED = "The fleet model's folder has changed, or this node cannot read it. Restart with a folder that it can."


class FleetFolder(BaseModel):
    location: str
    manifest: FleetManifest


def read_model(folder: str | None = None) -> bytes:
    """What `Models` takes; by default the shipped DADA. A fleet's baselines stay in its folder until they are used."""
    if isinstance(model := load_model(folder), FleetModel):
        return (
            FLEET + FleetFolder(location=str(model.packed.folder), manifest=model.manifest).model_dump_json().encode()
        )
    return pack(*model.export())


class Models:
    """A version is the hash of a model's content. The store keeps each, so an upgrade cannot orphan a stream.

    The version of a fleet's baseline is the hash of the shared model, a hyphen, and its own hash.
    """

    def __init__(self, packed: Mapping[str, bytes], store: Store) -> None:
        self.versions: dict[str, str] = {}
        self._packed: dict[str, bytes] = {}
        self._fleets: dict[str, FleetModel] = {}
        self._files: dict[str, tuple[PackedModels, str]] = {}
        for name, data in packed.items():
            if data.startswith(FLEET):
                self._add_fleet(name, FleetFolder.model_validate_json(data.removeprefix(FLEET)))
            else:
                self.versions[name] = _hash(data)
                self._packed[self.versions[name]] = data
        self._store = store
        self.detector = lru_cache(32)(self._detector)
        self.engine = lru_cache(128)(self._engine)
        self._known_counters = lru_cache(1024)(self._counters)

    def resolve(self, name: str | None) -> str:
        """The name itself, or the default model's."""
        if name is not None and name not in self.versions:
            raise NotFoundError(f"There is no model {name!r}. Choose from {name_some(self.versions, 20)}.")
        return name or next(iter(self.versions))

    def whole(self, name: str) -> Model:
        return self._fleets[name] if name in self._fleets else self.detector(self.versions[name])

    def choose(self, name: str, stream: str, labels: Mapping[str, str]) -> tuple[str, str | None]:
        """The version for a new stream; and from a fleet, the series whose baseline that is, or "" for none.

        The series is named by the stream's labels if they have the fleet's series columns, or else by its id.
        """
        if (fleet := self._fleets.get(name)) is None:
            return self.versions[name], None
        columns, shared = fleet.series_columns, fleet.manifest.tensors_sha256[:HASH_LENGTH]
        series = " ".join(labels[column] for column in columns) if labels.keys() >= set(columns) else stream
        if series not in fleet:
            return shared, ""
        return f"{shared}-{fleet.manifest.members[series].sha256[:HASH_LENGTH]}", series

    def counters(self, version: str, channels: Sequence[str], options: StreamOptions) -> Record:
        """What a new stream knows of its channels' kinds. It is shared, so do not change it."""
        counters = None if options.counters is None else tuple(options.counters)
        return self._known_counters(version, tuple(channels), counters, tuple(options.gauges or ()))

    def keep(self, version: str) -> None:
        for part in version.split("-"):
            if not self._store.has("model", part):
                self._store.put("model", part, self._content(part))

    def _add_fleet(self, name: str, folder: FleetFolder) -> None:
        """Its own version stands for its shared model."""
        manifest, files = folder.manifest, PackedModels(folder.location)
        self.versions[name], self._fleets[name] = (
            _hash(manifest.model_dump_json().encode()),
            FleetModel(manifest, files),
        )
        self._files |= {digest[:HASH_LENGTH]: (files, digest) for digest in manifest.digests}
        self._files[self.versions[name]] = files, manifest.tensors_sha256

    def _content(self, part: str) -> bytes:
        if data := self._packed.get(part) or self._store.get("model", part):
            return data
        if part not in self._files:
            raise NotFoundError("The store has lost this stream's model. Delete the stream to start again.")
        files, digest = self._files[part]
        try:
            return files.get(digest)
        except InputError as error:
            raise UnavailableError(FOLDER_CHANGED) from error

    def _detector(self, version: str) -> Detector:
        shared, _, own = version.partition("-")
        if own:
            (manifest, tensors), weights = unpack(self._content(own)), unpack(self._content(shared))[1]
            return rebuild(
                manifest, {name: one for name, one in weights.items() if not name.startswith(FITTED)} | tensors
            )
        return rebuild(*unpack(self._content(version)))

    def _counters(
        self, version: str, channels: tuple[str, ...], counters: tuple[str, ...] | None, gauges: tuple[str, ...]
    ) -> Record:
        return counters_for(self.detector(version), channels, counters, gauges)

    def _engine(self, version: str, channels: int, rules: Rules) -> Engine:
        return Engine(self.detector(version), channels, rules)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:HASH_LENGTH]
