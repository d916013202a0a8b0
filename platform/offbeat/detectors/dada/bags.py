"""The alarm head's training examples: bags of rows, from the start of an incident or from a normal block."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import ndimage

from offbeat.compilation import Call, Record
from offbeat.corpus.incidents import generate_incidents
from offbeat.corpus.labelled import Labelled
from offbeat.data.arrays import Arrays, Flags, Floats, Ints, runs
from offbeat.data.labels import labels_of
from offbeat.data.series import Series
from offbeat.data.timeline import usual_step
from offbeat.detectors.dada.alarm_head import HeadTrainingSettings, compress
from offbeat.detectors.dada.config import DadaConfig
from offbeat.evidence import residuals
from offbeat.evidence.expectation.forecaster import Forecaster
from offbeat.evidence.expectation.offline import learn_history, start_outlooks
from offbeat.evidence.pieces import BLOCK_ROWS, Fields
from offbeat.evidence.residuals import ResidualSettings
from offbeat.metrics.flags import ALARM_GAP

GENERATED, OWN = "generated", "own"
BAG_ROWS = 6
RANDOM_ROWS = 2
"""The rest of a bag are its most unusual rows."""
DUE_ROWS = (2, 15)
"""A labelled incident's alarm is due from this many rows before its start to this many after."""
UNJUDGED_ROWS = (5, 35)
"""Before and after an incident."""
UNUSUAL_SHARE, CALM_CHANCE = 0.12, 0.08
"""All of the most unusual normal blocks are kept. The others are thinned, and weighted to make up for it."""
COARSER = (5, 30)
"""Labelled series are also averaged over this many rows, since most are at one step."""
VALIDATION_ONE_IN = 10


class Bags(NamedTuple):
    """One series' bags (bags, rows, features)."""

    source: str
    incidents: Floats
    normal: Floats
    stands_for: Floats
    """How many normal blocks each of `normal` does."""

    def to_row(self) -> dict[str, Any]:
        """As a row of a dataset."""
        return {"source": self.source} | {name: getattr(self, name).tobytes() for name in self._fields[1:]}

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        bags = (
            np.frombuffer(row[name], np.float16).reshape(-1, BAG_ROWS, residuals.FEATURES)
            for name in ("incidents", "normal")
        )
        return cls(row["source"], next(bags), next(bags), np.frombuffer(row["stands_for"]))


@dataclass
class _Recorder:
    """A judge that only keeps the features of one channel."""

    settings: ResidualSettings
    features: list[Floats] = field(default_factory=list)
    rows: list[Ints] = field(default_factory=list)

    def initial(self, channels: int) -> Fields:
        return {"residuals": np.zeros(channels, residuals.HISTORY)}

    def bind(self, states: Record, ticks: Record, details: Record, outlooks: Record) -> Call:
        return partial(self._record, states, ticks, details)

    def _record(self, states: Record, ticks: Record, details: Record) -> None:
        features, places = residuals.describe(states["residuals"], ticks, details, self.settings)
        self.features.append(features)
        self.rows.append(ticks["row"][0, places])


def generated_bags(number: int, config: DadaConfig) -> Bags:
    """A third are seen as offline scoring sees them."""
    rng = np.random.default_rng([3, config.seed, number])
    labelled = generate_incidents(rng)
    is_timed = np.ptp(np.diff(labelled.seconds)) > 0 or number % 7 > 0
    return _bags(GENERATED, labelled, 0, config, rng, is_offline=number % 3 == 0, is_timed=is_timed)


def labelled_bags(source: str, labelled: Labelled, config: DadaConfig) -> Iterator[Bags]:
    """Its first tenth, at most half a week, is not judged."""
    rng, seconds = np.random.default_rng([4, config.seed, len(labelled.values)]), labelled.seconds
    first = min(len(seconds) // 10, int(seconds.searchsorted(seconds[0] + 3.5 * 86_400)))
    yield _bags(source, labelled, max(first, 32), config, rng)
    for rows in COARSER if (usual_step(seconds) or np.inf) <= 60 else ():
        groups = np.arange(len(seconds)) // rows
        values, labels = pd.Series(labelled.values).groupby(groups).mean(), np.bincount(groups, labelled.labels) > 0
        yield _bags(
            f"every {rows}", Labelled(seconds[::rows], values.to_numpy(), labels), max(first // rows, 64), config, rng
        )


def own_bags(series: Series, edges: Sequence[int], config: DadaConfig) -> list[Bags]:
    """The bags between each pair of row numbers. Any channel may raise an incident's alarm."""
    rng, labels = np.random.default_rng([5, config.seed, len(series.values)]), labels_of(series)
    alone = (replace(series, values=values[:, None], channels=("value",)) for values in series.values.T)
    by_channel = [_describe(channel, config) for channel in alone]
    order = np.argsort(np.concatenate([channel.rows for channel in by_channel]), kind="stable")
    notable = _Notable(*(np.concatenate(parts)[order] for parts in zip(*by_channel, strict=True)))
    return [_gather(OWN, notable, labels, _due(labels), range(*span), rng) for span in pairwise(edges)]


class _Notable(NamedTuple):
    """The rows that the head is asked about."""

    rows: Ints
    inputs: Floats
    unusualness: Floats


def _describe(channel: Series, config: DadaConfig, is_offline: bool = False) -> _Notable:
    forecaster = Forecaster(config.expectation, None, recorder := _Recorder(config.residuals))
    if is_offline:
        start_outlooks(forecaster, [channel], None)()
    else:
        learn_history(forecaster, channel)
    features = np.concatenate(recorder.features)
    return _Notable(
        np.concatenate(recorder.rows), compress(features).astype(np.float16), residuals.unusualness(features)
    )


def _bags(
    source: str,
    labelled: Labelled,
    first: int,
    config: DadaConfig,
    rng: Generator,
    is_offline: bool = False,
    is_timed: bool = True,
) -> Bags:
    seconds, labels = labelled.seconds, labelled.labels
    timing = {"seconds": seconds, "step": pd.Timedelta(usual_step(seconds) or 1, "s")} if is_timed else {}
    series = Series(labelled.values[:, None], ("value",), np.arange(len(seconds)), **timing)
    due = _due(labels) if labelled.due is None else labelled.due
    return _gather(source, _describe(series, config, is_offline), labels, due, range(first, len(labels)), rng)


def _gather(source: str, notable: _Notable, labels: Flags, due: Flags, judged: range, rng: Generator) -> Bags:
    rows, inputs, unusual = notable
    is_judged = (rows >= judged.start) & (rows < judged.stop)
    incidents = _pick(ndimage.label(due)[0][rows], due[rows] & is_judged, unusual, rng)
    before, after = UNJUDGED_ROWS
    is_near = ndimage.maximum_filter1d(labels, before + after + 1, origin=(after - before) // 2)
    normal = _pick(rows // BLOCK_ROWS, ~is_near[rows] & is_judged, unusual, rng)
    peaks = unusual[normal[:, 0]]
    chance = (
        np.where(peaks > np.quantile(peaks, 1 - UNUSUAL_SHARE), 1, CALM_CHANCE)
        if len(peaks) > 40
        else np.ones(len(peaks))
    )
    is_kept = rng.random(len(peaks)) < chance
    return Bags(source, inputs[incidents], inputs[normal[is_kept]], 1 / chance[is_kept])


def _due(labels: Flags) -> Flags:
    due, (early, late) = np.zeros(len(labels), bool), DUE_ROWS
    for start, stop in zip(*runs(labels, ALARM_GAP), strict=True):
        due[max(start - early, 0) : min(start + late + 1, stop + early)] = True
    return due


def _pick(groups: Ints, is_wanted: Flags, unusual: Floats, rng: Generator) -> Ints:
    """(groups, `BAG_ROWS`) of the wanted rows, for groups that rise with the rows. A small group repeats its rows."""
    (wanted,) = is_wanted.nonzero()
    ranked = wanted[np.lexsort((-unusual[wanted], groups[wanted]))]
    starts = np.flatnonzero(np.diff(groups[wanted], prepend=-1))
    sizes = np.diff(starts, append=len(wanted))[:, None]
    ranks = np.arange(BAG_ROWS) % sizes
    drawn = rng.integers(BAG_ROWS - RANDOM_ROWS, sizes.clip(BAG_ROWS), (len(sizes), RANDOM_ROWS))
    ranks[:, -RANDOM_ROWS:] = np.where(sizes > BAG_ROWS, drawn, ranks[:, -RANDOM_ROWS:])
    return ranked[starts[:, None] + ranks]


@dataclass(frozen=True)
class BagPool:
    """Bags of one kind, each with its chance of being drawn and its weight once it is."""

    bags: Floats
    cumulative_chances: Floats
    weights: Floats

    def draw(self, size: int, rng: Generator) -> tuple[Floats, Floats]:
        drawn = self.cumulative_chances.searchsorted(rng.random(size) * self.cumulative_chances[-1])
        return self.bags[drawn], (self.weights[drawn] / size).astype(np.float32)


@dataclass(frozen=True)
class BagFeed:
    """Each source weighs by its share, and within it a false alarm costs a set share of a missed incident."""

    pools: tuple[BagPool, BagPool]
    held_back: Sequence[Arrays]
    seed: int

    @classmethod
    def of(cls, series: Sequence[Bags], config: DadaConfig) -> Self:
        held_back = [one for one in series if one.source == GENERATED][::VALIDATION_ONE_IN]
        kept = [one for one in series if not any(one is other for other in held_back)]
        validation = _batch(_pools(held_back, config.head_training), 4096, np.random.default_rng(0))
        return cls(_pools(kept, config.head_training), [validation], config.seed)

    def batches(self, size: int, first_step: int, rank: int) -> Iterator[Arrays]:
        return (_batch(self.pools, size, np.random.default_rng([self.seed, rank, step])) for step in count(first_step))

    def validation(self) -> Sequence[Arrays]:
        return self.held_back

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(pool.bags.tobytes() for pool in self.pools)).hexdigest()


def _batch(pools: tuple[BagPool, BagPool], size: int, rng: Generator) -> Arrays:
    incidents = max(size // 5, 1)
    bags, weights = zip(pools[0].draw(incidents, rng), pools[1].draw(max(size - incidents, 1), rng), strict=True)
    weight = np.concatenate(weights)
    return {"bags": np.concatenate(bags), "weights": weight, "is_incident": np.arange(len(weight)) < incidents}


def _pools(series: Sequence[Bags], settings: HeadTrainingSettings) -> tuple[BagPool, BagPool]:
    table = pd.DataFrame(
        {"source": one.source, "incidents": len(one.incidents), "normal": len(one.normal)} for one in series
    )
    totals = table.groupby("source").sum().clip(lower=1)
    is_coarser, is_generated = totals.index.str.startswith("every "), totals.index == GENERATED
    real = ~is_coarser & ~is_generated
    totals["share"] = np.select(
        [is_generated, is_coarser],
        [settings.generated_share, settings.coarser_share / len(COARSER)],
        (1 - settings.generated_share - settings.coarser_share) / max(real.sum(), 1),
    )
    totals["cost"] = np.where(is_generated, settings.generated_false_cost, settings.false_cost)
    own = totals.loc[table.source].reset_index()
    # A series with very many incidents must not speak for its whole source.
    counted = table.incidents.clip(upper=settings.most_incidents)
    chances = (
        own.share
        * counted
        / table.incidents.clip(lower=1)
        / counted.groupby(table.source).transform("sum").clip(lower=1)
    )
    incidents = np.concatenate([one.incidents for one in series])
    stands_for = np.concatenate([one.stands_for for one in series])
    return (
        BagPool(incidents, np.repeat(chances.to_numpy(), table.incidents).cumsum(), np.ones(len(incidents))),
        BagPool(
            np.concatenate([one.normal for one in series]),
            np.repeat((own.share / own.normal).to_numpy(), table.normal).cumsum(),
            stands_for * np.repeat((own.cost * own.normal / own.incidents).to_numpy(), table.normal),
        ),
    )
