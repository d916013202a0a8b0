"""A body costs at most 20 times its unpacked size, beside the working memory that any request may use."""

import gzip
import io
import re
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offbeat
from servers import points, replica_process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads and limits another process's memory")

STREAM, BULK, DETECT = "/v1/streams/a", "/v1/streams", "/v1/detect"
WORKING_BYTES = 64 * 2**20
CAP_BYTES = 2**31
"""Of address space, which allocators reserve far more of than they use."""
ROWS = 250_000


def many(item, count):
    return b"[%s]" % b",".join([item] * count)


def rows(values, timestamps=b"null"):
    return b'{"values":%s,"timestamps":%s}' % (values, timestamps)


def honest_points():
    times = pd.date_range("2020", periods=ROWS, freq="min").strftime("%Y-%m-%dT%H:%M:%S")
    return orjson.dumps({"values": [[None]] * ROWS, "timestamps": times.tolist()})


def parquet(column):
    pq.write_table(pa.table({"name": column}), file := io.BytesIO(), store_schema=False)
    return file.getvalue()


def repeated_text():
    return pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])


def workbook():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 100_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<row><c t="s"><v>0</v></c></row>' * 50_000)
    return file.getvalue()


def long_label():
    series = {"metric": {"job": "x" * 10_000}, "values": [[time, "1"] for time in range(50_000)]}
    return orjson.dumps({"status": "success", "data": {"resultType": "matrix", "result": [series]}})


BODIES = {
    "a million bad timestamps": (STREAM, 413, lambda: rows(b"[1]", many(b'"x"', 10**6))),
    "bad values and timestamps": (STREAM, 422, lambda: rows(many(b'"x"', ROWS), many(b"true", ROWS))),
    "empty lists": (STREAM, 413, lambda: rows(many(b"[[[]]]", 10**6))),
    "unknown fields": (STREAM, 422, lambda: orjson.dumps({str(number): 0 for number in range(10**6)})),
    "bad streams": (BULK, 200, lambda: b'{"streams":%s}' % many(rows(b'["x"]', b"[null]"), 20_000)),
    "honest points": (STREAM, 200, honest_points),
    "too many cells": (DETECT, 413, lambda: rows(many(b"0", 11 * 10**6))),
    "too many cells, compressed": (DETECT, 413, lambda: gzip.compress(rows(many(b"0", 11 * 10**6)), 1)),
    "empty objects": (DETECT, 413, lambda: many(b"{}", 3 * 10**6)),
    "one wide row": (DETECT, 413, lambda: b"[%s]" % many(b"0", 10**6)),
    "repeated columns": (DETECT, 413, lambda: orjson.dumps({"a": [0] * 10**6} | {f"c{n}": 0 for n in range(1900)})),
    "a repeated label": (DETECT, 200, long_label),
    "repeated text in a workbook": (DETECT, 413, workbook),
    "one long line": (DETECT, 413, lambda: b"x," * 2 * 10**6),
    "padded rows": (DETECT, 413, lambda: (b"1," * 1999 + b"1\n") * 5 + b"1\n" * 4900),
    "repeated text in Parquet": (DETECT, 413, lambda: parquet(repeated_text())),
    "nested text in Parquet": (DETECT, 413, lambda: parquet(pa.ListArray.from_arrays([0, 100_000], repeated_text()))),
    "a long list in Parquet": (DETECT, 413, lambda: parquet(pa.array([np.zeros(11 * 10**6, np.int8)]))),
}


def memory(process, kind):
    return 1024 * int(re.search(rf"{kind}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with replica_process(tmp_path_factory.mktemp("state")) as (process, client):
        for path in ("/v1/streams/warm", DETECT):
            client.post(path, json=points(0, 1700)).raise_for_status()
        client.post(DETECT, content=parquet(np.arange(99) % 7)).raise_for_status()
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (memory(process, "VmData") + CAP_BYTES,) * 2)
        yield process, client


@pytest.mark.parametrize("name", BODIES)
def test_a_body_costs_a_small_multiple_of_its_size(server, name):
    (process, client), (path, status, make) = server, BODIES[name]
    body, before = make(), memory(process, "VmRSS")
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    reply = client.post(path, content=body)
    assert reply.status_code == status, reply.text[:200]
    size = len(gzip.decompress(body) if "compressed" in name else body)
    assert memory(process, "VmHWM") - before < 20 * size + WORKING_BYTES


def test_short_rows_are_read_in_pieces(client, monkeypatch):
    monkeypatch.setattr("offbeat.serving.json_limits.FREE_BYTES", 1000)
    monkeypatch.setattr("offbeat.serving.json_uploads.LARGE_BYTES", 100)
    monkeypatch.setattr("offbeat.serving.json_uploads.PIECE_BYTES", 100)
    values = np.random.default_rng(0).integers(0, 9, (500, 2)).tolist()
    values[7][0] = None
    flat = {"values": [row[0] for row in values], "timestamps": list(range(10**9, 10**9 + 500))}
    for body in (values, {"values": values, "channels": ["a", "b"]}, flat):
        reply = client.post(DETECT, content=orjson.dumps(body)).raise_for_status()
        np.testing.assert_allclose(reply.json()["scores"], offbeat.detect(orjson.dumps(body)).scores.score, atol=1e-4)
    assert client.post(DETECT, content=orjson.dumps([*values, [1]])).status_code == 413
