"""Read, repair, score, and find events."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from offbeat.alarms.rules import Rules
from offbeat.data.notes import counter_notes
from offbeat.data.options import ReadOptions
from offbeat.data.reader import Source, read
from offbeat.data.series import Note, Series, Table, name_some
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import FleetModel, Model, by_detector, load_model
from offbeat.detectors.registry import load
from offbeat.pipeline.groups import in_groups
from offbeat.pipeline.result import Result, Scored
from offbeat.pipeline.suitability import suitability_notes
from offbeat.streams.engine import Arrival, Engine, advance
from offbeat.streams.stream import counters_for

GROUP_POINTS = 2**21
LEAST_ROWS = 2**10
"""A stream's state takes room however few its rows, so each channel counts for at least this many."""


def detect(
    data: Source,
    model: Model | Location | None = None,
    *,
    budget: str | float | None = None,
    direction: str = "both",
    min_deviation: float = 0,
    min_duration: str | int | pd.Timedelta = 0,
    causal: bool = False,
    adopt_after: str | int | None = None,
    **reading: Any,
) -> Result:
    """Find the incidents in a file, a DataFrame, or an array (rows,) or (rows, channels).

    `budget` is false events per 10,000 rows, or text such as `"1/week"`. `causal` scores each row from earlier rows
    alone, as a stream would. `adopt_after` overrides the model's setting of that name.
    A fleet model scores each series against its own baseline.
    `reading` takes the fields of `ReadOptions`. Bad input raises `InputError`.

    >>> values = np.sin(np.arange(2000) / 8)
    >>> values[1500] += 3
    >>> detect(values).events.peak.tolist()
    [1500]
    """
    rules = Rules.parse(budget, direction, min_deviation, min_duration)
    model = _shipped() if model is None else load_model(model) if isinstance(model, str | os.PathLike) else model
    model, options = model.adopting_after(adopt_after), ReadOptions(**reading)
    return score_table(read(data, read_options_for(options, model, causal)), model, rules, options if causal else None)


def warm_up(causal: bool) -> None:
    """Compile or load the kernels now, so that no caller waits for that later."""
    totals = np.random.default_rng(0).poisson(5, 200).cumsum()
    detect(totals + 1000 * (np.arange(200) > 150), causal=causal)


@cache
def _shipped() -> Detector:
    return load()


def read_options_for(options: ReadOptions, model: Model, causal: bool = False) -> ReadOptions:
    """Read as a fitted model's own rows were read. A stream makes its own repairs, from earlier rows only."""
    if isinstance(model, FleetModel):
        options = _for_fleet(options, model)
    else:
        options = replace(options, fitted_channels=model.channels or ())
        if model.channel_count is not None and options.counters is None and not causal:
            options = replace(options, counters=model.counters)
    return replace(options, fill_gaps=False, counters=()) if causal else options


def _for_fleet(options: ReadOptions, fleet: FleetModel) -> ReadOptions:
    columns = fleet.series_columns
    return replace(
        options,
        series=columns if set(options.series or ()) == set(columns) else options.series,  # names depend on the order
        fitted_series=columns,
        fitted_channels=fleet.manifest.channels,
        fitted_counters={name: member.counters for name, member in fleet.manifest.members.items()},
    )


def score_table(table: Table, model: Model, rules: Rules, live: ReadOptions | None = None) -> Result:
    """Each series is scored alone. One that is too short is left unscored, unless all are."""
    found: dict[int, Scored] = {}
    after_fit: list[Scored] = []
    for detector, members in by_detector(model, table.series):
        usable = [one for one in members if len(one.values) >= detector.min_rows and not np.isnan(one.values).all()]
        found |= zip(map(id, usable), score_all(usable, detector, rules, live), strict=True)
        after_fit += [found[id(one)] for one in usable if detector.channel_count is not None]
    if not found:
        detector.require_rows(max((one.values for one in members), key=len), detector.min_rows, "score")
    notes = [*table.notes, *zero_shot_notes(model, [one.name for one in table.series]), *suitability_notes(after_fit)]
    if names := [one.name for one in table.series if id(one) not in found]:
        message = f"Not scored, for being empty or under {detector.min_rows} rows: {name_some(names)}."
        notes.append(Note("unscored", message, {"series": names}))
    notes += _replay_notes(list(found.values())) if live else []
    scored = [found.get(id(one)) or Scored(one, np.full(len(one.values), np.nan), []) for one in table.series]
    return Result(table, scored, model.name, notes)


def zero_shot_notes(model: Model, names: Sequence[str | None]) -> list[Note]:
    """Of the series that a fleet model does not know."""
    if not isinstance(model, FleetModel) or not (unknown := [name for name in names if name not in model]):
        return []
    columns = " and ".join(model.series_columns)
    shown = dict.fromkeys(f"rows without a column {columns}" if name is None else name for name in unknown)
    message = f"Scored zero-shot, as the model has no baseline for them: {name_some(shown)}."
    return [Note("zero-shot", message, {"series": unknown})]


def score_all(
    series: Sequence[Series], detector: Detector, rules: Rules, live: ReadOptions | None = None
) -> list[Scored]:
    """With `live` options, each series is replayed as a stream that they describe."""
    scored: list[Scored] = []
    for group in in_groups(map(detector.in_order, series), _size, GROUP_POINTS):
        scored += _score(detector, group, rules) if live is None else _replay(detector, group, rules, live)
    return scored


def _size(series: Series) -> int:
    return max(len(series.values), LEAST_ROWS) * len(series.channels)


def _score(detector: Detector, group: list[Series], rules: Rules) -> Iterator[Scored]:
    for series, found in zip(group, detector.assess_many(group, rules), strict=True):
        yield Scored(series, found.score, found.events, found.outlook)


def _replay(detector: Detector, group: list[Series], rules: Rules, reading: ReadOptions) -> Iterator[Scored]:
    """Each series comes back as it was scored, with the channels that its stream took for counters as rates."""
    channels = group[0].channels
    for series in group:
        rules.check_step(series.step)
    engine = Engine(detector, len(channels), rules)
    counters = counters_for(detector, channels, reading.counters, reading.gauges)
    arrivals = [Arrival(engine, engine.new_state(counters), one.values, one.seconds, one.utc_offsets) for one in group]
    for series, arrival, found in zip(group, arrivals, advance(arrivals), strict=True):
        is_counter = arrival.state.view(engine.dtype)["counters"]["is_counter"][0]
        found.values[is_counter & (found.values == series.values) & (found.values > 0)] = np.nan  # not yet a rate
        as_scored = replace(series, values=found.values, counters=tuple(compress(channels, is_counter)))
        yield Scored(as_scored, found.score, found.events, found.outlook)


def _replay_notes(scored: list[Scored]) -> Iterator[Note]:
    yield from counter_notes([one.series for one in scored])
    if count := sum(int(np.count_nonzero(np.isnan(one.scores) & (one.series.rows >= 0))) for one in scored):
        yield Note("warming up", f"Rows not scored, while warming up: {count:,}.", {"rows": count})
