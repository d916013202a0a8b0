"""The sentence of an event."""

import numpy as np
import pandas as pd
import pytest

from offbeat.report.numbers import seen_and_expected
from offbeat.report.sentence import describe_event, span_text

EVENT = {
    "series": "checkout",
    "channels": ["requests"],
    "kind": "shift",
    "direction": "down",
    "seen": 690.0,
    "expected": 1000.2,
    "ongoing": False,
    "adopted": False,
    "start": pd.Timestamp("2026-03-03 14:30"),
    "end": pd.Timestamp("2026-03-03 15:20"),
}


def test_the_sentence():
    assert describe_event(EVENT, pd.Timedelta("5min")) == (
        "checkout requests fell below expected for 55 minutes from Tue 3 Mar 2026 14:30: "
        "at the peak 31% below (690 against 1,000)."
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"start": 7, "end": 7, "series": None, "channels": ["0"]},
            "channel 0 fell below expected for 1 row from row 7",
        ),
        ({"start": "2026-03-03T14:30:10Z", "end": "2026-03-03T14:30:10Z"}, "at Tue 3 Mar 2026 14:30:10 UTC"),
        ({"ongoing": True, "channels": ["a", "b", "c"]}, "with 2 other channels, and is not back yet"),
        ({"adopted": True}, "until that became normal"),
        ({"seen": 1.0}, "99% below"),
        ({"seen": 0.0}, "100% below"),
        ({"seen": 5.0, "expected": -2.4e-8}, "5 above (5 against 0)"),
        ({"seen": -3.0, "expected": 2.0}, "5 below"),
        ({"seen": np.nan, "kind": "missing"}, "had no values for 50 minutes from Tue 3 Mar 2026 14:30."),
    ],
)
def test_other_sentences(changes, words):
    assert words in describe_event(EVENT | changes)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.25, "0.25 seconds"), (90, "1 minute 30 seconds"), (7199, "2 hours"), (9e4, "1 day 1 hour")]
)
def test_spans(seconds, text):
    assert span_text(seconds) == text


@pytest.mark.parametrize(
    ("pair", "texts"),
    [
        ((50_000_100.5, 50_000_100.0), ("50,000,100.5", "50,000,100")),
        ((3e-9, 1.0004e-9), ("3e-09", "1e-09")),
        ((5000.0, 0.512), ("5,000", "0.512")),
        ((0.0, 0.0), ("0", "0")),
    ],
)
def test_seen_and_expected_are_told_apart(pair, texts):
    assert seen_and_expected(*pair) == texts
