"""Format 3 kept entries as JSON and snapshots field by field. Never write its files again."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from offbeat.alarms.rules import Rules
from offbeat.durable import snapshots
from offbeat.durable.models import Models
from offbeat.durable.records import Head
from offbeat.streams.stores import open_store
from samples import sines, spiked
from servers import points, replica

STORED = Path(__file__).parent / "version_3"
EXPECTED = json.loads((STORED / "expected.json").read_text())
VALUES = spiked(sines(420, 1), 250)
VALUES[296:320] += 8


@pytest.fixture
def stored(tmp_path):
    """`plain` and `options` have 300 values, and an event that goes on. `young` has three, and no snapshot."""
    (tmp_path / "streams.db").write_bytes(gzip.decompress((STORED / "streams.db.gz").read_bytes()))
    return str(tmp_path)


def test_streams_repeat_their_answers_and_carry_their_events_on(stored):
    def send(name, start, stop, **query):
        return client.post(f"/v1/streams/{name}", json=points(start, stop, VALUES), params=query).json()

    with replica(stored) as client:
        assert client.get("/v1/events").json()["events"] == EXPECTED["events"]
        for name in ("plain", "options", "young"):
            info, was = client.get(f"/v1/streams/{name}").json(), EXPECTED[name]["info"]
            assert info.pop("options").items() >= was["options"].items()
            assert (info | {"options": was["options"]}).items() >= was.items()
        assert send("plain", 280, 300) == EXPECTED["plain"]["last"]
        assert send("options", 280, 300, expected=True) == EXPECTED["options"]["last"]
        assert send("young", 0, 100)["status"] == "scoring"

        (event,), (was,) = send("plain", 290, 420)["events"], EXPECTED["plain"]["last"]["events"]
        assert (event["id"], event["ongoing"]) == (was["id"], False)
        assert event["end"] > was["end"]
        assert client.patch("/v1/streams/options", json={"rewind_to": 1e9 + 60 * 289}).json()["points"] == 290
        assert send("options", 290, 300)["events"][0]["start"] == was["start"]


def test_a_snapshot_with_another_layout_keeps_its_fields_and_starts_new_ones_empty(stored):
    store = open_store(stored)
    head = Head.load(store.heads(["plain"])[0])
    engine = Models({}, store).engine(head.version, 1, Rules())
    count, state = snapshots.load(store.get("snapshot", head.log), engine)

    class Earlier:
        dtype = np.dtype([(name, engine.dtype[name]) for name in engine.dtype.names[::-1] if name != "maxima"])

    earlier, wanted = np.zeros(1, Earlier.dtype), state.view(engine.dtype)
    for name in Earlier.dtype.names:
        earlier[name] = wanted[name]
    wanted["maxima"] = engine.new_state().view(engine.dtype)["maxima"]
    found_count, found = snapshots.load(snapshots.dump(count, Earlier, earlier.view(np.uint8)), engine)
    assert found_count == count >= 280
    assert engine.dump(found) == engine.dump(state)
