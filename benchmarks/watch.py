"""The watcher at scale: back-fill speed, time for each tick, and memory.

It runs the whole tick (HTTP, parsing, scoring, the store, incidents and alerts) and moves the clock a step at a time.
A second process stands in for Prometheus, which could not be loaded with this much data in a reasonable time. It shares
the cores, and its time is included.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import orjson
from common import show

STEP, FIRST_STEP, ZONES = 60, 30_000_000, 20
OUTAGE_EVERY, OUTAGE_STEPS = 50, 15


class QueryRange(BaseHTTPRequestHandler):
    """Daily cycles with noise. Every 50 steps, all zones of another service fall to a tenth."""

    def do_GET(self):
        asked, count = dict(parse_qsl(urlsplit(self.path).query)), self.server.series
        steps = np.arange(int(asked["start"]) // STEP, int(asked["end"]) // STEP + 1)
        services = np.arange(count) // ZONES
        noise = np.stack([np.random.default_rng(step).normal(1, 0.03, count) for step in steps], 1)
        values = (100 + services[:, None]) * (2 + np.sin(2 * np.pi * steps / 1440 + services[:, None])) * noise
        is_down = (steps - FIRST_STEP) // OUTAGE_EVERY % max(services[-1] + 1, 100) == services[:, None]
        values[is_down & (steps % OUTAGE_EVERY < OUTAGE_STEPS)] *= 0.1
        pairs = np.stack([np.broadcast_to(steps * float(STEP), values.shape), values], 2)
        result = b",".join(
            b'{"metric":{"job":"shop","service":"service-%d","zone":"zone-%d"},"values":%s"]]}'
            % (*divmod(row, ZONES), _quoted(orjson.dumps(own, option=orjson.OPT_SERIALIZE_NUMPY)))
            for row, own in enumerate(pairs)
        )
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"status":"success","data":{"resultType":"matrix","result":[%s]}}' % result)

    def log_message(self, *_):
        pass


def _quoted(pairs):
    """Prometheus writes whole times, and values as text."""
    return pairs[:-2].replace(b".0,", b',"').replace(b"],", b'"],')


def serve(series, port):
    server = HTTPServer(("127.0.0.1", 0), QueryRange)
    server.series = series
    port.send(server.server_port)
    server.serve_forever()


def measure(options, url, state):
    from offbeat.monitor.config import parse_config
    from offbeat.monitor.exposition import Exposition
    from offbeat.monitor.prometheus import Prometheus
    from offbeat.monitor.replay import Recorder, SetClock
    from offbeat.monitor.services import Scoring, Services
    from offbeat.monitor.watcher import Watcher
    from offbeat.pipeline.detect import warm_up
    from offbeat.streams.stores import open_store

    warm_up(causal=True)
    rule = {"name": "traffic", "query": "traffic", "step": "1m", "backfill": options.backfill, "group_by": ["service"]}
    config = parse_config({"prometheus": {"url": url}, "rules": [rule | {"max_series": options.series}]})
    recorder, clock = Recorder(), SetClock()
    services = Services(config, Scoring.of(config), open_store(state), {"recorder": recorder})
    watcher = Watcher(config, Prometheus(config.prometheus), services, clock)
    (watch,), exposition = watcher.rules, Exposition(watcher)

    def tick(number):
        clock.now = STEP * (FIRST_STEP + number + 0.5)
        wall, cpu = time.perf_counter(), time.process_time()
        watcher.tick(watch)
        assert not watcher.health.failures, watcher.health.failures
        ticked, cpu = time.perf_counter(), time.process_time() - cpu
        exposition.text(clock.now)
        return ticked - wall, cpu, time.perf_counter() - ticked

    (wall, cpu, _), points = tick(0), watch.counts.points
    show(
        [{"back-filled points": points, "seconds": wall, "points/s": points / wall, "points/CPU second": points / cpu}]
    )
    times = np.array([tick(number) for number in range(1, options.ticks + 1)])
    names = ("tick", "tick, CPU", "/metrics")
    show(
        [
            {"seconds": name, "p50": np.median(own), "p99": np.percentile(own, 99), "most": own.max()}
            for name, own in zip(names, times.T, strict=True)
        ]
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    sizes = {
        "peak memory, GB": peak / 1e9,
        "state on disk, GB": sum(f.stat().st_size for f in Path(state).iterdir()) / 1e9,
    }
    show([{"series": len(watch.roster.members), "ticks": options.ticks, "alerts": len(recorder.alerts)} | sizes])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=20_000)
    parser.add_argument("--ticks", type=int, default=600)
    parser.add_argument("--backfill", default="1d")
    parser.add_argument("--folder", help="Where the SQLite file goes. Default: the system's temporary folder.")
    options = parser.parse_args()
    receiving, sending = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(options.series, sending), daemon=True).start()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        measure(options, f"http://127.0.0.1:{receiving.recv()}", folder)
