"""What users stored with each format version must open in every later release. Never write these files again."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import offbeat
from offbeat.alarms.rules import Rules
from offbeat.durable import snapshots
from offbeat.durable.models import Models
from offbeat.durable.points import Points
from offbeat.durable.records import Head
from offbeat.durable.streams import Streams
from offbeat.evidence.nearest_windows.live_state import BANK, STATISTICS
from offbeat.serving.models import read_models
from offbeat.serving.settings import Settings
from offbeat.streams.stores import open_store
from samples import sines, spiked
from servers import points, replica

STORED = Path(__file__).parent
TRAINED = ["anomaly-transformer", "mad-gan", "maf-lstm"]
VALUES = spiked(sines(340, 1), 320)


def stored_streams(version, folder):
    """Each is named after its detector, and has the first 300 values."""
    (folder / "streams.db").write_bytes(gzip.decompress((STORED / f"version_{version}/streams.db.gz").read_bytes()))
    return open_store(str(folder))


def carry_on(version, name, folder):
    """The scores of ten stored points sent again and of forty new ones; and what that version gave."""
    store = stored_streams(version, folder)
    streams = Streams(store, Models(read_models([]), store), Settings())
    reply = streams.append({name: Points(values=VALUES[290:].tolist(), timestamps=list(range(290, 340)))})[name]
    return np.array(reply["scores"], float), json.loads((STORED / f"version_{version}/expected.json").read_text())[name]


@pytest.mark.parametrize("name", ["dada", *TRAINED])
def test_a_model_opens_and_finds_a_spike(name):
    assert offbeat.load(STORED / "version_1" / name).decision_function(spiked(VALUES, 200, size=30)).argmax() == 200


@pytest.mark.parametrize("name", ["dada", "mad-gan"])
def test_a_version_2_model_scores_as_it_did(name):
    values = spiked(sines(340, 2), 200, size=5)
    values[260:] += 3
    expected = json.loads((STORED / "version_2/scores.json").read_text())[name]
    scores = offbeat.load(STORED / "version_2" / name).decision_function(values)
    np.testing.assert_allclose(scores, expected, rtol=0.01, atol=0.01)


def old_and_new_state(store, name):
    """The fields of a stream's snapshot; those that it has once loaded; and its engine."""
    head = Head.load(store.heads([name])[0])
    snapshot, engine = store.get("snapshot", head.log)[8:], Models({}, store).engine(head.version, 1, Rules())
    return safetensors.numpy.load(snapshot), engine.load(snapshot), engine


@pytest.mark.parametrize(("version", "name"), [*((1, name) for name in TRAINED), (1, "dada"), (2, "dada")])
def test_a_stream_repeats_its_answers_and_finds_the_next_spike(version, name, tmp_path):
    scores, expected = carry_on(version, name, tmp_path)
    np.testing.assert_allclose(scores[:10], expected[:10], atol=1e-5)
    assert (scores[10:30] < 1).all()
    # The tiny models that are stored do not all alarm.
    assert scores[30:].max() > (1 if max(expected[30:]) > 1 else scores[10:30].max())


@pytest.mark.parametrize(("version", "name"), [*((1, name) for name in TRAINED), (2, "dada")])
def test_every_stored_field_is_carried_over_and_new_ones_start_empty(version, name, tmp_path):
    old, state, engine = old_and_new_state(stored_streams(version, tmp_path), name)
    new, fresh = (safetensors.numpy.load(engine.dump(one)) for one in (state, engine.new_state()))
    old["counters.is_counter"], old["counters.total"] = old.pop("counter")[..., 0], old.pop("total")[..., 0]
    if "levels.sizes" in old:  # kept in single precision since version 3
        old["levels.sizes"] = old["levels.sizes"].astype(np.float32)
    for field, value in old.items():
        np.testing.assert_array_equal(new[field], value, field, strict=True)
    assert new["counters.is_settled"].all()
    added = {field for field in new.keys() - old.keys() if not field.startswith("counters.")}
    assert added
    for field in added:
        np.testing.assert_array_equal(new[field], fresh[field], field)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_migrated_counter_raises_no_alarm(is_fitted, tmp_path):
    """No stored stream is a counter, so this takes from a new snapshot the fields that version 2 did not have."""
    old_fields = old_and_new_state(stored_streams(2, tmp_path), "dada")[0].keys()
    totals, state = (100 + sines(1000, 1)).cumsum(0), str(tmp_path / "counter.db")
    (offbeat.load().fit(np.diff(totals[:600], axis=0)) if is_fitted else offbeat.load()).save(tmp_path / "model")
    with replica(state, models=[str(tmp_path / "model")], cache_bytes=0) as client:
        client.post("/v1/streams/a?counters=0", json=points(600, 900, totals)).raise_for_status()
        ((log, snapshot),) = (store := open_store(state)).all("snapshot").items()
        engine = Models({}, store).engine(Head.load(store.heads(["a"])[0]).version, 1, Rules())
        fields = safetensors.numpy.load(engine.dump(snapshots.load(snapshot, engine)[1]))
        fields |= {"counter": fields["counters.is_counter"][..., None], "total": fields["counters.total"][..., None]}
        assert fields["counter"].all()
        store.put("snapshot", log, snapshot[:8] + safetensors.numpy.save({name: fields[name] for name in old_fields}))
        totals[980:] += 500
        scores = client.post("/v1/streams/a", json=points(900, 1000, totals)).json()["scores"]
    assert max(scores[:80]) < 1 < scores[80]


def test_a_migrated_dada_stream_keeps_its_bank(tmp_path):
    old, state, engine = old_and_new_state(stored_streams(1, tmp_path), "dada")
    new = state.view(engine.dtype)
    channel, level = new["channels"][0, 0], new["levels"][0, 0, 0]
    kept = level["stored_at"] == old["stored_at"][0, 0, 0, ::2]
    assert kept.sum() > BANK / 4  # the rows that are learned again replace some

    def means_and_spans(bank, origin, unit):
        return bank[0, kept] * unit + origin, bank[4, kept] * unit

    np.testing.assert_allclose(
        means_and_spans(level["bank"], channel["origin"], channel["unit"]),
        means_and_spans(old["bank"][0, 0, 0, :STATISTICS, ::2], old["origin"].item(), old["unit"].item()),
        atol=1e-5,
    )
