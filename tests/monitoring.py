"""A shop's metrics for a real Prometheus, a stand-in server for faults, and a watcher whose clock a test sets."""

import json
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx
import numpy as np

from offbeat.monitor.config import parse_config
from offbeat.monitor.labels import series_name
from offbeat.monitor.prometheus import Prometheus
from offbeat.monitor.receivers import receivers_of
from offbeat.monitor.replay import Recorder, SetClock
from offbeat.monitor.services import Scoring, Services
from offbeat.monitor.watcher import Watcher
from offbeat.streams.stores import open_store
from programs import prometheus_server

STEP, ROWS, LIVE = 60, 900, 800
ORIGIN = (int(time.time()) // 86_400 - 2) * 86_400
OLD_OUTAGE, OUTAGE, LATER_OUTAGE = slice(600, 620), slice(810, 825), slice(870, 880)
ODD = 'a"b\\c\n<script>{{x}}é'


def at(row):
    return ORIGIN + STEP * row


def samples(metric, values, times=None, **labels):
    """A masked value is no sample."""
    name, times = series_name({"__name__": metric, **labels}), at(np.arange(ROWS)) if times is None else times
    pairs = zip(np.ma.asarray(values).tolist(), times.tolist(), strict=True)
    return [f"{name} {'NaN' if value != value else value} {moment}" for value, moment in pairs if value is not None]


def shop():
    rng = np.random.default_rng(0)

    def traffic(*outages, absent=slice(0), nan=slice(0)):
        values = np.ma.array(100 + 20 * np.sin(np.arange(ROWS) / 230) + rng.normal(0, 2, ROWS)).round(2)
        for outage in outages:
            values[outage] *= 0.1
        values[nan], values[absent] = np.nan, np.ma.masked
        return values

    lines = []
    for zone in range(15):
        lines += samples("requests", traffic(OUTAGE), service="cart", zone=f"z{zone}")
    for zone in range(2):
        lines += samples("requests", traffic(OLD_OUTAGE, LATER_OUTAGE), service="search", zone=f"z{zone}")
    lines += samples("pods", traffic(absent=slice(805, None)), app="api", pod="old")
    lines += samples("pods", traffic(OUTAGE, absent=slice(803)), app="api", pod="new")
    lines += samples("nodes", traffic(absent=OUTAGE), node="stops")
    lines += samples("nodes", traffic(nan=OUTAGE), node="nan")
    lines += samples("nodes", traffic(), node="steady")
    lines += samples("dies", traffic(OUTAGE, absent=slice(813, None)), node="dies")
    lines += samples("dies", traffic(), node="steady")
    lines += samples("odd", traffic(OUTAGE), path=ODD, rule="theirs", alertname="theirs")
    for zone in range(3):
        totals = np.ma.array((STEP * traffic()).cumsum().round())
        totals[OUTAGE] = np.ma.masked
        lines += samples("hits_total", totals, zone=f"z{zone}")
    return lines


@contextmanager
def shop_server(folder):
    """A sample lasts for one step, as if a stale marker followed the last."""
    with prometheus_server(folder, shop(), "--query.lookback-delta=30s", "--query.max-samples=50000") as url:
        yield url


class StandIn(ThreadingHTTPServer):
    """Passes GETs on to `target` and keeps what is posted. `fault(reply, params)` may change or replace a reply."""

    def __init__(self, target=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.url = target, f"http://127.0.0.1:{self.server_port}"
        self.fault, self.posted, self.requests = None, [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(get(self.server.target + self.path).json() if self.server.target else {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.server.fault:
            self.server.posted.append(body)
        self.answer({})

    def answer(self, reply):
        """A fault gives nothing, having changed the reply; or else a status, a body and headers."""
        self.server.requests.append(self.headers)
        fault = self.server.fault and self.server.fault(reply, dict(parse_qsl(urlsplit(self.path).query)))
        status, body, headers = fault or (200, reply, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@cache
def _client():
    return httpx.Client(trust_env=False)


def get(url, **options):
    return _client().get(url, **options)


def unavailable(reply, params):
    return 503, b"", {}


def config_for(prometheus, *rules, **others):
    defaults = {"name": "traffic", "query": "requests", "step": "1m", "backfill": "1d"}
    return {"prometheus": {"url": prometheus}, "rules": [defaults | rule for rule in rules or [{}]], **others}


class Driven:
    """A watcher, with every alert that it has sent."""

    def __init__(self, fields, state=":memory:", scorer=None):
        self.config, self.recorder = parse_config(fields), Recorder()
        self.store = open_store(str(state)) if not hasattr(state, "commit") else state
        self._scorer, self.clock = scorer, SetClock()
        self.restart()

    def restart(self, fields=None):
        self.config = parse_config(fields) if fields else self.config
        scoring, receivers = Scoring.of(self.config), receivers_of(self.config) | {"test": self.recorder}
        services = Services(self.config, scoring, self.store, receivers, self._scorer)
        self.watcher = Watcher(self.config, Prometheus(self.config.prometheus), services, self.clock)
        self.book = services.book

    def tick(self, first, last=None):
        for row in range(first, (last or first) + 1):
            self.clock.now = at(row) + STEP / 2
            for watch in self.watcher.rules:
                self.watcher.tick(watch)
        return self

    @property
    def alerts(self):
        return list(self.recorder.alerts.values())

    @property
    def story(self):
        """Each alert's labels, and the rows at which it fired and resolved."""
        return [(alert.labels, row_of(alert.fired_at), row_of(alert.resolved_at)) for alert in self.alerts]


def row_of(moment):
    return moment and int(moment - ORIGIN) // STEP
