"""What users stored with format version 1 must open in every later release. Never write these files again."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import offbeat
from offbeat.serving.metrics import Metrics
from offbeat.serving.models import Models, read_models
from offbeat.serving.schemas import Points
from offbeat.serving.settings import Settings
from offbeat.serving.stores import open_store
from offbeat.serving.streams import Streams
from samples import sines, spiked

STORED = Path(__file__).parent / "version_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
VALUES = spiked(sines(340, 1), 320)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_opens_and_finds_a_spike(name):
    assert offbeat.load(STORED / name).decision_function(spiked(VALUES, 200, size=30)).argmax() == 200


@pytest.fixture
def carry_on(tmp_path):
    """The scores of ten stored points sent again, and of forty new ones."""
    (tmp_path / "streams.db").write_bytes(gzip.decompress((STORED / "streams.db.gz").read_bytes()))
    store = open_store(str(tmp_path))
    streams = Streams(store, Models(read_models([]), store), Settings(), Metrics(store))
    points = Points(values=VALUES[290:].tolist(), timestamps=list(range(290, 340)))
    return lambda name: np.array(streams.append({name: points})[name]["scores"], float)


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"dada"}))
def test_a_stream_carries_on_from_its_snapshot_and_log(name, carry_on):
    np.testing.assert_allclose(carry_on(name), EXPECTED[name], atol=1e-3)


def test_dadas_stream_is_migrated_and_keeps_its_answers_and_its_memory(carry_on):
    scores = carry_on("dada")
    np.testing.assert_allclose(scores[:10], EXPECTED["dada"][:10], atol=1e-3)
    assert (scores[10:30] < 1).all()
    assert scores[30] > 1
