"""Prometheus metrics. Replicas leave theirs in the store, so that whichever one is scraped answers for all."""

import time
import uuid
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from offbeat.streams.stores.base import Store, UnavailableError

HEARTBEAT_SECONDS = 30
FORGET_SECONDS = 120


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store, self._replica, self._own = store, uuid.uuid4().hex[:8], CollectorRegistry()
        self._published = (b"", 0.0)
        self.requests = Counter("offbeat_requests", "Requests answered.", ["route", "status"], registry=self._own)
        self.latency = Histogram("offbeat_request_seconds", "Time to answer.", ["route"], registry=self._own)
        self._live_streams = Gauge("offbeat_streams_in_memory", "Streams in a replica's memory.", registry=self._own)
        self._points = Counter("offbeat_points", "Rows scored.", ["mode"], registry=self._own)
        self._alarms = Counter("offbeat_alarms", "Rows that scored above 1.", ["mode"], registry=self._own)

    def count_scores(self, mode: str, points: int, alarms: int) -> None:
        self._points.labels(mode).inc(points)
        self._alarms.labels(mode).inc(alarms)

    def count_live(self, streams: int) -> None:
        self._live_streams.set(streams)

    def publish(self) -> None:
        text, now = generate_latest(self._own), time.time()
        if text != self._published[0] or now - self._published[1] > HEARTBEAT_SECONDS:
            self._store.put("metrics", self._replica, b"%d\n%s" % (now, text))
            self._published = text, now

    def exposition(self) -> bytes:
        with suppress(UnavailableError):  # a full store can still be read
            self.publish()
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for replica, published in self._store.all("metrics").items():
            stamp, _, text = published.decode().partition("\n")
            if time.time() - int(stamp) > FORGET_SECONDS:
                with suppress(UnavailableError):
                    self._store.put("metrics", replica, None)
                continue
            for family in text_string_to_metric_families(text):
                merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                merged.samples += [
                    sample._replace(labels=sample.labels | {"replica": replica}) for sample in family.samples
                ]
        yield from (family for name, family in families.items() if not name.endswith("_created"))
        yield GaugeMetricFamily("offbeat_streams", "Streams in the store.", self._store.count())
