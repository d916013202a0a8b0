import pytest

from offbeat.cluster.sweep.ledger import in_brief, leaderboard


@pytest.mark.parametrize(
    ("settings", "text"), [({}, ""), ({"hidden": 8, "scales": [4, 16]}, "hidden=8 scales=[4, 16]")]
)
def test_a_trial_is_listed_with_the_settings_that_were_searched_if_any(settings, text):
    figures = {"detector": "maf-lstm", "objective": 0.5, "status": "finished"}
    board, _ = leaderboard([figures | {"seconds": 1, "trial": "a", "settings": settings}])
    assert in_brief(board) == [figures | {"settings": text}]
