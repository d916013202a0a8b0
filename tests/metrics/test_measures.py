import json
from pathlib import Path

import numpy as np
import pytest

from offbeat.metrics import flags as by_flags
from offbeat.metrics import ranking
from samples import sines

CASES = json.loads((Path(__file__).parent / "cases.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_measures_equal_those_of_tsb_ad(case):
    labels, scores, flags = np.array(case["label"]) > 0, np.array(case["score"]), np.array(case["flags"]) > 0
    found = dict(zip(["AUC-PR", "AUC-ROC"], ranking.auc(labels, scores), strict=True))
    found |= zip(["VUS-PR", "VUS-ROC"], ranking.vus(labels, scores, case["buffer"]), strict=True)
    found["Standard-F1"] = by_flags.point_f1(labels, flags)
    found["PA-F1"] = by_flags.point_adjusted_f1(labels, flags)
    found["Affiliation-F"] = by_flags.affiliation_f1(labels, flags)
    assert found == pytest.approx(case["expected"], abs=1e-9)


def test_the_buffer_is_the_period_or_a_default():
    assert ranking.buffer_for(sines()[:, 0]) == 50
    assert ranking.buffer_for(np.zeros(500)) == 125


def test_constant_scores_earn_chance_once_untied():
    labels = np.arange(20_000) % 1000 < 50
    assert ranking.vus(labels, ranking.untie(np.zeros(20_000)), 10)[0] == pytest.approx(0.055, abs=0.01)


@pytest.mark.parametrize(
    ("flagged", "expected"),
    [([], 0), ([105, 705], 1), ([105], 2 / 3), ([105, 400], 0.5), (range(1000), 0)],
)
def test_event_f1_counts_events_hit_and_alarms_wasted(flagged, expected):
    labels, flags = np.zeros((2, 1000), bool)
    labels[100:110] = labels[700:710] = flags[list(flagged)] = True
    assert by_flags.event_f1(labels, flags) == pytest.approx(expected, abs=0.001)
