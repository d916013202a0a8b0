"""The routes over real HTTP and real stores. Each server here is what one replica runs."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import offbeat
from offbeat import InputError
from offbeat.serving.settings import MAX_BODY_BYTES
from offbeat.streams.stores import open_store
from programs import free_port, redis_server, wait_until
from samples import frame, sines, spiked
from servers import VALUES, assert_as_the_library, library_scores, points, replica, send


def test_detect_takes_json_or_a_file_and_never_a_path(client, tmp_path):
    by_json = client.post("/v1/detect", json={"values": VALUES.tolist()}).json()
    by_file = client.post("/v1/detect", content=frame(VALUES).to_csv(sep=";", decimal=",").encode("utf-16")).json()
    for reply, rows in ((by_json, VALUES), (by_file, frame(VALUES))):
        np.testing.assert_allclose(reply["scores"], offbeat.detect(rows).scores.score, atol=1e-4)
    assert (by_json["events"][0]["peak"], by_file["events"][0]["peak"]) == (500, "2026-03-01T08:20:00")
    assert client.post("/v1/detect?direction=down", json={"values": VALUES.tolist()}).json()["events"] == []
    frame(VALUES).to_csv(tmp_path / "secret.csv")
    assert client.post("/v1/detect", content=str(tmp_path / "secret.csv")).status_code == 422
    assert client.post(f"/v1/detect?model={tmp_path}", json={"values": [1] * 50}).status_code == 404


def test_replicas_that_take_turns_forget_and_restart_give_the_librarys_scores(state):
    with replica(state) as first, replica(state, cache_bytes=0) as forgetful:
        turns = zip(itertools.cycle([first, first, forgetful]), range(0, 1400, 70))
        replies = [send(one, start, start + 70) for one, start in turns]
    with replica(state) as restarted:
        replies.append(send(restarted, 1400, 1500))
        assert restarted.post("/v1/streams/a", json=points(0, 1)).status_code == 409
        assert send(restarted, 490, 560) == replies[7] | {"points": 1500}
        assert send(restarted, 0, 1, "/v1/streams/new")["status"] == "warming_up"
    assert (replies[0]["scores"][0], replies[2]["status"]) == (None, "scoring")
    assert_as_the_library([score for reply in replies for score in reply["scores"]])


def test_the_largest_floats_are_missing_as_in_the_library(client):
    values = spiked(VALUES[:400], 200, size=1.7e308)
    reply = client.post("/v1/streams/a", json=points(0, 400, values)).raise_for_status().json()
    np.testing.assert_allclose(np.array(reply["scores"], float), library_scores(values), atol=1e-4)
    assert reply["events"] == []


def test_a_retry_counts_once_and_a_conflict_stores_nothing(state):
    with replica(state) as client:
        first = send(client, 0, 200)
        assert send(client, 0, 200) == first
        assert send(client, 150, 210)["scores"][:50] == first["scores"][150:]
        for body, message in (
            (points(205, 215, VALUES + 1), "other values"),
            ({"values": [[0, 0]], "timestamps": [1e9 + 30]}, "late"),
            ({"values": [[0, 0]], "timestamps": ["2099-01-01"]}, "years after"),
            (points(210, 211, VALUES[:, 0]), "channels"),
        ):
            reply = client.post("/v1/streams/a", json=body)
            assert (reply.status_code, message in reply.text) == (409, True)
        assert client.get("/v1/streams/a").json()["points"] == 210


def test_racing_replicas_cannot_fork_a_stream(state):
    with replica(state) as one, replica(state) as other, ThreadPoolExecutor(2) as pool:
        winners = []
        for start in range(0, 200, 10):
            versions = [points(start, start + 10, VALUES + offset) for offset in (0, 0.5)]
            replies = list(
                pool.map(lambda client, body: client.post("/v1/streams/a", json=body), [one, other], versions)
            )
            assert sorted(reply.status_code for reply in replies) == [200, 409]
            winners += [(body, reply.json()) for body, reply in zip(versions, replies, strict=True) if reply.is_success]
    expected = library_scores([row for body, _ in winners for row in body["values"]])
    np.testing.assert_allclose(np.array([reply["scores"] for _, reply in winners], float).ravel(), expected, atol=1e-4)


def test_an_event_carries_on_from_one_request_to_the_next(client):
    values = spiked(VALUES, 500, 501, channel=1, size=10)
    send(client, 0, 500)
    (first,), (second,) = (
        client.post("/v1/streams/a", json=points(row, row + 1, values)).json()["events"] for row in (500, 501)
    )
    assert first["start"] == second["start"] == first["end"] < second["end"]
    assert (first["id"], first["channels"][0]) == (second["id"], "1")


def test_one_bad_stream_does_not_fail_a_bulk_request(state):
    with replica(state, max_streams=3) as client:
        bad = [{"id": "x", "values": ["high"], "timestamps": [1]}, 7, {"id": "s/0"} | points(0, 1)]
        streams = [{"id": f"s/{number}"} | points(0, 120) for number in range(4)]
        results = client.post("/v1/streams", json={"streams": streams + bad}).json()["streams"]
        assert [result.get("error") for result in results] == [None, None, None, 409, 422, 422, 422]
        assert_as_the_library(results[2]["scores"])
        assert client.get("/v1/streams?limit=2").json() == {"streams": ["s/0", "s/1"], "next": "s/1", "total": 3}
        assert [client.delete("/v1/streams/s/1").status_code for _ in range(2)] == [204, 404]
        assert client.get("/v1/streams?after=s/0").json()["streams"] == ["s/2"]
        assert send(client, 0, 1, "/v1/streams/s/1")["points"] == 1


def test_a_stream_stays_with_its_model_after_the_model_changes(state, tmp_path):
    old, new = (offbeat.create("maf-lstm", "debug", seed=seed).fit(sines(200, 2)) for seed in (0, 1))
    models = [f"pumps={tmp_path / 'model'}", f"other={tmp_path / 'model'}"]
    old.save(tmp_path / "model")
    with replica(state, models=models) as client:
        scores = send(client, 0, 300)["scores"]
        assert client.post("/v1/streams/a?model=other", json=points(300, 301)).status_code == 409
    new.save(tmp_path / "model")
    with replica(state, models=models) as client:
        assert_as_the_library(scores + send(client, 300, 400)["scores"], old)
        assert_as_the_library(send(client, 0, 100, "/v1/streams/b?model=other")["scores"], new)


def metric(client, name):
    """Its samples, from all replicas."""
    return [float(line.split()[-1]) for line in client.get("/metrics").text.splitlines() if line.startswith(name)]


def test_any_replicas_metrics_cover_the_others(tmp_path):
    with replica(str(tmp_path)) as client, replica(str(tmp_path)) as scraped:
        send(client, 0, 510)
        wait_until(
            lambda: metric(scraped, "offbeat_request_seconds_bucket") and metric(scraped, "offbeat_points_total")
        )
        assert metric(scraped, 'offbeat_points_total{mode="streams"') == [510]
        assert metric(scraped, "offbeat_streams ") == [1]
        assert sum(metric(scraped, "offbeat_alarms_total")) > 0


def test_an_idle_stream_leaves_memory_and_goes_on_later(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("offbeat.durable.cache.time", clock)
    with replica(str(tmp_path), idle_seconds=60) as client:
        scores = send(client, 0, 510)["scores"]
        wait_until(lambda: metric(client, "offbeat_streams_in_memory") == [1])
        clock.monotonic = lambda: 61
        wait_until(lambda: metric(client, "offbeat_streams_in_memory") == [0])
        assert_as_the_library(scores + send(client, 510, 600)["scores"])


def test_a_store_that_is_down_gives_503_and_loses_nothing(tmp_path):
    port = free_port()
    with ExitStack() as stack:
        with redis_server(tmp_path, port) as url:
            client = stack.enter_context(replica(url))
            scores = send(client, 0, 150)["scores"]
        reply = client.post("/v1/streams/a", json=points(150, 200))
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        with redis_server(tmp_path, port):
            wait_until(lambda: client.get("/healthz").is_success)
            assert_as_the_library(scores + send(client, 150, 200)["scores"])


def test_state_from_a_newer_release_is_refused(state):
    open_store(state).put("meta", "format_version", b"99")
    with pytest.raises(InputError, match="Upgrade"):
        open_store(state)


def test_a_key_guards_all_but_health(tmp_path):
    with replica(str(tmp_path), api_key="sesame") as client:
        assert [client.get(path).status_code for path in ("/healthz", "/v1/streams", "/metrics")] == [200, 401, 401]
        assert client.get("/v1/streams", headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.get("/v1/streams", headers={"Authorization": "Bearer sesame"}).status_code == 200


@pytest.mark.parametrize("headers", [{"Host": "rebound.example"}, {"Origin": "https://other.example"}])
def test_without_a_key_other_sites_are_refused(client, headers):
    assert client.get("/v1/streams", headers=headers).status_code == 403


def test_limits_give_quick_refusals(client):
    assert client.post("/v1/detect", content=b"1" * (MAX_BODY_BYTES + 1)).status_code == 413
    assert client.post("/v1/detect", content=b"1\n" * 10_000_001).status_code == 413
    assert client.post("/v1/streams/a", json={"values": [0] * 250_001, "timestamps": [0]}).status_code == 413
    assert client.post("/v1/streams/a", json={"values": [[0] * 101], "timestamps": [0]}).status_code == 422


def test_schemathesis_finds_no_server_error(client, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json", "--seed", "0"]
    checks = ["--checks", "not_a_server_error,response_schema_conformance", "--max-examples", "25"]
    done = subprocess.run(
        [*command, *checks, "--phases", "coverage,fuzzing"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
