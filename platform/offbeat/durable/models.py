"""The models that a server offers, and the older versions that its streams still use."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache

from offbeat.alarms.rules import Rules
from offbeat.compilation import Record
from offbeat.data.series import name_some
from offbeat.detectors.contract import Detector
from offbeat.detectors.folder import pack, unpack
from offbeat.detectors.registry import load, rebuild
from offbeat.durable.errors import NotFoundError
from offbeat.durable.options import StreamOptions
from offbeat.streams.engine import Engine
from offbeat.streams.stores.base import Store
from offbeat.streams.stream import counters_for


def read_model(folder: str | None = None) -> bytes:
    """What `Models` takes, from a model folder; by default the shipped DADA."""
    return pack(*load(folder).export())


class Models:
    """A version is the hash of a model's content. The store keeps each, so an upgrade cannot orphan a stream."""

    def __init__(self, packed: Mapping[str, bytes], store: Store) -> None:
        self.versions = {name: hashlib.sha256(data).hexdigest()[:32] for name, data in packed.items()}
        self._packed = {self.versions[name]: data for name, data in packed.items()}
        self._store = store
        self.detector = lru_cache(32)(self._detector)
        self.engine = lru_cache(128)(self._engine)
        self._known_counters = lru_cache(1024)(self._counters)

    def resolve(self, name: str | None) -> str:
        """The name itself, or the default model's."""
        if name is not None and name not in self.versions:
            raise NotFoundError(f"There is no model {name!r}. Choose from {name_some(self.versions, 20)}.")
        return name or next(iter(self.versions))

    def counters(self, version: str, channels: Sequence[str], options: StreamOptions) -> Record:
        """What a new stream knows of its channels' kinds. It is shared, so do not change it."""
        counters = None if options.counters is None else tuple(options.counters)
        return self._known_counters(version, tuple(channels), counters, tuple(options.gauges or ()))

    def keep(self, version: str) -> None:
        if not self._store.has("model", version):
            self._store.put("model", version, self._packed[version])

    def _detector(self, version: str) -> Detector:
        if not (data := self._packed.get(version) or self._store.get("model", version)):
            raise NotFoundError("The store has lost this stream's model. Delete the stream to start again.")
        return rebuild(*unpack(data))

    def _counters(
        self, version: str, channels: tuple[str, ...], counters: tuple[str, ...] | None, gauges: tuple[str, ...]
    ) -> Record:
        return counters_for(self.detector(version), channels, counters, gauges)

    def _engine(self, version: str, channels: int, rules: Rules) -> Engine:
        return Engine(self.detector(version), channels, rules)
