"""What is particular to each of the three trained detectors."""

import numpy as np
import pytest
import torch

import offbeat
from offbeat.detectors.anomaly_transformer import discrepancy
from offbeat.detectors.maf_lstm import ForecastSettings, scales_for
from offbeat.detectors.registry import rebuild
from samples import sines


def test_minimax_moves_the_prior_towards_the_attention_and_the_attention_away():
    network = offbeat.create("anomaly-transformer", "debug").fit(sines(200)).network
    layer, windows = network.layers[0], torch.randn(4, 32, 3)
    terms = network.losses("network", {"windows": windows}, 0)
    _, series, prior = network(windows)
    for term, weight, sign in (("minimise", layer.sigma.weight, 1), ("maximise", layer.project.weight, -1)):
        (step,) = torch.autograd.grad(terms[term], weight, retain_graph=True)
        (slope,) = torch.autograd.grad(discrepancy(prior, series).mean(), weight, retain_graph=True)
        assert sign * (step * slope).sum() > 0
    assert torch.equal(prior.argmax(-1)[0, 0], torch.arange(32))
    torch.testing.assert_close(prior.sum(-1), torch.ones(4, 2, 32))


def test_batched_inversion_equals_one_window_at_a_time_and_lowers_the_residual():
    network = offbeat.create("mad-gan", "debug", inversion_steps=20).fit(sines(200)).network
    windows = network.generator(torch.randn(5, 16, 4)).detach()
    together = network.invert(windows)
    torch.testing.assert_close(
        together, torch.cat([network.invert(window[None]) for window in windows]), atol=1e-4, rtol=0
    )
    assert (together - windows).abs().mean() < (network.generator(network.start[None]) - windows).abs().mean()


def test_a_second_descent_helps_some_windows_and_harms_none():
    detector = offbeat.create("mad-gan", "debug").fit(sines(200))
    windows = torch.from_numpy(sines(800)).float().view(50, 16, 3)
    once, twice = (
        (rebuild(*detector.export(), inversion={"retry_above": limit}).network.cpu().invert(windows) - windows)
        .abs()
        .mean((1, 2))
        for limit in (0, 0.01)
    )
    assert (twice <= once).all()
    assert (twice < once).any()


def test_inversion_keeps_cudnn_on_and_its_lstm_in_the_mode_that_cudnn_can_differentiate():
    detector, seen = offbeat.create("mad-gan", "debug").fit(sines(200)), set()
    lstm = detector.network.generator.lstm
    lstm.register_forward_pre_hook(lambda *_: seen.add((torch.backends.cudnn.enabled, lstm.training, lstm.dropout)))
    detector.decision_function(sines(200))
    assert seen == {(True, True, 0)}


def test_scales_come_from_the_period():
    assert scales_for(sines(period=40), ForecastSettings()) == [3, 10, 40]
    assert offbeat.create("maf-lstm", steps=1).fit(sines(period=24)).network.scales == [3, 6, 24]


@pytest.mark.parametrize("fusion", ["attention", "equal"])
def test_scale_weights_sum_to_one_and_differ_only_with_attention(fusion):
    weights = offbeat.create("maf-lstm", "debug", fusion=fusion).fit(sines(200)).network(torch.randn(6, 8, 3))[1]
    torch.testing.assert_close(weights.sum(1), torch.ones(6))
    assert (weights == 0.5).all() == (fusion == "equal")


def test_an_adapting_covariance_follows_slowly_growing_noise():
    rows = np.arange(6000)[:, None]
    values = sines(6000, noise=0) + np.random.default_rng(1).normal(size=(6000, 3)) * 0.1 * (1 + rows / 4000)
    fixed, adapting = (offbeat.create("maf-lstm", steps=200, adaptation_rows=count).fit(sines()) for count in (0, 500))
    assert adapting.decision_function(values)[-500:].mean() < 0.7 * fixed.decision_function(values)[-500:].mean()
    assert adapting.stream().update(values)[-500:].mean() < 0.8 * fixed.stream().update(values)[-500:].mean()


def test_training_stops_early_with_the_best_weights_and_never_sees_held_back_rows():
    values, rounds = np.random.default_rng(0).normal(size=(200, 4)), []
    detector = offbeat.create("maf-lstm", steps=2000, rounds=100, patience=2).fit(values, observe=rounds.append)
    feed = detector.feed(values)
    loss = detector.network.validation_loss({"windows": torch.tensor(feed.validation()[0]["windows"])})
    assert len(rounds) < 100
    assert loss.item() == pytest.approx(min(progress.validation for progress in rounds))
    assert not np.isin(next(feed.batches(512, 0, 0))["windows"][..., 0], feed.values[160:, 0]).any()
