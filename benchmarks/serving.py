"""The server over HTTP on loopback, storage included. Run it under scripts/loopback."""

import argparse
import tempfile

import httpx
import numpy as np
import orjson
import psutil
from common import half_space_trees, show, telemetry, timed
from ray import serve

import offbeat
from offbeat.cluster.runtime import connect
from offbeat.serving.deployments import serving
from offbeat.serving.models import read_models
from offbeat.serving.settings import Settings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--state", help="A redis:// URL. Default: a temporary SQLite file.")
parser.add_argument("--streams", type=int, default=5000)
parser.add_argument("--ticks", type=int, default=600, help="Over 256, so that every stream's snapshots count.")
parser.add_argument("--singles", type=int, default=1000, help="Requests of one point, for latency.")
parser.add_argument("--rows", type=int, default=1_000_000, help="For /v1/detect.")
options = parser.parse_args()

PORT, STREAMS, WARM_ROWS, TICKS, SINGLES = 8123, options.streams, 256, options.ticks, options.singles
VALUES = telemetry(WARM_ROWS + TICKS + SINGLES, STREAMS).T.round(4)
client = httpx.Client(base_url=f"http://127.0.0.1:{PORT}", timeout=300)


def post(path, body):
    return client.post(path, content=body if isinstance(body, bytes) else orjson.dumps(body)).raise_for_status().content


def points(streams, start, stop):
    times, values = list(range(60 * start, 60 * stop, 60)), VALUES[streams, start:stop].tolist()
    return [
        {"id": str(stream), "values": own, "timestamps": times} for stream, own in zip(streams, values, strict=True)
    ]


def bulk(streams, start, stop):
    replies = orjson.loads(post("/v1/streams", {"streams": points(streams, start, stop)}))["streams"]
    assert all(reply["status"] == "scoring" for reply in replies)


def rate(name, count, times, **more):
    milliseconds = {"p50 ms": 1000 * np.median(times), "p99 ms": 1000 * np.quantile(times, 0.99)}
    return {"what": name, "points/s": count / np.mean(times)} | milliseconds | more


def latency(name, send):
    return rate(name, 1, [timed(send, row)[1] for row in range(WARM_ROWS + TICKS, WARM_ROWS + TICKS + SINGLES)])


def batch(large):
    """The library and the route in turn, so that both meet the same conditions. The client's JSON is not timed."""
    body = orjson.dumps({"values": large.tolist()})
    times = np.array([(timed(offbeat.detect, large)[1], timed(post, "/v1/detect", body)[1]) for _ in range(6)])[1:]
    for name, own in zip(("offbeat.detect", "/v1/detect"), times.T, strict=True):
        yield rate(f"{name}, {len(large):,} rows", len(large), own)


def memory():
    """Of the server with all of Ray, counting shared pages once."""
    return sum(process.memory_full_info().pss for process in psutil.Process().children(recursive=True)) / 2**30


@serve.deployment(ray_actor_options={"num_cpus": 0}, logging_config={"enable_access_log": False})
async def empty(request):
    return {}


rows = [{"what": "River's HalfSpaceTrees, in process, nothing stored", "points/s": half_space_trees()}]
with tempfile.TemporaryDirectory() as folder, connect():
    settings = Settings(state=options.state or folder)
    with serving(settings, read_models([]), "127.0.0.1", PORT):
        for first in range(0, STREAMS, 500):
            bulk(range(first, min(first + 500, STREAMS)), 0, WARM_ROWS)
        times = [timed(bulk, range(STREAMS), row, row + 1)[1] for row in range(WARM_ROWS, WARM_ROWS + TICKS)]
        rows.append(rate(f"{STREAMS:,} warm streams, one point each, {TICKS} ticks", STREAMS, times, GB=memory()))
        rows.append(latency("one point", lambda row: post("/v1/streams/0", points([0], row, row + 1)[0])))
        rows += batch(telemetry(options.rows)[:, 0].round(4))
        serve.run(empty.bind(), name="empty", route_prefix="/empty")
        rows.append(latency("an empty Serve route", lambda row: post("/empty", {})))
show(rows)
