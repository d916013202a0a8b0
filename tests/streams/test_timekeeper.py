"""One timestamp is read without pandas, and must mean the same."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from offbeat import InputError
from offbeat.alarms.events import Moment
from offbeat.streams.timekeeper import Timekeeper


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-03-01T10:15",
        "2026-03-01 10:15:30.25",
        "2026-03-01T10:15:30Z",
        "2026-03-01T10:15:30+02:00",
        1_772_360_130,
        1_772_360_130.5,
        2026030114,
        17,
        datetime(2026, 3, 1, 10, 15),
        pd.Timestamp("2026-07-01 10:15", tz="Europe/Berlin"),
        np.datetime64("2026-03-01T10:15"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda stamps: stamps[0], list, np.array, pd.Series])
def test_one_timestamp_reads_as_a_column_of_them_does(stamp, wrap):
    one, many = Timekeeper(None), Timekeeper(None)
    for alone, among in zip(one.read(None, wrap([stamp]), 1), many.read(None, [stamp, stamp], 2), strict=True):
        np.testing.assert_array_equal(alone, None if among is None else among[:1])
    assert str(one.moment(Moment(0, 1.7e9))) == str(many.moment(Moment(0, 1.7e9)))


@pytest.mark.parametrize(("stamp", "message"), [("2026-03-01T10:14", "earlier"), (pd.NaT, "readable")])
def test_a_bad_timestamp_is_refused(stamp, message):
    keeper = Timekeeper(None)
    keeper.read(None, "2026-03-01T10:15", 1)
    with pytest.raises(InputError, match=message):
        keeper.read(None, stamp, 1)
