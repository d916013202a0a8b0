"""The server over HTTP on loopback, storage included. Run it under scripts/loopback."""

import argparse
import tempfile
import time

import httpx
import numpy as np
import orjson
import psutil
from common import show, telemetry, timed
from ray import serve
from river.anomaly import HalfSpaceTrees

import offbeat
from offbeat.cluster.runtime import connect
from offbeat.serving.deployments import serving
from offbeat.serving.models import read_models
from offbeat.serving.settings import Settings

PORT, STREAMS, WARM_ROWS, TICKS, SINGLES = 8123, 5000, 256, 32, 1000
VALUES = telemetry(WARM_ROWS + TICKS + SINGLES, STREAMS).T.round(4)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--state", help="A redis:// URL. Default: a temporary SQLite file.")
client = httpx.Client(base_url=f"http://127.0.0.1:{PORT}", timeout=300)


def post(path, body):
    return orjson.loads(client.post(path, content=orjson.dumps(body)).raise_for_status().content)


def points(stream, start, stop):
    return {"id": str(stream), "values": VALUES[stream, start:stop].tolist(), "timestamps": list(range(start, stop))}


def bulk(streams, start, stop):
    replies = post("/v1/streams", {"streams": [points(stream, start, stop) for stream in streams]})["streams"]
    assert all(reply["status"] == "scoring" for reply in replies)


def latency(name, send):
    times = [1000 * timed(send, row)[1] for row in range(WARM_ROWS + TICKS, WARM_ROWS + TICKS + SINGLES)]
    return {
        "what": name,
        "points/s": 1000 / np.mean(times),
        "p50 ms": np.median(times),
        "p99 ms": np.quantile(times, 0.99),
    }


def memory():
    """Of the server with all of Ray, counting shared pages once."""
    return sum(process.memory_full_info().pss for process in psutil.Process().children(recursive=True)) / 2**30


def half_space_trees():
    model = HalfSpaceTrees(limits={"x": (-2, 2)})
    rows = [{"x": value} for value in telemetry(20_000)[:, 0]]
    seconds = timed(lambda: [(model.score_one(row), model.learn_one(row)) for row in rows])[1]
    return {"what": "River's HalfSpaceTrees, in process, nothing stored", "points/s": len(rows) / seconds}


@serve.deployment(ray_actor_options={"num_cpus": 0}, logging_config={"enable_access_log": False})
async def empty(request):
    return {}


large = telemetry(1_000_000)[:, 0].round(4)
offbeat.detect(large[:100_000])
rows = [
    {"what": "offbeat.detect, 1,000,000 rows", "points/s": len(large) / timed(offbeat.detect, large)[1]},
    half_space_trees(),
]
with tempfile.TemporaryDirectory() as folder, connect():
    settings = Settings(state=parser.parse_args().state or folder)
    with serving(settings, read_models([]), "127.0.0.1", PORT):
        post("/v1/detect", {"values": large[:100_000].tolist()})
        for first in range(0, STREAMS, 500):
            bulk(range(first, first + 500), 0, WARM_ROWS)
        started = time.perf_counter()
        for row in range(WARM_ROWS, WARM_ROWS + TICKS):  # one whole block, so the network's turn is in it
            bulk(range(STREAMS), row, row + 1)
        rate = STREAMS * TICKS / (time.perf_counter() - started)
        rows.append({"what": f"{STREAMS:,} warm streams, one point each", "points/s": rate, "GB": memory()})
        rows.append(latency("one point", lambda row: post("/v1/streams/0", points(0, row, row + 1))))
        seconds = timed(post, "/v1/detect", {"values": large.tolist()})[1]
        rows.append({"what": "/v1/detect, 1,000,000 rows", "points/s": len(large) / seconds})
        serve.run(empty.bind(), name="empty", route_prefix="/empty")
        rows.append(latency("an empty Serve route", lambda row: post("/empty", {})))
show(rows)
