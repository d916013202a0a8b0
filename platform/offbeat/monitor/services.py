"""What the rules of one watcher share."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol, Self

from offbeat.alarms.grouping import group_labels
from offbeat.data import storage
from offbeat.data.arrays import Floats
from offbeat.detectors.folder import MANIFEST
from offbeat.durable.arrays import Newest
from offbeat.durable.incidents.book import Book
from offbeat.durable.models import Models, read_model
from offbeat.durable.options import StreamOptions
from offbeat.durable.settings import StreamSettings
from offbeat.durable.streams import Streams
from offbeat.monitor.alerts import Receiver
from offbeat.monitor.config import Config, Rule
from offbeat.monitor.labels import RULE_LABEL, Labels, series_name
from offbeat.streams.stores.base import Store

SHIPPED = "dada"
UNLIMITED = 2**50
LEAST_IDLE_SECONDS, IDLE_STEPS = 3600, 5


class Scorer(Protocol):
    """The part of `Streams` that can be spread over a cluster."""

    def append_arrays(
        self,
        streams: Sequence[str],
        times: Floats,
        values: Floats,
        model: str,
        options: StreamOptions,
        labels: Sequence[Labels],
    ) -> Newest: ...

    def tidy(self) -> None: ...


@dataclass(frozen=True)
class Scoring:
    """All that a process needs to score a config's series. It holds no credentials."""

    models: dict[str, bytes]
    model_of: dict[str, str]
    """By rule. A model is named by its content, so a rule starts afresh when its folder is fitted again."""
    settings: StreamSettings

    @classmethod
    def of(cls, config: Config) -> Self:
        read, models, model_of = cache(read_model), {}, {}
        for rule in config.rules:
            packed = read(rule.model)
            model_of[rule.name] = name = _model_name(rule.model) if rule.model else SHIPPED
            models[name] = packed
        idle_seconds = max(LEAST_IDLE_SECONDS, *(IDLE_STEPS * rule.step for rule in config.rules))
        # Every series is scored at every step, so all must stay in memory. Each rule's `max_series` is the limit.
        return cls(
            models, model_of, StreamSettings(max_streams=UNLIMITED, cache_bytes=UNLIMITED, idle_seconds=idle_seconds)
        )

    def open(self, store: Store) -> Streams:
        return Streams(store, Models(self.models, store), self.settings)


def _model_name(folder: str) -> str:
    """From the manifest as it was saved, which holds the weights' checksums. An upgrade does not change that."""
    return hashlib.sha256(storage.read_bytes(storage.join(folder, MANIFEST))).hexdigest()[:16]


def _name_of(stream: str, labels: Mapping[str, str]) -> str:
    """As `detect` names the series, so that exported feedback labels its data."""
    own = {name: value for name, value in labels.items() if name != RULE_LABEL}
    return series_name(own) if own else stream


class Services:
    def __init__(
        self,
        config: Config,
        scoring: Scoring,
        store: Store,
        receivers: Mapping[str, Receiver],
        scorer: Scorer | None = None,
    ) -> None:
        """Without a `scorer`, series are scored in this process."""
        self.store, self.receivers, self.model_of = store, receivers, scoring.model_of
        self.streams = scoring.open(store)
        self.scorer = scorer or self.streams
        self._rules: dict[str, Rule] = {rule.name: rule for rule in config.rules}
        self.book = Book(store, self._group_of, self.streams.recent, _name_of)

    def _group_of(self, stream: str, labels: Mapping[str, str]) -> Labels | None:
        rule = self._rules.get(labels.get(RULE_LABEL, ""))
        if rule is None or (shared := group_labels(labels, rule.group_by)) is None:
            return None
        return shared | {RULE_LABEL: rule.name}
