import libspot
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbeat import InputError
from offbeat.alarms.budget import Budget
from offbeat.alarms.drift import DriftSettings, lift_along
from offbeat.alarms.scale import to_alarm_scale
from offbeat.alarms.spot import SpotSettings, fit_tail
from offbeat.data.arrays import runs

SPOT = SpotSettings()
DRAWS = {
    "half-normal": lambda rng, rows: np.abs(rng.normal(size=rows)),
    "exponential": lambda rng, rows: rng.exponential(size=rows),
    "log-normal": lambda rng, rows: rng.lognormal(0, 0.5, rows),
}


@pytest.mark.parametrize("kind", DRAWS)
def test_the_level_agrees_with_libspot_in_batch_and_over_a_streams_memory(kind):
    scores = DRAWS[kind](np.random.default_rng(0), 200_000)
    oracle = libspot.Spot(1e-4, level=0.99, max_excess=2000)
    oracle.fit(scores)
    assert fit_tail(scores, SPOT).level(1e-4) == pytest.approx(oracle.anomaly_threshold, rel=0.06)
    levels = [fit_tail(memory, SPOT).level(1e-4) for memory in scores[: 24 * 8192].reshape(24, -1)]
    assert np.median(levels) == pytest.approx(oracle.anomaly_threshold, rel=0.15)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("peaks", [[], [5], [5, 6, 9], [5] * 20], ids=["none", "one", "three", "tied"])
def test_the_level_scales_with_the_scores_however_few_the_peaks(peaks, factor):
    scores = np.ones(4000)
    scores[100 + 150 * np.arange(len(peaks))] = peaks
    level = fit_tail(scores, SPOT).level(1e-5)
    assert 1 < level < np.inf
    assert fit_tail(scores * factor, SPOT).level(1e-5) == pytest.approx(level * factor)


def test_a_huge_incident_hardly_moves_the_level():
    scores = np.random.default_rng(0).exponential(size=20_000)
    level = fit_tail(scores, SPOT).level(1e-4)
    scores[5000:5100] = 1e9
    assert fit_tail(scores, SPOT).level(1e-4) < 1.3 * level


def test_the_line_follows_a_lasting_rise_but_not_a_brief_one():
    scores = np.ones(3000)
    scores[500:600] = scores[1500:] = 20
    above = scores > 3 + lift_along(scores, floor=1, line=3, settings=DriftSettings())
    assert above[500:600].all()
    assert above[1500:1700].all()
    assert not above[1800:].any()


@given(st.lists(st.floats(-1e6, 1e6), min_size=2), st.booleans())
def test_the_alarm_scale_is_positive_ordered_and_above_one_only_at_alarms(ratios, alarming):
    ratios = np.sort(ratios)
    scores = np.vectorize(to_alarm_scale)(ratios, alarms := (ratios > 1) & alarming)
    assert (scores > 0).all()
    assert (np.diff(scores) >= -1e-12).all()
    assert np.array_equal(scores > 1, alarms)


@given(st.lists(st.booleans()), st.integers(0, 5))
def test_runs_equal_a_naive_scan(flags, gap):
    naive = []
    for row in np.flatnonzero(flags):
        if naive and row - naive[-1][1] <= gap:
            naive[-1][1] = row + 1
        else:
            naive.append([row, row + 1])
    assert np.transpose(runs(np.array(flags, bool), gap)).tolist() == naive


@pytest.mark.parametrize("text", ["0", "-1", "nan", "1/fortnight", "1/0", "often"])
def test_a_bad_budget_is_refused(text):
    with pytest.raises(InputError, match="1/week"):
        Budget.parse(text)
