"""DADA's mechanisms, and its fast routines against naive ones."""

import numpy as np
import pytest
import torch
from scipy.signal import find_peaks

import offbeat
from offbeat import InputError
from offbeat.corpus.windows import training_windows
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.feed import Segments, WindowFeed
from offbeat.detectors.dada.layers import AdaptiveBottlenecks, echo_residuals
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.folder import SHIPPED
from offbeat.detectors.training import Trainer
from offbeat.evidence.nearest_windows import neighbours
from offbeat.evidence.nearest_windows.descriptors import windows_of
from offbeat.evidence.points import PointSettings, interpolation_residuals
from offbeat.pipeline.finetune import finetune, for_finetuning
from samples import noise_with_outliers, sines, spiked

SMALL_PAPER = {"width": 32, "layers": 1, "pool": (4, 8, 16)}


def network(preset="paper", **settings):
    torch.manual_seed(0)
    return DadaNetwork(DadaConfig.from_preset(preset, **SMALL_PAPER | settings)).eval()


def anomaly_gradients(**settings):
    model = network(**settings)
    windows = torch.randn(4, 100)
    model.losses("network", {"clean": windows, "dirty": windows + 1, "label": torch.ones(4, 100)}, 1)[
        "anomaly"
    ].backward()
    return model.embedding[0].weight.grad, model.anomaly_decoder[0].weight.grad


def test_the_adversarys_gradient_is_reversed_for_the_encoder_alone():
    (encoder, decoder), (plain_encoder, plain_decoder) = anomaly_gradients(), anomaly_gradients(adversary="none")
    assert plain_encoder.abs().sum() > 0
    torch.testing.assert_close(encoder, -0.5 * plain_encoder)
    torch.testing.assert_close(decoder, plain_decoder)


@pytest.mark.parametrize("top_k", [1, 2, 3])
def test_exactly_k_bottlenecks_are_used(top_k):
    torch.manual_seed(0)
    pool, tokens = AdaptiveBottlenecks(16, (8, 8, 12, 16), top_k), torch.randn(1, 10, 16)
    gates = pool.route(tokens)
    pool(tokens, gates).square().sum().backward()
    assert (gates > 0).sum() == top_k
    assert set(pool.owner[pool.down.weight.grad.any(1)].tolist()) == set(gates[0].nonzero()[:, 0].tolist())


def test_the_router_is_noisy_only_in_training():
    pool, tokens = AdaptiveBottlenecks(16, (2, 4, 8), 2), torch.randn(8, 10, 16)
    assert not torch.equal(pool.route(tokens), pool.route(tokens))
    assert torch.equal(pool.eval().route(tokens), pool.route(tokens))


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_no_patch_is_reconstructed_from_its_own_embedding(preset):
    model = network(preset)
    patches = model.patches(torch.randn(1, 80)).requires_grad_()
    rebuilt = model.reconstruct(patches, torch.rand(patches.shape[1]) < 0.5, model.normal_decoder)[0]
    for patch, values in enumerate(rebuilt.view(patches.shape[1], -1)):
        (gradient,) = torch.autograd.grad(values.sum(), patches, retain_graph=True)
        assert gradient.any()
        assert not gradient[0, patch].any()


def test_default_scores_change_with_k_and_with_the_pool():
    values, other_pool = spiked(sines(600), 300), offbeat.load()
    other_pool.network.bottlenecks.up.reset_parameters()
    shipped = offbeat.load().evidence([values])[0].ranking_score
    for detector in (offbeat.create("dada", top_k=1), other_pool):
        assert np.abs(detector.evidence([values])[0].ranking_score - shipped).max() > 1e-3


def test_the_shipped_router_uses_the_whole_pool():
    model = offbeat.load().network.cpu()
    windows = torch.from_numpy(training_windows([], 64, 1024, np.random.default_rng(0))["clean"])
    gates = model.bottlenecks.route(model.detect(model.patches(windows))[1])
    assert ((gates > 0).float().mean(0) > 0.1).all()


def test_k_cannot_exceed_the_pool():
    with pytest.raises(InputError, match="pool has only 4"):
        offbeat.create("dada", top_k=5)


@pytest.mark.parametrize(
    "ablation", [{}, {"decoders": "single"}, {"adversary": "maximise"}, {"pool": (8,), "top_k": 1}]
)
def test_the_paper_preset_and_its_ablations_train_and_find_a_spike(ablation):
    detector = offbeat.create("dada", "paper", **SMALL_PAPER | {"steps": 10, "rounds": 1} | ablation).fit(sines(400, 1))
    assert abs(detector.decision_function(spiked(sines(400, 1), 250, size=50)).argmax() - 250) < 50


def test_fit_changes_no_weight_but_finetuning_does():
    def weights(detector):
        return torch.cat([tensor.flatten() for tensor in detector.network.parameters()])

    assert torch.equal(weights(offbeat.load().fit(sines())), weights(offbeat.load()))
    finetune(tuned := for_finetuning(offbeat.load(), steps=4, batch_size=4), [sines()])
    assert 0 < (weights(tuned) - weights(offbeat.load())).abs().max() < 0.01


def test_history_makes_a_steady_but_new_pattern_alarm():
    other = sines(400, period=17)
    assert not offbeat.load().predict(other).any()
    assert offbeat.load().fit(sines()).predict(other)[:200].mean() > 0.8


def test_with_history_a_spike_on_a_new_level_is_still_found():
    values = spiked(sines(), 1800)
    values[1000:] += 10
    shift, spike = offbeat.detect(values, offbeat.load().fit(sines(seed=1))).events.itertuples()
    assert (shift.start, shift.ongoing) == (1000, True)
    assert spike.peak == 1800


def test_a_resumed_training_equals_an_unbroken_one():
    def trainer():
        return Trainer(network("debug"), config, torch.device("cpu"))

    config = DadaConfig.from_preset("debug")
    feed, unbroken, first, second = WindowFeed(Segments(), config), trainer(), trainer(), trainer()
    list(unbroken.rounds(feed))
    next(first.rounds(feed))
    second.load_state_dict(first.state_dict())
    list(second.rounds(feed))
    torch.testing.assert_close(second.network.state_dict(), unbroken.network.state_dict())


def test_the_shipped_model_is_small_and_calibrated_for_this_code():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 5e6
    detector = offbeat.load()
    detector.finish_pretraining()
    assert detector.calibration.level(5e-5) == pytest.approx(offbeat.load().calibration.level(5e-5), rel=0.05)


def test_descriptors_equal_naive_ones():
    values = sines(300, 1).T.astype(np.float32)
    (windows,) = windows_of(values, [64], 32)
    statistics, shape = (part[0, 0] for part in windows.describe(np.array([17])))
    window, steps = values[0, 17:81], np.abs(np.diff(values[0, 16:81]))
    level = [window.mean(), window.std(), window.max(), -window.min(), np.ptp(window)]
    np.testing.assert_allclose(statistics, [*level, steps.mean(), np.sqrt(np.mean(steps**2)), steps.max()], atol=1e-6)
    np.testing.assert_allclose(shape, (window.reshape(32, 2).mean(1) - window.mean()) / 32**0.5, atol=1e-6)


@pytest.mark.parametrize(
    ("count", "known", "features", "groups"), [(50, 128, 8, 1), (300, 320, 32, 8), (9, 40, 128, 8)]
)
def test_nearest_distances_equal_naive_ones(count, known, features, groups):
    rng, width = np.random.default_rng(0), 10
    queries, references = (rng.normal(size=(2, size, features)).astype(np.float32) for size in (count, known))
    gains, known_gains = (rng.uniform(0.5, 2, (2, size)).astype(np.float32) for size in (count, known))
    left_out = neighbours.overlapping(np.arange(count), np.arange(known), width)
    found = neighbours.nearest_distances(queries, references, gains, known_gains, left_out, groups)

    blocks = np.arange(known).reshape(min(known, neighbours.BLOCKS), -1)
    overlaps = (np.abs(np.arange(count)[:, None, None] - blocks) < width).any(2)
    scaled = queries * gains[..., None], references * known_gains[..., None]
    for distances, (these, those) in zip(found, [(queries, references), scaled], strict=True):
        by_block = np.linalg.norm(these[:, :, None] - those[:, None], axis=3)[..., blocks].min(3)
        by_group = np.where(overlaps, np.inf, by_block).reshape(2, count, -1, groups if known >= 64 else 1).min(2)
        np.testing.assert_allclose(distances, by_group.mean(2), rtol=1e-4)


def test_the_echo_of_a_repeating_pattern_is_zero_except_at_a_spike():
    values = torch.tensor(spiked(sines(256, 1, period=37, noise=0), 100).T, dtype=torch.float32)
    residuals = echo_residuals(values.view(1, -1, 8)).flatten()
    assert residuals.argmax() == 100
    assert residuals[140:230].max() < 1e-4


def test_interpolation_residuals_are_as_small_as_a_regression_on_both_sides_leaves():
    values = sines(4000, 1, period=23) + sines(4000, 1, period=9, noise=0)
    windows = np.lib.stride_tricks.sliding_window_view(values[:, 0], 51)
    around, middle = np.delete(windows, 25, 1), windows[:, 25]
    naive = middle - around @ np.linalg.lstsq(around, middle)[0]
    found = interpolation_residuals(values.T.astype(np.float32), PointSettings())[0, 25:-25]
    assert np.corrcoef(found, naive)[0, 1] > 0.9
    assert found.std() == pytest.approx(naive.std(), rel=0.15)


def test_spikes_smaller_than_the_seasons_swing_are_the_highest_peaks():
    values = sum(sines(1700, 1, period=period, noise=0) for period in (12, 24, 168)) + sines(1700, 1, period=1e9)
    rows = [300, 611, 905, 1250, 1502]
    scores = offbeat.load().decision_function(spiked(values, *rows, size=0.9))
    peaks, _ = find_peaks(scores, distance=32)
    assert sorted(peaks[scores[peaks].argsort()[-5:]]) == rows


def test_frequent_outliers_in_noise_outrank_their_neighbours():
    values, outliers = noise_with_outliers()
    assert outliers[offbeat.load().decision_function(values).argsort()[-outliers.sum() :]].mean() > 0.8


def test_a_small_spike_never_outscores_a_large_one():
    small, large = (offbeat.load().decision_function(spiked(sines(400, 1), 200, size=size))[200] for size in (1, 5))
    assert 1 < small < large
