"""The networks that run row by row in compiled code, against their PyTorch versions."""

import numpy as np
import pytest
import torch

import offbeat
from offbeat.detectors.dada import stream_network, verdicts
from offbeat.detectors.dada.alarm_head import compress
from offbeat.detectors.dada.feed import Segments
from offbeat.detectors.dada.replay_feed import ReplayFeed
from offbeat.evidence import dense
from offbeat.evidence.nearest_windows.live_state import NOVELTY
from offbeat.evidence.pieces import Piece
from offbeat.evidence.residuals import FEATURES
from samples import sines, spiked


@pytest.mark.parametrize(
    ("fast", "exact"),
    [(dense.asinh, np.arcsinh), (dense.tanh, np.tanh), (dense.sigmoid, lambda x: 1 / (1 + np.exp(-x)))],
)
def test_activations_equal_exact_ones(fast, exact):
    values = np.append(np.linspace(-20, 20, 401), [-500, 500])
    np.testing.assert_allclose(list(map(fast, values)), exact(values), atol=1e-4)


def test_the_alarm_head_gives_the_mean_of_its_members():
    detector, layers = offbeat.load(), np.zeros(1, verdicts.LAYERS)
    features = np.random.default_rng(0).lognormal(size=(20, FEATURES)).astype(np.float32)
    found = []
    for layers["features"] in features:
        found.append(verdicts._logit(detector.judge()._members, layers[0]))
    naive = detector.alarm_head(torch.from_numpy(compress(features))).mean(0).detach()
    np.testing.assert_allclose(found, naive, rtol=1e-4, atol=1e-3)


def test_the_stream_network_gives_what_its_lstm_does():
    network, values = offbeat.load().stream_network, spiked(sines(600, 1), 400).T[None]
    found = np.random.default_rng(0).exponential(size=(1, 1, 600, 9)).astype(np.float32).view(NOVELTY)[..., 0]
    piece, evidence = (
        Piece(values, np.ones(values.shape, int), np.isnan(values), np.zeros(1, int)),
        np.empty(values.shape),
    )
    memory = np.zeros((1, 1), stream_network.MEMORY)
    stream_network.bind_stream_network(memory, piece, found, network.as_record(), evidence)()
    naive = network(torch.from_numpy(stream_network.describe(values[0], found[0]))).sigmoid().detach()
    np.testing.assert_allclose(evidence[0], naive, atol=2e-3)
    assert evidence.max() > 0.5


def test_the_shipped_stream_network_tells_injected_anomalies_from_normal_rows():
    detector = offbeat.load()
    batch = ReplayFeed.of(Segments(), detector.config).windows("validation", 24, np.random.default_rng(0))
    found = detector.stream_network(torch.from_numpy(batch["features"])).sigmoid().detach().numpy()
    assert found[batch["label"] > 0].mean() > 4 * found[batch["label"] == 0].mean()
