"""What every registered detector must do."""

import subprocess
import sys

import numpy as np
import pytest

import offbeat
from offbeat import InputError
from offbeat.alarms.rules import Rules
from offbeat.detectors.registry import DETECTORS, detector_type
from offbeat.metrics.flags import count_alarms
from samples import frame, sines, spiked

every_name = pytest.mark.parametrize("name", DETECTORS)


def debug(name, **settings):
    return offbeat.create(name, "debug", **settings)


@pytest.mark.parametrize("rows", [100, 101, 199, 1037])
def test_a_spike_in_the_last_row_is_the_peak(ready, rows):
    scores = ready.decision_function(spiked(sines(rows), -1, size=5))
    assert scores.shape == (rows,)
    assert scores.argmax() == rows - 1
    assert scores[-1] > 1


def test_scores_are_positive_and_predict_marks_those_above_one(ready):
    values = spiked(sines(), 700)
    scores = ready.decision_function(values)
    assert (scores > 0).all()
    assert np.array_equal(ready.predict(values), scores > 1)


def test_clean_rows_raise_at_most_one_event(ready):
    assert count_alarms(ready.decision_function(sines(6000, seed=5)) > 1) <= 1


def test_the_spiked_channel_has_the_most_evidence(ready):
    assert ready.assess(spiked(sines(), 700, channel=1)).by_channel[700].argmax() == 1


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_too_few_rows_are_refused_with_the_numbers(ready, rows):
    with pytest.raises(InputError, match=rf"at least \d+ rows to score, and was given {rows}\b"):
        ready.decision_function(sines(rows))


def test_a_long_fit_scores_a_short_series(fitted):
    assert fitted.decision_function(spiked(sines(75), 40)).argmax() == 40


def test_scoring_repeats_exactly_and_changes_nothing(ready):
    before, values = ready.export()[0], sines()
    first = ready.decision_function(values)
    ready.decision_function(values * 1000)
    assert np.array_equal(first, ready.decision_function(values))
    assert np.array_equal(values, sines())
    assert ready.export()[0] == before


def test_a_series_scores_the_same_beside_others(ready):
    alone = ready.decision_function(sines(600))
    among = ready.assess_many([sines(600, seed=1) * 7, sines(600), sines(300)], Rules())
    np.testing.assert_allclose(among[1].score, alone, atol=1e-4)


def test_missing_values_have_only_local_effects(ready):
    values = spiked(sines(), 1500)
    values[300, 0], values[500, 1], values[800:830] = np.nan, np.inf, np.nan
    scores = ready.decision_function(values)
    assert np.isfinite(scores).all()
    assert scores.argmax() == 1500
    assert not (scores[:1300] > 1).any()


def test_an_empty_channel_does_not_hide_a_spike(ready):
    values = spiked(sines(), 1500, size=5)
    values[:, 2] = np.nan
    assert ready.decision_function(values).argmax() == 1500


def test_a_huge_spike_does_not_hide_the_next(ready):
    size = 4 if ready.name in ("anomaly-transformer", "mad-gan") else 1  # reconstruction misses small spikes anyway
    values = spiked(spiked(sines(), 700, size=1e6), 760, 1200, size=size)
    assert (ready.decision_function(values)[[700, 760, 1200]] > 1).all()


def test_a_level_shift_lasts_after_a_fit_and_is_judged_against_it(fitted):
    values = sines()
    values[1000:] += 10
    found = fitted.assess(values)
    (event,) = found.events
    assert (found.score[1000:] > 1).all()
    assert event.ongoing
    assert event.seen > event.expected
    assert np.abs(found.outlook.band()[0]).max() < np.abs(sines()).max() + 1


def test_a_level_shift_that_may_be_adopted_is_one_event_and_then_quiet(ready):
    values = sines()
    values[1000:] += 10
    flags = ready.adopting_after(256).predict(values) > 0
    assert flags[1000:1005].any()
    assert count_alarms(flags) == 1
    assert not flags[1400:].any()


@every_name
def test_one_seed_gives_one_model_and_another_gives_another(name):
    first, again, other = (debug(name, seed=seed).fit(sines(400)).decision_function(sines(200)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@every_name
def test_labels_change_no_score(name):
    table = frame(sines(400))
    labelled = table.assign(Label=np.arange(400) % 2, is_anomaly=1)
    assert np.array_equal(
        debug(name).fit(table).decision_function(table), debug(name).fit(labelled).decision_function(labelled)
    )


@every_name
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(name, factor, offset):
    history, values = sines(400, seed=1), spiked(sines(300), 150)
    plain = debug(name, precision="float32").fit(history).decision_function(values)
    scaled = debug(name, precision="float32").fit(history * factor + offset).decision_function(values * factor + offset)
    np.testing.assert_allclose(scaled, plain, atol=0.02, rtol=0.02)


@every_name
def test_columns_are_matched_by_name(name):
    table = frame(sines(400))
    detector = debug(name).fit(table)
    assert np.array_equal(detector.decision_function(table[["c", "a", "b"]]), detector.decision_function(table))
    with pytest.raises(InputError, match=r"lacks: b\."):
        detector.decision_function(table.drop(columns="b"))
    with pytest.raises(InputError, match="fitted on 3 channels and the data has 2"):
        detector.decision_function(sines(400, 2))


@every_name
@pytest.mark.parametrize(
    "values", [np.ones((200, 2)), np.random.default_rng(0).normal(size=(100, 50))], ids=["constant", "wide"]
)
def test_degenerate_rows_give_finite_scores(name, values):
    assert np.isfinite(debug(name).fit(values).decision_function(values)).all()


@every_name
def test_an_untrained_detector_says_so(name):
    with pytest.raises(InputError, match="not trained"):
        debug(name).decision_function(sines())


@every_name
def test_every_preset_and_swept_setting_exists(name):
    config = detector_type(name).config_type
    assert {"default", "paper", "debug"} <= {preset for preset in config.presets if config.from_preset(preset)}
    assert config.search_space.keys() <= config().flat().keys()


@pytest.mark.parametrize("name", [name for name in DETECTORS if name != "dada"])
def test_the_paper_presets_train_and_score(name):
    detector = offbeat.create(name, "paper", steps=1, batch_size=2).fit(sines(300, 2))
    assert np.isfinite(detector.decision_function(sines(120, 2))).all()


def test_a_saved_model_scores_the_same_in_a_new_process(fitted, tmp_path):
    fitted.save(tmp_path)
    np.save(tmp_path / "rows.npy", sines(500))
    script = "import numpy, offbeat; numpy.save('scores', offbeat.load('.').decision_function(numpy.load('rows.npy')))"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "scores.npy"), fitted.decision_function(sines(500)))
