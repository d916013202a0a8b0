"""A fleet model gives each series its own baseline, and says so when it has none."""

import shutil

import numpy as np
import orjson
import pandas as pd
import pytest

import offbeat
from offbeat.detectors.fleet import load_model
from offbeat.detectors.folder import SHIPPED
from offbeat.durable.models import Models, read_model
from offbeat.durable.settings import StreamSettings
from offbeat.durable.streams import Streams
from offbeat.pipeline.fit import fit
from offbeat.serving.schemas import Event
from offbeat.streams.stores import open_store
from samples import sines
from servers import library_scores, points, replica

VALUES = {"pump": sines(700, 1), "fan": 50 + 3 * sines(700, 1)[::-1], "new": sines(700, 1)}


def frame(names, start, stop):
    times = pd.to_datetime(1e9 + 60 * np.arange(start, stop), unit="s", utc=True)
    return pd.concat(
        pd.DataFrame({"time": times, "machine": name, "value": VALUES[name][start:stop, 0]}) for name in names
    )


def live_scores(detector, name):
    return library_scores(VALUES[name][500:], detector, origin=1e9 + 60 * 500)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    fit(frame(["pump", "fan"], 0, 500), series=["machine"]).save(folder := tmp_path_factory.mktemp("fleet"))
    return folder


def test_streams_get_a_baseline_by_id_or_labels_and_outlive_the_folder(folder, tmp_path):
    def send(start, stop):
        bodies = [points(start, stop, VALUES[name]) | own for name, own in zip(VALUES, fields, strict=True)]
        return client.post("/v1/streams", json={"streams": bodies}).json()["streams"]

    fields = {"id": "pump"}, {"id": "7", "labels": {"machine": "fan"}}, {"id": "new"}
    state, copy = str(tmp_path / "streams.db"), shutil.copytree(folder, tmp_path / "fleet")
    with replica(state, models=[str(copy)]) as client:
        first = send(500, 600)
        info = client.get("/v1/streams/7").json()
    shutil.rmtree(copy)
    with replica(state) as client:
        second = send(600, 700)
    assert (info["baseline"], info["labels"]) == ("fan", {"machine": "fan"})
    assert [(one["baseline"], one["zero_shot"]) for one in second] == [("pump", False), ("fan", False), (None, True)]
    for name, one, two in zip(VALUES, first, second, strict=True):
        wanted = live_scores(load_model(folder).detector_for(name), name)
        np.testing.assert_allclose(np.array(one["scores"] + two["scores"], float), wanted, atol=1e-4)


def test_arrays_get_a_baseline_by_labels(folder):
    store = open_store(":memory:")
    streams = Streams(store, Models({"fleet": read_model(str(folder))}, store), StreamSettings())
    values, labels = np.hstack(list(VALUES.values()))[500:].T, [{"machine": name} for name in VALUES]
    streams.append_arrays(list("abc"), 1e9 + 60 * np.arange(500, 699), values[:, :-1], labels=labels)
    newest = streams.append_arrays(list("abc"), [1e9 + 60 * 699], values[:, -1:], labels=labels)
    wanted = [live_scores(load_model(folder).detector_for(name), name)[-1] for name in VALUES]
    np.testing.assert_allclose(newest.score, wanted, atol=1e-4)


def test_detect_picks_baselines_by_column_or_by_name(folder, tmp_path):
    def detect(rows, **query):
        return client.post("/v1/detect", content=rows.to_csv(index=False), params=query)

    rows = frame(VALUES, 500, 700)
    fan = rows[rows.machine == "fan"].drop(columns="machine")
    with replica(str(tmp_path), models=[f"fleet={folder}", f"plain={SHIPPED}"]) as client:
        whole, named, unknown = (
            reply.json() for reply in (detect(rows), detect(fan, baseline="fan"), detect(fan, baseline="new"))
        )
        assert detect(fan, baseline="fan", model="plain").status_code == 422
    np.testing.assert_allclose(whole["scores"], offbeat.detect(rows, folder).scores.score, atol=1e-4)
    np.testing.assert_allclose(named["scores"], whole["scores"][200:400], atol=1e-4)
    is_noted = ["zero-shot" in {note["topic"] for note in reply["notes"]} for reply in (whole, named, unknown)]
    assert is_noted == [True, False, True]


def test_a_baseline_that_was_removed_fails_only_its_own_new_stream(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "fleet")
    with replica(str(tmp_path / "streams.db"), models=[str(copy)]) as client:
        (copy / "baselines" / f"{load_model(folder).manifest.members['fan'].sha256}.safetensors").unlink()
        bodies = [points(500, 510, VALUES[name]) | {"id": name} for name in ("pump", "fan")]
        pump, fan = client.post("/v1/streams", json={"streams": bodies}).json()["streams"]
    assert (pump["points"], fan["error"]) == (10, 503)
    assert str(tmp_path) not in fan["detail"]


def test_detect_takes_adopt_after(client):
    values = sines(1500, 1) + 8 * (np.arange(1500) > 1000)[:, None]
    for span in ("50", "1000"):
        reply = client.post("/v1/detect", json={"values": values.tolist()}, params={"adopt_after": span}).json()
        assert reply["events"][-1]["adopted"] == (span == "50")
    assert client.post("/v1/detect?adopt_after=soon", json={"values": values.tolist()}).status_code == 422


def test_a_missing_event_is_valid_json_everywhere(tmp_path):
    values = sines(700, 2)
    times = pd.to_datetime(1e9 + 60 * np.arange(500), unit="s", utc=True)
    fit(pd.DataFrame(values[:500], times)).save(tmp_path / "model")
    body = points(500, 700, values) | {"labels": {"line": "1"}}
    for row in body["values"][100:]:
        row[1] = None
    with replica(str(tmp_path / "streams.db"), models=[str(tmp_path / "model")], group_by=["line"]) as client:
        replies = [client.post(f"/v1/streams/{name}", json=body) for name in "aab"]
        replies += client.get("/v1/events"), client.post("/v1/detect", json={"values": body["values"]})
        last = client.get("/v1/streams/a").json()["last_event"]
        (incident,) = client.get("/v1/incidents").json()["incidents"]
    for event in [last, *(orjson.loads(reply.content)["events"][-1] for reply in replies)]:
        assert (Event.model_validate(event).kind, event["seen"]) == ("missing", None)
    assert (incident["labels"], incident["series_count"], incident["ongoing"]) == ({"line": "1"}, 2, True)
