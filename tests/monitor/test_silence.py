from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from offbeat.monitor.matrix import Matrix
from offbeat.monitor.roster import Presence, Roster, stream_id
from offbeat.monitor.scrape_gaps import first_range_selector

STEPS = range(600, 600 + 24 * 60, 60)


def naive_absences(present, least):
    """Runs without a sample, after a series' first, in which other series were heard at least so often."""
    is_heard, found = present.any(0), set()
    for row, own in enumerate(present):
        for is_there, run in groupby(range(len(STEPS)), own.__getitem__):
            run = list(run)
            if not is_there and run[0] > 0 and is_heard[run].sum() >= least:
                found.add((row, STEPS[run[0]], STEPS[run[-1]], run[-1] == len(STEPS) - 1))
    return found


@given(arrays(bool, (3, 24), fill=st.nothing()), st.sets(st.integers(1, 23)), st.integers(1, 3))
def test_absences_do_not_depend_on_how_steps_are_divided_into_ticks(present, cuts, least):
    whole = Matrix(STEPS, [{"n": str(row)} for row in range(3)], np.where(present, 1.0, np.nan), present)
    roster, count, found = Roster("rule"), 0, {}
    for first, stop in pairwise([0, *sorted(cuts), len(STEPS)]):
        old = min(first, 5)
        block = whole.during(STEPS[first - old : stop])
        rows = roster.rows(block.labels)
        presence = Presence(roster.marks, rows, block, block.present.any(0), count, old)
        roster.marks, count = presence.marks, presence.count
        for row, start, end, ongoing in presence.absences(least):
            found[int(roster.members[row].labels["n"]), start] = end, ongoing
    assert {(*key, *rest) for key, rest in found.items()} == naive_absences(present, least)


def test_long_label_sets_get_short_ids_that_differ():
    ids = {stream_id("rule", {"path": "a" * 1000 + last}) for last in "bc"}
    assert list(map(len, ids)) == [256, 256]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("sum by (a) (rate(x_total[5m])) / rate(y[1h])", ("x_total[5m]", 300)),
        ("rate(job:x{path=~\"}a[1m]\", b='c'} [1h30m] offset 1d)", ("job:x{path=~\"}a[1m]\", b='c'} [1h30m]", 5400)),
        ('# was z[1d]\nrate({"a.b"}[2m])', ('{"a.b"}[2m]', 120)),
        ('up{path="x[5m]"}', None),
        ("max_over_time(up[1h:1m])", None),
    ],
)
def test_the_range_selector_whose_samples_are_counted(query, expected):
    assert first_range_selector(query) == expected
