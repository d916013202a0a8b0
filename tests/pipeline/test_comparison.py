"""Holding rows back, measuring noise, and what the leaderboard then says."""

import math

import numpy as np
import pytest

from offbeat.data.reader import read
from offbeat.errors import InputError
from offbeat.metrics.paging import paging_counts
from offbeat.pipeline.comparison import Leaderboard, figures_of
from offbeat.pipeline.objectives import Accuracy, cut_points, pages_by_piece, paging_accuracy, ranking_accuracy
from offbeat.pipeline.validation import Validation
from offbeat.report.leaderboard import in_brief
from offbeat.report.verdict import verdict
from operations import traffic
from samples import sines


def trial(name, *by_seed, status="finished", wobble=0.0, pieces=12):
    """`wobble` is how far leaving out one piece moves the objective."""
    accuracies = [Accuracy(value, list(value + wobble * (-1) ** np.arange(pieces))) for value in by_seed]
    figures = figures_of(accuracies) if by_seed else {"fault": "It broke."}
    return {"trial": name, "detector": "dada", "status": status, "seconds": 1, "settings": {}, **figures}


@pytest.mark.parametrize(
    ("trials", "winner", "words"),
    [
        ([trial("base", 0.5), trial("a", 0.6, wobble=0.001)], "a", "0.100 above the 0.500 of the untouched dada"),
        ([trial("base", 0.5), trial("a", 0.6, wobble=0.05)], "base", "margin of 0.100 is within the noise"),
        ([trial("base", 0.5), trial("a", 0.501)], "base", "within the noise of 0.005"),
        ([trial("base", 0.4, 0.5, 0.6), trial("a", 0.6)], "base", "within the noise"),
        ([trial("base", 0.5), trial("a", 0.9, wobble=0.2), trial("b", 0.6)], "b", "more than the noise"),
        ([trial("base", 0.5), trial("a", 0.4)], "base", "has 0.400, which is no better"),
        ([trial("base", 0.5, pieces=1), trial("a", 0.9, pieces=1)], "base", "too few incidents"),
        ([trial("base", 0.5), trial("a", 0.9, wobble=math.nan)], "base", "too few incidents"),
        ([trial("base", 0.5), trial("a", 0.9, status="stopped")], "base", "No other trial finished"),
        ([trial("base", status="failed"), trial("a", 0.2)], "a", "The baseline failed"),
        ([trial("base", status="failed"), trial("a", 0.9, status="stopped")], None, "no winner"),
    ],
)
def test_the_baseline_stays_unless_it_is_clearly_beaten(trials, winner, words):
    board = Leaderboard.of(trials, ["base"])
    assert board.summary()["winner"] == winner
    assert winner in (None, board.table.trial[0])
    assert words in " ".join(verdict(board))


def test_a_trial_is_listed_with_its_settings():
    settings = {"settings": {"hidden": 8, "scales": [4, 16]}}
    rows = in_brief(Leaderboard.of([trial("base", 0.5), trial("a", 0.4) | settings], ["base"]).table)
    assert [(row["status"], row["settings"]) for row in rows] == [
        ("winner, baseline", ""),
        ("finished", "hidden=8 scales=[4, 16]"),
    ]


@pytest.mark.parametrize(("gain", "least", "most"), [(0, 0, 3), (0.4, 27, 30)])
def test_luck_seldom_wins_among_many_trials_and_skill_does(gain, least, most):
    labels = np.arange(6000) % 150 == 100
    series, rng = read(traffic(days=63)[:6000].assign(label=labels)).series[0], np.random.default_rng(0)

    def pager(name, recall):
        alarms = rng.random(6000) < np.where(labels, recall, 0.002)
        accuracy = paging_accuracy(pages_by_piece(series, alarms, cut_points(labels, 0, 12)))
        return trial(name) | {"status": "finished"} | figures_of([accuracy])

    boards = (
        Leaderboard.of([pager("base", 0.5), *(pager(str(n), 0.5 + gain) for n in range(8))], ["base"])
        for _ in range(30)
    )
    assert least <= sum(not board.winner.baseline for board in boards) <= most


@pytest.mark.parametrize("seed", range(5))
def test_pieces_never_cut_an_incident(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(rng.random(144) < 0.06, 20)
    series, alarms = read(traffic().assign(label=labels)).series[0], labels & (rng.random(2880) < 0.05)
    pieces = pages_by_piece(series, alarms, cut_points(labels, 0, 12))
    assert np.sum(pieces, 0)[:6].tolist() == list(paging_counts(series.seconds, labels, alarms, first=0)[:6])


def test_a_replicate_leaves_out_one_incident():
    labels = np.isin(np.arange(900) // 10, [10, 40, 70])
    series = read(traffic()[:900].assign(label=labels)).series[0]
    accuracy = ranking_accuracy([series], [1.0 * labels * (np.arange(900) < 600)], [4])
    assert accuracy.replicates[2] > accuracy.value > max(accuracy.replicates[:2])


def test_labelled_incidents_are_left_out_of_training_even_if_none_is_held_back():
    (series,) = read(sines(1000)).series
    for rows, injected in (([100, 900], False), ([100], True)):
        validation = Validation.split(series, np.isin(np.arange(1000), rows))
        assert validation.injected == injected
        assert np.flatnonzero(np.isnan(validation.training[0].values).all(1)).tolist() == [100]
    with pytest.raises(InputError, match="needs labelled incidents"):
        Validation.split(series, None, "paging-f1")
