import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from offbeat import InputError
from offbeat.alarms.rules import Rules
from offbeat.metrics.flags import count_alarms
from offbeat.streams.engine import Arrival, Engine, advance
from samples import frame, noise_with_outliers, sines, spiked


def replay(detector, values, chunk=None):
    stream, chunk = detector.stream(), chunk or len(values)
    return np.concatenate([stream.update(values[start : start + chunk]) for start in range(0, len(values), chunk)])


def rough(rows=420):
    values = spiked(sines(rows), 350)
    values[:110, 1] = values[150, 0] = values[200:230, 2] = np.nan
    return values


@pytest.mark.parametrize(("chunk", "rows"), [(1, 160), (7, 420)])
def test_chunking_changes_no_score(ready, chunk, rows):
    np.testing.assert_allclose(replay(ready, rough()[:rows], chunk), replay(ready, rough()[:rows]), atol=1e-4)


@given(st.lists(st.integers(1, 1400), max_size=8), st.lists(st.tuples(st.integers(0, 1400), st.integers(1, 40))))
def test_no_cut_changes_dadas_scores_whatever_the_gaps(cuts, gaps):
    values, detector = spiked(sines(1400, 2), 900), offbeat.load()
    for start, length in gaps:
        values[start : start + length, length % 2] = np.nan
    stream = detector.stream()
    scores = np.concatenate([stream.update(part) for part in np.split(values, sorted(cuts))])
    np.testing.assert_allclose(scores, replay(detector, values), atol=1e-4)


def test_later_rows_change_no_score(ready):
    other = rough()
    other[301:] *= 50
    np.testing.assert_allclose(replay(ready, other)[:301], replay(ready, rough())[:301], atol=1e-4)


def test_only_the_first_rows_are_unscored(ready):
    unscored = np.isnan(replay(ready, rough()))
    assert unscored.sum() <= 200
    assert not unscored[unscored.sum() :].any()


def test_a_spike_alarms_on_its_own_row_and_a_gap_does_not(ready):
    values = spiked(sines(1000), 900)
    values[600:630] = np.nan
    assert np.flatnonzero(replay(ready, values) > 1)[0] == 900


def test_streams_advanced_together_score_as_they_do_alone(ready):
    engine, series = Engine(ready, 3, Rules()), [sines(300, seed=1) * 2, rough(), sines(45)]
    together = advance([engine.start(values) for values in series])
    np.testing.assert_allclose(together[1].score, replay(ready, rough()), atol=1e-4)


def test_a_dumped_state_carries_on_and_never_grows(ready):
    engine, values = Engine(ready, 3, Rules()), rough()
    advance([Arrival(engine, state := engine.new_state(), values[:333])])
    assert len(engine.dump(state)) == len(engine.dump(engine.new_state()))
    (rest,) = advance([Arrival(Engine(ready, 3, Rules()), engine.load(engine.dump(state)), values[333:])])
    np.testing.assert_allclose(rest.score, replay(ready, values)[333:], atol=1e-4)


def test_a_new_level_is_accepted(ready):
    values = sines()
    values[1000:] += 10
    flags = replay(ready.adopting_after(256), values) > 1
    assert flags[1000]
    assert not flags[1500:].any()


def test_a_new_level_stays_an_alarm_after_a_fit(fitted):
    values = sines()
    values[1000:] += 10
    assert (replay(fitted, values)[1000:] > 1).all()


def test_dada_is_warm_within_96_rows():
    assert not np.isnan(replay(offbeat.load(), sines(200))[96:]).any()


def test_clean_streams_keep_near_the_budget():
    rng, engine = np.random.default_rng(0), Engine(offbeat.load(), 1, Rules())
    draws = (rng.normal, rng.lognormal, lambda size: rng.poisson(3, size) * 1.0)
    found = advance([engine.start(draw(size=(rows, 1))) for draw in draws for rows in [500] * 10 + [5000] * 3])
    assert sum(count_alarms(one.score > 1) for one in found) <= 6


def test_frequent_outliers_in_noise_outrank_their_neighbours():
    values, outliers = noise_with_outliers()
    scores = replay(offbeat.load(), values)
    assert outliers[500:][np.argsort(-scores[500:])[: outliers[500:].sum()]].mean() > 0.8


def test_commands_that_outnumber_the_measurements_raise_no_alarm():
    commands = np.random.default_rng(0).random((1500, 4)) < [0.01, 0.02, 0.05, 0]
    commands[1000:1020, 3] = True
    values = np.column_stack([spiked(sines(1500, 1), 1300), commands])
    assert np.flatnonzero(replay(offbeat.load(), values)[400:] > 1)[0] + 400 == 1300


def test_dada_finds_a_spike_on_the_new_level():
    values = spiked(sines(), 1800)
    values[1000:] += 10
    flags = replay(offbeat.load(), values) > 1
    assert flags[1800]
    assert count_alarms(flags) == 2


@pytest.mark.parametrize(("factor", "offset"), [(1, 1e5), (1e4, 0)])
def test_an_old_stream_learns_a_wholly_new_level_or_size(factor, offset):
    values = spiked(sines(24_000, 1), 23_500)
    values[12_000:] = values[12_000:] * factor + offset
    scores = replay(offbeat.load(), values)
    assert np.median(scores[22_000:]) < 0.5
    assert scores[23_500] > 1


def test_a_huge_spike_does_not_deafen_dada():
    values = spiked(spiked(sines(channels=1), 700, size=1e6), 760, 1200, size=1)
    assert (replay(offbeat.load(), values)[[700, 760, 1200]] > 1).all()


@pytest.mark.parametrize("row", [10, 40, 60])
def test_a_huge_spike_while_warming_up_does_not_deafen_dada(row):
    values = spiked(spiked(sines(1100, 1), row, size=1e6), 400, 1000, size=2)
    assert (replay(offbeat.load(), values)[[400, 1000]] > 1).all()


def test_a_channel_that_was_constant_in_the_history_may_start_with_a_gap():
    values = np.column_stack([spiked(sines(1500, 1), 1400), np.full(1500, 5.0)])
    values[1000, 1] = np.nan
    scores = replay(offbeat.load().fit(values[:1000]), values[1000:])
    assert np.isfinite(scores).all()
    assert scores[400] > 1


def test_a_stream_of_short_bursts_warms_up():
    rows = np.arange(400)
    assert np.isfinite(
        offbeat.load().stream().update(sines(400), 1.7e9 + rows // 12 * 3600 + rows % 12 * 60)[200:]
    ).all()


@pytest.mark.parametrize("values", [np.arange(3000) * 0.1, 1000 + np.arange(3000) * 0.1, np.full(1500, 0.1).cumsum()])
def test_a_steady_counter_does_not_alarm_on_rounding(values):
    assert not (replay(offbeat.load(), values) > 1).any()


@pytest.mark.parametrize(("part", "head_weight"), [("stream_network", 0), ("network", 1.5)])
def test_other_weights_give_other_stream_scores(part, head_weight):
    detector = offbeat.create("dada", live_fusion={"head_weight": head_weight})
    before = replay(detector, sines(400))
    getattr(detector, f"reset_{part}")()
    assert np.nanmax(np.abs(replay(detector, sines(400)) - before)) > 0.05


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda stream: pickle.loads(pickle.dumps(stream))])
def test_a_copy_of_a_stream_goes_on_by_itself(duplicate):
    values, stream = spiked(sines(300, 1), 280)[:, 0], offbeat.load().stream()
    for value in values[:200]:
        stream.update(value)
    for one in (duplicate(stream), stream):
        scores = [*(one.update(value)[0] for value in values[200:250]), *one.update(values[250:])]
        np.testing.assert_allclose(scores, replay(offbeat.load(), values)[200:], atol=1e-4)


@pytest.mark.parametrize("value", [None, 3, "3", np.float32(3), np.array(3.0)], ids=repr)
def test_any_scalar_is_one_row(value):
    assert offbeat.load().stream().update(value, np.array([5], "m8[s]")).shape == (1,)


def test_single_rows_give_the_events_and_scores_of_a_replay():
    rates = np.random.default_rng(0).poisson(20, 700).astype(float)
    rates[600:610] += 200
    table = frame(np.column_stack([sines(700, 2), rates.cumsum()]))
    whole, single, events, scores = offbeat.load().stream(), offbeat.load().stream(), {}, []
    for timestamp, *row in table[["timestamp", "a", "b", "c"]].itertuples(index=False):
        scores.append(single.update(row if scores else [row], timestamp))
        events |= {event["id"]: event for event in single.events}
    np.testing.assert_allclose(np.concatenate(scores), whole.update(table), atol=1e-4)
    assert [(event["id"], event["end"]) for event in whole.events] == [(key, one["end"]) for key, one in events.items()]
    assert events


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(factor, offset):
    detector = offbeat.load()
    np.testing.assert_allclose(replay(detector, rough() * factor + offset), replay(detector, rough()), atol=1e-3)


def test_a_greater_change_of_a_constant_scores_higher():
    values = np.full(1600, 5.0)
    values[1000] += 1
    values[1400] += 300
    scores = replay(offbeat.load(), values)
    assert scores[1400] > scores[1000] > 1 > np.nanmax(scores[:1000])


def test_chunking_changes_no_score_of_a_gauge_that_settles_elsewhere():
    values = np.where(np.arange(900) < 34, 0.3, 7777.7)
    np.testing.assert_allclose(replay(offbeat.load(), values, 3), replay(offbeat.load(), values), atol=1e-4)


@pytest.mark.parametrize("late", [0, 3])
def test_a_counter_is_scored_as_a_rate(late):
    rates = np.random.default_rng(0).poisson(20, 1500).astype(float)
    rates[1200] += 200
    totals = rates.cumsum()
    totals[700:] -= totals[700]
    totals[:late] = np.nan
    assert np.flatnonzero(replay(offbeat.load(), totals) > 1)[0] == 1200


def test_timestamps_show_absent_samples():
    table = frame(sines(1000)).drop(range(600, 625))
    assert (offbeat.load().stream().update(table.drop(columns="timestamp")) > 1).any()
    assert not (offbeat.load().stream().update(table) > 1).any()
    assert not (offbeat.load().stream().update(table, table.timestamp) > 1).any()


def test_refused_rows_leave_the_stream_as_it_was():
    table, detector = frame(sines(300)), offbeat.load()
    stream = detector.stream()
    stream.update(table[:200], table.timestamp[:200])
    with pytest.raises(InputError, match="earlier than the one before"):
        stream.update(table[:5], table.timestamp[:5])
    with pytest.raises(InputError, match="has 3 channels"):
        stream.update(sines(5, 2))
    scores = stream.update(table[["c", "a", "b"]][200:299], table.timestamp[200:299])
    last = stream.update(sines(300)[-1].tolist(), [pd.Timestamp(table.timestamp[299]).isoformat()])
    np.testing.assert_allclose([*scores, *last], replay(detector, table)[200:], atol=1e-4)
