"""The compiled steps of a stream, against naive versions."""

import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d

from offbeat.alarms.spot import SpotSettings, Tail, fit_maxima, level_of
from offbeat.data.gaps import BRIDGED_ROWS
from offbeat.detectors.dada.live_fusion import LiveFusionSettings, bind_fusion
from offbeat.evidence import live_channels
from offbeat.evidence.channels import ChannelWeightSettings, over_channels
from offbeat.evidence.nearest_windows.live_state import NOVELTY, WIDTHS
from offbeat.evidence.pieces import Piece, as_states
from offbeat.evidence.scores import Evidence
from offbeat.settings import as_record
from offbeat.streams import repair, threshold


@pytest.mark.parametrize("seed", range(5))
def test_repairs_hold_the_last_value_and_count_unbroken_rows(seed):
    rng = np.random.default_rng(seed)
    values, seconds = rng.normal(size=300), 60.0 * np.arange(300) + 900 * (np.arange(300) >= 150)
    for start in rng.integers(300, size=6):
        values[start : start + rng.integers(1, 3 * BRIDGED_ROWS)] = np.nan
    naive, held, gap, age = [], np.nan, BRIDGED_ROWS + 1, 0
    for row, value in enumerate(values):
        held, gap = (held, gap + 1) if np.isnan(value) else (value, 0)
        age = 0 if gap > BRIDGED_ROWS or row == 150 else age + 1
        naive.append((held, age))

    states = as_states({"seen": np.array(0), **repair.initial(1, 20)})
    for rows in np.split(np.arange(300), np.unique(rng.integers(1, 300, 8))):
        piece = Piece.empty(1, 1, len(rows), 20)
        repair.bind_repair(states, values[None, None, rows], seconds[None, rows], piece)()
        held, ages = np.array([(np.nan, 0)] * 20 + naive)[rows[0] : rows[-1] + 21].T
        np.testing.assert_array_equal(piece.rows[0, 0], held)
        np.testing.assert_array_equal(piece.ages[0, 0], ages[20:])


def test_fusion_weighs_narrow_windows_for_alarms_and_all_for_the_ranking():
    rng, settings = np.random.default_rng(0), LiveFusionSettings(head_weight=1.5)
    found, curves = np.zeros((1, 2, 50), NOVELTY), np.zeros((1, 2, 50), live_channels.CURVES)
    novelty = found["novelty"] = rng.normal(size=found["novelty"].shape).astype(np.float32)
    windowed, recurrent = rng.random((2, *found.shape))
    bind_fusion(found, windowed, recurrent, np.array([450]), np.ones(len(WIDTHS), bool), settings, curves)()

    narrow, share = novelty[..., settings.alarm_width >= WIDTHS], settings.max_width_share
    alarm = share * narrow.max(-1) + (1 - share) * narrow.mean(-1) + 1.5 * windowed
    maturity = (ages := np.arange(451, 501)) / (ages + settings.youth_rows)
    ranking = np.maximum(settings.ranking_weight * (novelty.mean(-1) + 1.5 * windowed), alarm)
    np.testing.assert_allclose(curves["alarm"], alarm, atol=1e-5)
    np.testing.assert_allclose(curves["ranking"], maturity * ranking, atol=1e-5)
    np.testing.assert_allclose(curves["vote"], maturity * settings.stream_weight * recurrent)


@pytest.mark.parametrize("squared", [False, True])
def test_channels_combine_as_they_do_offline(squared):
    rng, settings, shape = np.random.default_rng(0), ChannelWeightSettings(squared=squared), (1, 4, 50)
    curves, evidence = np.zeros(shape, live_channels.CURVES), Evidence.empty(shape, takes_verdicts=True)
    curves["ranking"], curves["alarm"], curves["vote"], curves["is_warm"] = *rng.normal(size=(3, *shape)), True
    piece = Piece(rng.normal(size=(1, 4, 51)), np.ones(shape, int), rng.random(shape) < 0.2, np.zeros(1, int))
    live_channels.bind_channels(as_states(live_channels.initial(4)), piece, curves, settings, evidence)()

    known = ~piece.missing
    votes = (curves["vote"] * known).mean(1) * np.sqrt(known.sum(1))
    np.testing.assert_allclose(evidence.alarm_score, over_channels(curves["alarm"] * known, settings))
    np.testing.assert_allclose(evidence.ranking_score, over_channels(curves["ranking"] * known, settings) + votes)


@pytest.mark.parametrize("alarms", [[], [0], [40], [40, 42, 43], [40, 44, 255], [1, 40, 90], [9, 40, 90, 200]], ids=str)
def test_a_few_runs_of_alarms_are_left_out_of_the_threshold(alarms):
    prior, settings, spot = Tail(1, 0.1, 0.5, 0.005), threshold.ThresholdSettings(leeway=100), as_record(SpotSettings())
    maxima, calibrated = np.random.default_rng(0).uniform(0, 2, 256), prior.level(5e-5)
    maxima[alarms] = 50
    is_near = maximum_filter1d(maxima > calibrated, 2 * settings.shoulder_blocks + 1)
    is_incident = is_near & ((is_near[1:] & ~is_near[:-1]).sum() <= settings.few_alarms)
    naive = fit_maxima(np.where(is_incident, np.nan, maxima.clip(max=calibrated)), spot[0], prior.parameters)
    found = threshold._fit_line(maxima, prior.parameters, 5e-5, as_record(settings)[0], spot[0], np.empty(256))
    assert found == pytest.approx(level_of(naive, 5e-5))
