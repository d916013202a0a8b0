"""What a client sends is honoured or refused, never ignored."""

import gzip
import json
from urllib.parse import urlencode

import numpy as np
import orjson
import pandas as pd
import pytest

import offbeat
from offbeat.alarms.budget import Budget
from offbeat.serving.settings import Settings
from offbeat.serving.stream_bodies import read_bulk
from samples import sines, spiked
from servers import library_scores, points, replica, send

PATH = "/v1/streams/a"
OPTIONS = {
    "budget": "1/week",
    "direction": "down",
    "min_deviation": 2.5,
    "min_duration": "15min",
    "timezone": "Europe/Berlin",
    "counters": ["0"],
    "gauges": ["1"],
}


def test_every_route_refuses_an_unknown_option(client):
    send(client, 0, 1)
    routes = [(method, path) for path, route in client.get("/openapi.json").json()["paths"].items() for method in route]
    for method, path in [*routes, ("get", "/docs"), ("get", "/openapi.json")]:
        reply = client.request(method, path.replace("{id}", "a") + "?colour=red")
        assert (reply.status_code, "option" in reply.text) == (422, True), path
    assert client.request("DELETE", PATH, json={"after": 0}).status_code == 422
    for path in (PATH, "/v1/detect"):
        assert "2 times" in client.post(f"{path}?direction=up&direction=down", json=points(1, 99)).text
    assert client.get(PATH).json()["points"] == 1


def test_every_body_refuses_an_unknown_field(client):
    body = points(0, 99) | {"colour": "red"}
    text = json.dumps(body)
    for reply in (
        client.post(PATH, json=body),
        client.patch(PATH, json={"rewind_to": 0, "colour": "red"}),
        client.post("/v1/streams", json={"streams": [points(0, 1) | {"id": "a"}], "colour": "red"}),
        *(
            client.post("/v1/detect", content=one)
            for one in (text, text.encode("utf-16"), gzip.compress(text.encode()))
        ),
    ):
        assert (reply.status_code, "no field 'colour'" in reply.text) == (422, True)
    assert client.post("/v1/streams", json={"streams": [body | {"id": "a"}]}).json()["streams"][0]["error"] == 422
    assert client.post(PATH, json=points(0, 1) | {"id": "b"}).status_code == 422
    assert client.post(f"{PATH}?direction=up", json=points(0, 1) | {"direction": "down"}).status_code == 422
    assert client.get("/v1/streams").json()["total"] == 0


def test_ids_that_would_decode_alike_are_refused(state):
    with replica(state) as client:
        for name in ("%FF", "%FE", "%ED%A0%80", "a%0A"):
            for method in ("POST", "PATCH", "GET", "DELETE"):
                assert client.request(method, f"/v1/streams/{name}").status_code == 422
            assert client.post(f"/v1/streams/{name}", json=points(0, 1)).status_code == 422
        assert client.get("/v1/streams?after=%FF").status_code == 422
        for name in (b"\xff", rb"\ud800"):
            body = b'{"streams": [{"id": "%s", "values": [1], "timestamps": [1]}]}' % name
            assert client.post("/v1/streams", content=body).status_code == 422
        send(client, 0, 1, "/v1/streams/%EF%BF%BD")
        assert client.get("/v1/streams").json()["streams"] == ["\ufffd"]


def test_a_streams_model_field_is_honoured(state, tmp_path):
    offbeat.load().save(tmp_path / "model")
    with replica(state, models=[f"{name}={tmp_path / 'model'}" for name in ("first", "second", "third")]) as client:
        client.post(PATH, json=points(0, 1) | {"model": "second"}).raise_for_status()
        fields = {"a": {"model": "first"}, "b": {"model": "second"}, "c": {}, "d": {"model": "none"}}
        streams = [points(1, 2) | {"id": name} | own for name, own in fields.items()]
        results = client.post("/v1/streams?model=third", json={"streams": streams}).json()["streams"]
        assert [result.get("error") for result in results] == [409, None, None, 404]
        assert [client.get(f"/v1/streams/{name}").json()["model"] for name in "abc"] == ["second", "second", "third"]


def test_options_are_fixed_when_a_stream_is_created(state):
    with replica(state) as client:
        client.post(PATH, params=OPTIONS, json=points(0, 1)).raise_for_status()
        client.post("/v1/streams/b", json=points(0, 1) | OPTIONS).raise_for_status()
        client.post("/v1/streams", json={"streams": [points(0, 1) | OPTIONS | {"id": "c"}]})
        client.post("/v1/streams", params=OPTIONS, json={"streams": [points(0, 1) | {"id": "d"}]})
        send(client, 0, 1, "/v1/streams/plain")
    with replica(state, budget="1/day") as client:
        assert all(client.get(f"/v1/streams/{name}").json()["options"] == OPTIONS for name in "abcd")
        send(client, 1, 2)
        client.post(PATH, json=points(2, 3) | {"budget": "1 per week", "min_duration": "900s"}).raise_for_status()
        defaults = client.get("/v1/streams/plain").json()["options"]
        assert (defaults["budget"], defaults["direction"], defaults["timezone"]) == ("0.5", "both", "UTC")
        client.post("/v1/streams/plain", json=points(1, 2) | defaults | {"budget": "1/20000"}).raise_for_status()
        for name in OPTIONS:
            for path, value in ((PATH, defaults[name]), ("/v1/streams/plain", OPTIONS[name])):
                reply = client.post(path, json=points(3, 4) | {name: [] if value is None else value})
                assert (reply.status_code, name in reply.text) == (409, True)
        assert client.get(PATH).json()["points"] == 3


def test_bad_options_create_no_stream(client):
    for name, values in {
        "budget": ["often", 0, -1, "1e-320", "1/" + "9" * 40, True],
        "direction": ["sideways", ""],
        "min_deviation": [-1, "nan", "inf"],
        "min_duration": ["soon", "-5min", "nan", "", -1, 1.5, "9" * 30 + "h"],
        "timezone": ["Mars/Olympus", "Europe", "../../etc/passwd", "zone.tab", ""],
        "counters": [["none"]],
    }.items():
        for value in values:
            assert client.post(PATH, json=points(0, 1) | {name: value}).status_code == 422, value
            assert client.post(PATH, params={name: value}, json=points(0, 1)).status_code == 422, value
    assert "both" in client.post(PATH, json=points(0, 1) | {"counters": ["0"], "gauges": ["0"]}).text
    assert client.get("/v1/streams").json()["total"] == 0


def send_hourly(client, path, values, stops):
    """From the week before the clocks change in Europe. Gives the scores."""
    scores = []
    for stop in stops:
        times = [1.7425e9 + 3600 * row for row in range(len(scores), stop)]
        body = {"values": values[len(scores) : stop].tolist(), "timestamps": times}
        scores += client.post(path, json=body).raise_for_status().json()["scores"]
    return np.array(scores, float)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("budget", "20"),
        ("budget", "1/week"),
        ("direction", "down"),
        ("min_deviation", 100),
        ("min_duration", "5h"),
        ("timezone", "Europe/Berlin"),
        ("counters", ["1"]),
        ("gauges", ["1"]),
    ],
)
def test_each_option_acts_as_in_the_library_and_on_replay(tmp_path, name, value):
    values = spiked(sines(400, 2, period=24), 380, size=20)
    values[:, 1] = (values[:, 1] + 5).cumsum()
    with replica(str(tmp_path), cache_bytes=0) as client:
        scores = send_hourly(client, f"{PATH}?{urlencode({name: value}, doseq=True)}", values, (20, 300, 370, 400))
        assert not np.allclose(scores, send_hourly(client, "/v1/streams/b", values, [400]), equal_nan=True)
    np.testing.assert_allclose(scores, library_scores(values, origin=1.7425e9, step=3600, **{name: value}), atol=1e-4)


def test_a_stream_keeps_the_servers_budget_in_time(tmp_path):
    values = sines(300, 1)
    with replica(str(tmp_path), budget="1/week") as client:
        send_hourly(client, PATH, values, [100])
    with replica(str(tmp_path)) as client:
        assert client.get(PATH).json()["options"]["budget"] == "1/week"
        scores = send_hourly(client, PATH, values, [300])
    np.testing.assert_allclose(scores, library_scores(values, origin=1.7425e9, step=3600, budget="1/week"), atol=1e-4)


def test_a_servers_budget_is_checked_and_has_its_earlier_name_too():
    assert Budget.parse(Settings(events_per_row=1e-5).budget).per_row(None) == 1e-5
    for bad in ({"budget": "often"}, {"budget": 0}, {"events_per_row": -1}, {"budget": 1, "events_per_row": 1}):
        with pytest.raises(ValueError, match="budget"):
            Settings(**bad)


@pytest.mark.parametrize(("step", "chunk"), [("20min", 1), ("20min", 2), ("20min", 30), ("1h", 1)])
def test_local_times_cross_the_clock_changes(state, step, chunk):
    values = sines(30, 1)[:, 0].tolist()
    with replica(state) as client:
        for start in ("2025-03-29 22:00", "2025-10-25 22:00"):
            times, path = pd.date_range(start, periods=30, freq=step, tz="UTC"), f"/v1/streams/{start}"
            local = times.tz_convert("Europe/Berlin").strftime("%Y-%m-%dT%H:%M").tolist()
            for row in range(0, 30, chunk):
                body = {"values": values[row : row + chunk], "timestamps": local[row : row + chunk]}
                for _ in range(2):
                    reply = client.post(path, params={} if row else {"timezone": "Europe/Berlin"}, json=body)
                    assert reply.json()["points"] == row + chunk
            in_utc = {"values": values, "timestamps": [time.isoformat() for time in times]}
            assert client.post(path, json=in_utc).json()["points"] == 30


def test_a_flat_series_loses_no_point_in_the_repeated_hour(client):
    times = pd.date_range("2025-10-26", periods=12, freq="15min", tz="UTC").tz_convert("Europe/Berlin")
    for time in times.strftime("%Y-%m-%dT%H:%M"):
        reply = client.post(f"{PATH}?timezone=Europe/Berlin", json={"values": [0], "timestamps": [time]})
    assert reply.json()["points"] == 12


def test_refusals_at_a_clock_change_name_the_option(client):
    def post(path, *times):
        return client.post(path, json={"values": [1] * len(times), "timestamps": list(times)})

    post(PATH, "2025-10-26T02:59").raise_for_status()
    for reply, status in (
        (post(PATH, "2025-10-26T02:00"), 409),
        (post("/v1/streams/b", "2025-10-26T02:59", "2025-10-26T02:00"), 422),
        (post("/v1/streams/c?timezone=Europe/Berlin", "2025-03-30T02:30"), 422),
    ):
        assert (reply.status_code, "timezone" in reply.text) == (status, True)


def test_labels_are_kept_until_new_points_bring_others(client):
    def labels_after(start, stop, **fields):
        client.post("/v1/streams/a", json=points(start, stop) | fields).raise_for_status()
        return client.get("/v1/streams/a").json()["labels"]

    assert labels_after(0, 5) == {}
    assert labels_after(5, 10, labels={"service": "<b>"}) == labels_after(10, 15) == {"service": "<b>"}
    assert labels_after(15, 20, labels={"zone": "a"}) == {"zone": "a"}
    for bad in ({"zone": 1}, dict.fromkeys(map(str, range(33)), "x"), {"zone": "x" * 257}):
        assert client.post("/v1/streams/a", json=points(20, 21) | {"labels": bad}).status_code == 422


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"values": [None, 2], "timestamps": ["2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z"]},
        {"values": [1]},
        {"values": [], "timestamps": []},
        {"values": [True, 2]},
        {"timestamps": [2, 1]},
        {"timestamps": ["1", "2"]},
        *({"id": name} for name in ("", "a\n", "a" * 257, "é" * 256, "other", 7)),
    ],
    ids=lambda fields: ascii(fields)[:40],
)
def test_a_plain_bulk_request_is_read_as_any_other(fields):
    plain = {"id": "a", "values": [1, 2.5], "timestamps": [1, 2]}
    body = orjson.dumps({"streams": [plain | {"id": "other"}, plain | fields]})

    def read(query):
        names, requests, refused = read_bulk(body, query)
        found = {name: (one.rows, one.timestamps) for name, one in requests.items()}
        return list(names), found, {index: str(error) for index, error in refused.items()}

    assert read({}) == read({"direction": "both"})
