"""A fitted baseline, and the one that follows an unfitted series."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from machines import compressor, split
from offbeat.data.frames import as_series
from offbeat.evidence.baseline import fit
from offbeat.evidence.baseline.clusters import describe, divide
from offbeat.evidence.baseline.records import GROUP, Baseline
from offbeat.evidence.baseline.settings import BaselineSettings
from operations import at, scaled, traffic, with_job

offline_and_live = pytest.mark.parametrize("causal", [False, True])
PLANTS = {
    "modes": {},
    "ramps": {"ramp": 4},
    "any speed": {"speeds": None},
    "brief runs": {"dwell": (5, 60)},
    "steady": {"speeds": (1,)},
    "drifting": {"drift": 0.03},
}
FAULT = slice(300, 599)


@cache
def plant(name):
    history, later = split(compressor(4900, seed=1, **PLANTS[name]))
    return offbeat.load().fit(history), later


def with_fault(table, column, change):
    table = table.copy()
    table.loc[FAULT, column] = change(table.loc[FAULT, column].to_numpy())
    return table


def rows_of(event, table):
    return tuple(table.timestamp.searchsorted([event.start, event.end]))


def baseline_of(table):
    return fit.learn_baseline(as_series(table), BaselineSettings())


@offline_and_live
@pytest.mark.parametrize("name", PLANTS)
def test_a_healthy_machine_raises_nothing(name, causal):
    model, later = plant(name)
    assert offbeat.detect(later, model, causal=causal).events.empty


@offline_and_live
@pytest.mark.parametrize(
    ("name", "kind", "column", "change"),
    [
        ("any speed", "relation", "flow", lambda values: 0.85 * values),
        ("steady", "shift", "shake", lambda values: values + 0.5),
        ("modes", "shift", "ready", np.zeros_like),
        ("modes", "stuck", "volts", lambda values: np.full_like(values, values[0])),
        ("steady", "stuck", "flow", lambda values: np.full_like(values, values[0])),
        ("modes", "missing", "amps", lambda values: values * np.nan),
    ],
)
def test_a_fault_is_one_event_of_its_kind_with_its_edges(name, kind, column, change, causal):
    model, later = plant(name)
    (event,) = offbeat.detect(with_fault(later, column, change), model, causal=causal).events.itertuples()
    assert (event.kind, event.channels[0], event.ongoing) == (kind, column, False)
    assert rows_of(event, later) == pytest.approx((FAULT.start, FAULT.stop), abs=6)


@offline_and_live
def test_a_slow_rise_is_a_drift_that_stays_open(causal):
    model, later = plant("steady")
    warming = later.assign(oil=later.oil + np.arange(-300, len(later) - 300).clip(0) / 100)
    result = offbeat.detect(warming, model, causal=causal)
    (event,) = result.events.itertuples()
    assert (event.kind, event.channels[0], event.direction, event.ongoing) == ("drift", "oil", "up", True)
    assert result.scores.anomaly[-200:].all()
    assert (result.expected["expected"].oil - later.oil)[-200:].abs().max() < 1.5


def test_a_stream_may_begin_in_another_mode_than_the_history_ended_in():
    table = compressor(6000, seed=1)
    history = table[: (table.rpm[:4000] == 0).rolling(100).sum().eq(100)[::-1].idxmax()]
    running = table[(table.rpm[4000:] > 2900).rolling(100).sum().eq(100).idxmax() :][:300]
    assert offbeat.detect(running, offbeat.load().fit(history), causal=True).events.empty


def test_a_channel_that_grows_noisy_is_one_event():
    model, later = plant("steady")
    (event,) = offbeat.detect(with_fault(later, "volts", lambda v: 400 + 6 * (v - 400)), model).events.itertuples()
    assert rows_of(event, later) == pytest.approx((FAULT.start, FAULT.stop), abs=20)


@offline_and_live
def test_a_dead_sensor_hides_no_other_fault_and_no_rule_hides_it(causal):
    model, later = plant("modes")
    faulty = with_fault(later.assign(amps=later.amps.where(later.index < 100)), "shake", lambda values: values + 0.5)
    dead, shaking = offbeat.detect(faulty, model, causal=causal, direction="up", min_deviation=0.2).events.itertuples()
    assert (dead.kind, dead.channels, dead.ongoing, dead.start) == ("missing", ["amps"], True, later.timestamp[100])
    assert np.isnan(dead.seen)
    assert shaking.channels[0] == "shake"


def test_many_sensors_that_fail_in_turn_are_few_events():
    model, later = plant("modes")
    later = later.copy()
    for count, column in enumerate(["amps", "shake", "oil", "room", "volts", "flow"]):
        later.loc[100 * (count + 1) :, column] = np.nan
    events = offbeat.detect(later, model, causal=True).events
    assert events.kind.tolist() == ["missing", "missing"]
    assert sum(map(len, events.channels)) == 6


def test_a_slowly_sampled_channel_is_not_missing_and_counts():
    table = compressor(4900, seed=1)
    history, later = split(table.assign(shake=table.shake.where(table.index % 15 == 0)))
    model = offbeat.load().fit(history)
    assert offbeat.detect(later, model).events.empty
    (event,) = offbeat.detect(with_fault(later, "shake", lambda values: values + 0.5), model).events.itertuples()
    assert event.channels[0] == "shake"


@pytest.mark.parametrize(
    ("column", "rows", "value"),
    [("volts", [1000], -9999), ("volts", range(1000, 1060), 3e38), ("ready", [9, 900, 2000, 3000], 0)],
)
def test_a_flaw_in_the_history_dulls_no_channel(column, rows, value):
    history, later = split(compressor(4900, seed=1))
    history = history.assign(**{column: history[column].mask(history.index.isin(rows), value)})
    result = offbeat.detect(with_fault(later, "volts", lambda values: values + 10), offbeat.load().fit(history))
    assert [channels[0] for channels in result.events.channels] == ["volts"]


def test_a_late_start_and_one_outage_do_not_excuse_the_next():
    history = compressor(4000)
    history.loc[[*range(2000), *range(3000, 3100)], "amps"] = np.nan
    assert set(baseline_of(history).sensors["missing_rows"]) == {12}


def test_a_level_is_adopted_only_if_asked():
    model, later = plant("modes")
    raised = later.assign(volts=later.volts + 40 * (later.index >= 200))
    (lasting,), (adopted,) = (
        offbeat.detect(raised, model, adopt_after=wait).events.itertuples() for wait in (None, "1D")
    )
    assert lasting.ongoing
    assert (adopted.adopted, rows_of(adopted, later)) == (True, pytest.approx((200, 488), abs=3))


def test_a_wandering_channel_may_go_on_wandering_while_a_steady_one_is_held_tightly():
    alarmed = 0
    for rng in map(np.random.default_rng, range(10)):
        table = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["steady", "wandering"])
        table["wandering"] += rng.normal(0, 0.2, len(table)).cumsum()
        history, later = split(table, 1000)
        model = offbeat.load().fit(history)
        alarmed += not offbeat.detect(later, model).events.empty
    assert alarmed <= 1  # a random walk can look steady for a while
    (event,) = offbeat.detect(later.assign(steady=later.steady + 4), model).events.itertuples()
    assert (event.channels[0], event.ongoing) == ("steady", True)


def test_data_unlike_the_fit_gets_a_note():
    model, later = plant("modes")
    topics = [{note.topic for note in offbeat.detect(one, model).notes} for one in (later, later.assign(volts=0.4))]
    assert topics[1] - topics[0] == {"unlike the fit"}


def test_a_calendar_is_not_taken_for_modes():
    flat = traffic(21, "5min").assign(value=lambda table: 100 + np.random.default_rng(0).normal(size=len(table)))
    assert not baseline_of(with_job(flat)).has_modes
    assert not baseline_of(scaled(traffic(21, "5min"), at(9, 12), "3h", 0)).has_modes
    assert baseline_of(scaled(flat, at(9, 12), "3h", 0)).has_modes


def test_rows_without_any_value_teach_nothing():
    history = compressor(2000)
    blanked = history.copy()
    blanked.iloc[500:700, 1:] = np.nan
    for name, array in baseline_of(history.drop(range(500, 700))).to_arrays().items():
        np.testing.assert_array_equal(baseline_of(blanked).to_arrays()[name], array, name)


def test_a_gaussian_stays_whole_and_a_brief_mode_is_found():
    values = np.random.default_rng(0).normal(size=(5000, 3))
    assert not divide(values, BaselineSettings()).any()
    values[100:120, 1] += 30
    assert np.flatnonzero(divide(values, BaselineSettings())).tolist() == list(range(100, 120))


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 5, GROUP + 3]))
def test_residuals_are_those_of_a_regression_on_the_channels_present(seed, channels):
    rng, settings = np.random.default_rng(seed), BaselineSettings(extrapolation=1e6)
    values = rng.normal(size=(400, channels)) + rng.normal(size=(400, 1))
    baseline = Baseline(
        None, *describe(values, np.zeros(400, int), np.zeros(channels), np.zeros(channels, bool), settings)
    )
    row = np.where(rng.random(channels) < 0.3, np.nan, values.mean(0) + values[0] / 10)
    _, (residuals,), (errors,) = fit._explain_all(baseline, row[None], settings)

    size = min(channels, GROUP)
    covariance = np.linalg.inv(baseline.precisions[0, :size].astype(float))
    present = np.flatnonzero(~np.isnan(row[:size]))
    precision = np.linalg.inv(covariance[np.ix_(present, present)])
    offsets = (row - baseline.clusters["mean"][0])[present]
    np.testing.assert_allclose(residuals[present], precision @ offsets / precision.diagonal(), atol=1e-4)
    np.testing.assert_allclose(errors[present], precision.diagonal() ** -0.5, rtol=1e-4)
    assert np.array_equal(np.isnan(residuals), np.isnan(row))


def related(rows=3000):
    rng = np.random.default_rng(0)
    speed = 1 + pd.Series(rng.normal(0, 1, rows)).ewm(span=30).mean().to_numpy()
    table = pd.DataFrame({"flow": 60 * speed, "amps": 8 * speed, "room": 20.0}) + rng.normal(size=(rows, 3)) * [
        0.3,
        0.05,
        1,
    ]
    table.loc[2000:2199, "flow"] -= 8
    return table.assign(timestamp=pd.date_range("2025-01-06", periods=rows, freq="5min"))


@offline_and_live
def test_a_broken_relation_is_found_without_a_fit(causal):
    (event,) = offbeat.detect(table := related(), causal=causal).events.itertuples()
    assert event.kind == "relation"
    assert rows_of(event, table) == pytest.approx((2000, 2199), abs=6)


@offline_and_live
def test_health_flags_count_however_many_they_are(causal):
    table = traffic(10, "5min").assign(web=1.0, database=1.0, queue=1.0)
    table.loc[2500:2559, ["web", "database", "queue"]] = 0
    (event,) = offbeat.detect(table, causal=causal).events.itertuples()
    assert (event.direction, rows_of(event, table)) == ("down", (2500, 2559))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_no_cut_changes_a_streams_scores_or_events(is_fitted):
    model, table = plant("modes") if is_fitted else (offbeat.load(), related(2300))
    if is_fitted:
        table = with_fault(with_fault(table, "amps", lambda v: v * np.nan), "shake", lambda v: v + 0.5)

    def replay(cuts):
        stream, events, scores = model.stream(), {}, []
        for rows in np.split(table.index, cuts):
            scores.append(stream.update(table.loc[rows]))
            events |= {event["id"]: (event["kind"], event["end"]) for event in stream.events}
        return np.concatenate(scores), events

    whole, cut = replay([]), replay(np.unique(np.random.default_rng(0).integers(1, len(table), 25)))
    np.testing.assert_allclose(cut[0], whole[0], atol=1e-3)
    assert cut[1] == whole[1] != {}
