"""The `paper` presets and the ablations against the papers' formulas."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import offbeat
from offbeat.detectors.anomaly_transformer import discrepancy
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.registry import rebuild
from offbeat.evidence.scaling import centre_and_range
from samples import sines, spiked

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
QUICK = {"steps": 2, "rounds": 1, "batch_size": 4}
SMALL_DADA = {"width": 32, "layers": 1, "pool": (4, 8, 16), "line.calibration_series": 8, **QUICK}


def fitted(name, **settings):
    return offbeat.create(name, "paper", **QUICK | settings).fit(sines(400))


def scaled(detector, values):
    return torch.from_numpy(detector.scale(values.T).T.copy())


def awkward():
    """What the default treats specially: a broken relation, a far value, skew, an idle channel and commands."""
    rng = np.random.default_rng(0)
    twins = sines(600, 1, noise=0) + rng.normal(0, 0.01, (600, 2))
    twins[300:305, 1] *= -1
    twins[310:315, 1] *= -1
    others = [spiked(sines(600, 1), 450, size=100), rng.lognormal(size=(600, 1)), spiked(np.zeros((600, 1)), 150)]
    return np.hstack([twins, *others, rng.random((600, 7)) < 0.3])


@pytest.fixture(scope="module")
def dada():
    detector = offbeat.create("dada", "paper", **SMALL_DADA, precision="float32")
    detector.reset_network()
    detector.finish_pretraining()
    return detector


@pytest.mark.parametrize("has_history", [False, True])
def test_dada_scores_the_mean_of_each_channels_own_variance(dada, has_history):
    values, detector = awkward(), rebuild(*dada.export())
    history = values[:200] if has_history else values[:0]
    if has_history:
        detector.fit(history)
    centre, size = centre_and_range(np.vstack([history, values]).T, detector.config.scaling)
    windows = torch.tensor((values.T - centre) / size, dtype=torch.float32).reshape(-1, 100)
    with torch.inference_mode():
        variance = detector.network(windows).square().view(-1, 600).mean(0)
        (found,) = detector.evidence([values])
    np.testing.assert_allclose(found.ranking_score**2, variance, rtol=1e-3)


def test_dada_scores_even_a_glitch_by_the_network(dada):
    values = spiked(sines(600, 1), 450, size=1e6)
    with torch.inference_mode():
        assert dada.evidence([values])[0].ranking_score.max() < 20


def test_dada_scores_channels_alone_on_a_stream(dada, monkeypatch):
    causal, found = type(dada.causal()), []
    bind = causal.bind
    monkeypatch.setattr(causal, "bind", lambda *given: found.append(bind(*given)) or found[-1])

    def variance(values):
        found.clear()
        dada.stream().update(values)
        return np.concatenate([evidence.ranking_score[0] for _, evidence in found])[128:] ** 2

    values = awkward()[:, [0, 1, 5, 6, 7]]
    alone = np.mean([variance(channel) for channel in values.T], 0)
    assert (alone > 0).all()
    np.testing.assert_allclose(variance(values), alone, rtol=1e-3)


@pytest.mark.parametrize("row", ["error maximised directly", "one decoder, no adversary"])
def test_without_the_adversary_training_raises_the_anomalies_error(row, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    config = DadaConfig.from_preset("paper", **SMALL_DADA | runpy.run_path(BENCHMARKS / "ablations.py")["DADA"][row])
    torch.manual_seed(0)
    network, windows = DadaNetwork(config).eval(), torch.randn(4, 100)
    batch = {"clean": windows, "dirty": windows, "label": torch.ones(4, 100)}
    before = network.losses("network", batch, 1)["anomaly"]
    before.backward()
    torch.optim.SGD(network.parameters(), 0.01).step()
    assert network.losses("network", batch, 1)["anomaly"].abs() > before.abs()


def test_mad_gan_descends_on_the_l1_distance():
    network = fitted("mad-gan", inversion_steps=1).network.cpu()
    window, latent = torch.randn(1, 30, 3), network.start[None].clone().requires_grad_()
    (slope,) = torch.autograd.grad((network.generator(latent) - window).abs().sum(), latent)
    expected = network.generator(latent - network.config.inversion_rate / 3**0.5 * slope)
    torch.testing.assert_close(network.invert(window), expected)


def test_mad_gan_scores_the_l1_residual_and_the_discriminators_doubt():
    detector, values = fitted("mad-gan", inversion_steps=2), spiked(sines(30, seed=1), 20)
    network, window = detector.network.cpu(), scaled(detector, values)[None]
    residual, belief = (network.invert(window) - window).abs().sum(2), network.discriminator(window)[..., 0].sigmoid()
    expected = (0.9 * residual - 0.1 * belief.log())[0].detach()
    np.testing.assert_allclose(detector.evidence([values])[0].ranking_score, expected, rtol=1e-4)


def test_the_anomaly_transformer_scores_as_its_authors_code_does():
    detector, values = fitted("anomaly-transformer", width=16), spiked(sines(100, seed=1), 20)
    window = scaled(detector, values)[None]
    rebuilt, series, prior = detector.network.cpu()(window)
    expected = ((-50 * discrepancy(prior, series)).softmax(1) * (rebuilt - window).square().mean(2))[0].detach()
    np.testing.assert_allclose(detector.evidence([values])[0].ranking_score ** 2, expected, rtol=1e-3, atol=1e-12)


def test_maf_lstm_scores_the_mahalanobis_distance_from_the_first_row():
    detector, values = fitted("maf-lstm"), sines(100, seed=1)
    rows = scaled(detector, np.pad(values, ((60, 0), (0, 0)), "edge"))
    forecast = detector.network.cpu()(rows[:-1].unfold(0, 60, 1).mT)[0].detach()
    offsets = (rows[60:] - forecast).abs() - detector.fitted["mean"]
    expected = (offsets @ detector.fitted["precision"] * offsets).sum(1).sqrt()
    np.testing.assert_allclose(detector.evidence([values])[0].ranking_score, expected, rtol=1e-3)


def test_maf_lstm_trains_on_whole_windows_where_the_default_cuts_some():
    def repeats(preset):
        detector = offbeat.create("maf-lstm", preset)
        windows = next(detector.feed(detector.begin_fit(sines(400))).batches(256, 0, 0))["windows"]
        return (windows[:, 0] == windows[:, 1]).all(1).any()

    assert (repeats("paper"), repeats("default")) == (False, True)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("maf-lstm", {}), ("mad-gan", {"inversion_steps": 2}), ("anomaly-transformer", {"width": 16})],
)
def test_a_lasting_shift_leaves_the_papers_ranking_as_it_is(name, settings):
    detector, values = fitted(name, **settings), sines(1500, seed=1)
    values[300:] += np.linspace(20, 40, 1200)[:, None]
    ranking = detector.evidence([values])[0].ranking_score
    assert spearmanr(detector.decision_function(values), ranking).statistic > 0.9999
