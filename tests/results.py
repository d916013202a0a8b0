"""Results made from arrays, so that what is shown depends on no detector's scores."""

import numpy as np
import pandas as pd

from offbeat.alarms.events import Event, Moment
from offbeat.data.reader import read
from offbeat.data.series import Series, Table
from offbeat.data.times import epoch_seconds
from offbeat.evidence.expectation.records import OUTLOOK, Outlook
from offbeat.pipeline.result import Scored
from offbeat.report.result import Result


def scored(series, expected, spans=()):
    """`expected` is (rows,), for every channel. Each span is (first row, last row, score, channels)."""
    rows, channels = series.values.shape
    rng, records = np.random.default_rng(rows), np.zeros(rows, OUTLOOK)
    origin = float(np.median(expected))
    records["expected"], records["was_negative"] = expected - origin, True
    records["below"], records["above"] = rng.uniform(3, 4, (2, rows))
    outlook = Outlook(np.broadcast_to(records, (channels, rows)), np.full((channels, 1, 2), [origin, 1]))
    scores, events = rng.uniform(0, 0.6, rows), []
    for number, (first, last, score, blamed) in enumerate(spans, 1):
        scores[first : last + 1] = score
        start, end = (Moment(row, row if series.seconds is None else series.seconds[row]) for row in (first, last))
        figures = score, "major", np.array(blamed), float(series.values[first, blamed[0]]), float(expected[first])
        events.append(Event(number, start, end, start, *figures, "shift", False, False, True))
    return Scored(series, scores, events, outlook)


def result_of(data, expected, spans=(), options=None):
    """Every series of `data` gets the same events."""
    table = read(data, options)
    found = [scored(one, np.full(len(one.values), float(expected)), spans) for one in table.series]
    return Result(table, found, "dada", table.notes)


def large_result(count, rows, channels, events):
    """`count` noisy series with full-precision values, each with so many events."""
    rng, times = np.random.default_rng(0), pd.date_range("2026-03-01", periods=rows, freq="min")
    expected, names = 100 + 20 * np.sin(np.arange(rows) / 229), tuple(f"c{at}" for at in range(channels))
    seconds, found = epoch_seconds(times), []
    for number in range(count):
        values, spans = rng.normal(expected, 1, (channels, rows)).T, []
        for first in np.linspace(0, rows, events + 2, dtype=int)[1:-1].tolist():
            blamed = rng.permutation(channels)[:3]
            values[first : first + 10, blamed] += 30
            spans.append((first, first + 9, rng.uniform(1.1, 9), blamed))
        name = f"service=checkout zone=europe-west-{number}" if count > 1 else None
        series = Series(values, names, np.arange(rows), times, pd.Timedelta("1min"), name, seconds=seconds)
        found.append(scored(series, expected, spans))
    return Result(Table([one.series for one in found], pd.DataFrame(index=range(count * rows))), found, "dada", [])
