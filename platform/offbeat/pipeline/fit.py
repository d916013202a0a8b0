"""Learn what is normal: one model for a series, or a baseline for each series of a fleet."""

import copy
import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from offbeat.data.joining import are_separate_runs, by_name, for_parts, join
from offbeat.data.labels import Ranges, labels_of, without_incidents
from offbeat.data.notes import counter_notes
from offbeat.data.options import ReadOptions
from offbeat.data.reader import Source, read
from offbeat.data.series import Note, Series, Table, name_some
from offbeat.data.storage import Location, public_name, shown
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import FleetModel, Model, pack_baseline
from offbeat.detectors.fleet_folder import FleetManifest, Member, PackedModels
from offbeat.detectors.folder import pack
from offbeat.detectors.registry import create, load
from offbeat.detectors.training import Feed
from offbeat.errors import InputError
from offbeat.pipeline.provenance import data_record, record

Train: TypeAlias = Callable[[Detector, Feed], None]
"""Updates a detector's weights, here or on a cluster."""
Say: TypeAlias = Callable[[str], None]

log = logging.getLogger(__name__)


def fit(
    data: Source | Sequence[Location | pd.DataFrame],
    detector: str | Detector = "dada",
    *,
    preset: str = "default",
    settings: Mapping[str, Any] | None = None,
    incidents: Location | pd.DataFrame | None = None,
    **reading: Any,
) -> Model:
    """Learn what is normal from a file, a DataFrame or an array, or from a list of files or DataFrames.

    With `series="machine"`, each series gets its own baseline, and the result is a `FleetModel`. Rows that a label
    column or the ranges in `incidents` mark are left out. `detector` is a name, or a model to start from, which is not
    changed. `reading` takes the fields of `ReadOptions`.
    """
    is_list = isinstance(data, list | tuple) and all(isinstance(one, str | os.PathLike | pd.DataFrame) for one in data)
    sources: Any = data if is_list else [data]
    options = ReadOptions(**reading)
    ranges = None if incidents is None else Ranges.read(incidents, options)
    names = [os.fspath(source) if isinstance(source, str | os.PathLike) else "" for source in sources]
    job = FitJob(template_for(detector, preset, settings or {}), settings or {}, names, options, ranges)
    series = job.read(lambda number, options: read(sources[number], options), log.info)
    return job.fit_all(series, log.warning) if options.series else job.fit_one(series[0], Detector.train, log.warning)


def template_for(detector: str | Detector, preset: str, settings: Mapping[str, Any]) -> Detector:
    """A new detector; or a model's settings and pre-trained weights, without its fit."""
    if isinstance(detector, str):
        return create(detector, preset, **settings)
    if preset != "default":
        raise InputError("The model brings its own settings. Leave out the preset.")
    return detector.unfitted(detector.config.updated(**settings))


@dataclass(frozen=True)
class Baseline:
    """How the fit of one series of a fleet went."""

    series: str
    member: Member | None = None
    channels: tuple[str, ...] = ()
    data: dict[str, Any] = field(default_factory=dict)
    fault: str = ""


@dataclass(frozen=True)
class FitJob:
    template: Detector
    """Not fitted. Each fit works on a copy."""
    settings: Mapping[str, Any]
    files: Sequence[str]
    """The inputs' names; empty for those that are no file."""
    reading: ReadOptions
    ranges: Ranges | None = None
    rows: int | None = None
    """Use only this many leading rows of each series."""

    def read(self, read_input: Callable[[int, ReadOptions], Table], say: Say) -> list[Series]:
        """The series, labelled and whole: one, unless this is a fleet. `read_input` takes a place in `files`."""
        if not self.files:
            raise InputError("There is nothing to fit on. Give at least one file.")
        if len(self.files) == 1:
            table = self.label(read_input(0, self.reading), self.files[0])
            series, notes = table.series, table.notes
        else:
            groups = by_name(self._parts(read_input, say)).values()
            series = [join(parts, self.reading) for parts in groups]
            message = f"Joined {len(self.files):,} files."
            if any(map(are_separate_runs, groups)):
                message += " They have other values at the same times, and are taken for separate runs of one machine."
            notes = [Note("files", message), *counter_notes(series)]
        for note in notes:
            say(note.message)
        return series if self.reading.series else [_only(series)]

    def label(self, table: Table, file: str) -> Table:
        return table if self.ranges is None else self.ranges.label(table, file)

    def fit_one(self, series: Series, train: Train, say: Say) -> Detector:
        detector, series = copy.copy(self.template), series.head(self.rows)
        self._report_labels(data := data_record(self._name, [series]), say)
        fit_series(detector, series, train)
        channels = zip(series.channels, without_incidents(series).values.T, strict=True)
        if empty := [name for name, values in channels if np.isnan(values).all()]:
            say(f"No normal values, and so no baseline: {name_some(empty)}. Fit again once there are some.")
        self._record(detector, data)
        return detector

    def fit_all(self, series: Iterable[Series], say: Say) -> FleetModel:
        """In this process, and in memory."""
        packed = PackedModels()
        return self.assemble([self.fit_baseline(one, packed) for one in series], packed, say)

    def fit_baseline(self, series: Series, packed: PackedModels) -> Baseline:
        """A series that cannot be fitted gives a fault, and does not stop the others."""
        detector, series = copy.copy(self.template), series.head(self.rows)
        try:
            fit_series(detector, series)
        except InputError as error:
            return Baseline(series.name or "", fault=str(error))
        digest = packed.put(pack_baseline(detector, has_own_weights=self.template.needs_training))
        member = Member(sha256=digest, counters=detector.counters)
        return Baseline(series.name or "", member, series.channels, data_record("", [series]))

    def assemble(self, baselines: Iterable[Baseline], packed: PackedModels, say: Say) -> FleetModel:
        """A detector that must be trained cannot score unknown series, so the shipped DADA does."""
        baselines = sorted(baselines, key=lambda baseline: baseline.series)
        fitted, failed = [one for one in baselines if one.member], [one for one in baselines if one.fault]
        if not fitted:
            raise InputError(f"No series could be fitted. {failed[0].series}: {failed[0].fault}")
        if failed:
            names = name_some(one.series for one in failed)
            say(f"{len(failed):,} series got no baseline, and will be scored zero-shot: {names}. {failed[0].fault}")
        self._report_labels(data := self._all_data([one.data for one in fitted]), say)
        self._record(described := copy.copy(self.template), data)
        shared = load() if self.template.needs_training else self.template
        manifest = FleetManifest(
            detector=self.template.name,
            series_columns=tuple(self.reading.series or ()),
            channels=tuple(dict.fromkeys(channel for one in fitted for channel in one.channels)),
            provenance=described.provenance,
            tensors_sha256=packed.put(pack(*shared.export())),
            members={one.series: one.member for one in fitted if one.member},
        )
        return FleetModel(manifest, packed)

    @property
    def _name(self) -> str:
        return name_some(map(public_name, filter(None, self.files)), 100)

    def _record(self, detector: Detector, data: Mapping[str, Any]) -> None:
        record(detector, "fit", [data], self.settings, parent=None if self.template.needs_training else self.template)

    def _parts(self, read_input: Callable[[int, ReadOptions], Table], say: Say) -> Iterator[Series]:
        """What several files have in common is said once."""
        said = set[str]()
        for number, file in enumerate(self.files):
            try:
                table = read_input(number, for_parts(self.reading))
                yield from self.label(table, file).series
            except InputError as error:
                raise InputError(f"{shown(file) or f'Input {number + 1}'}: {error}") from None
            for note in table.notes:
                if note.message not in said:
                    said.add(note.message)
                    say(f"{shown(file) or f'Input {number + 1}'}: {note.message}")

    def _all_data(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """One `data_record` from those of single series."""
        return {
            "name": self._name,
            **{count: sum(one[count] for one in records) for count in ("series", "rows", "labelled_rows")},
            "channels": max(one["channels"] for one in records),
            "sha256": hashlib.sha256("".join(one["sha256"] for one in records).encode()).hexdigest(),
        }

    def _report_labels(self, data: Mapping[str, Any], say: Say) -> None:
        if labelled := data["labelled_rows"]:
            say(f"Left out of normal, as labelled incidents: {labelled:,} of {data['rows']:,} rows.")
        elif self.ranges is not None:
            say("No row is labelled as an incident, so none was left out. Check the ranges' times and series.")


def only_series(table: Table) -> Series:
    return _only(table.series)


def fit_series(detector: Detector, series: Series, train: Train = Detector.train) -> None:
    """As `Detector.fit`, without the labelled incidents, and with a choice of where to train."""
    if (labels := labels_of(series)).any() and (normal := int((~labels).sum())) < detector.min_fit_rows:
        raise InputError(
            f"{detector.name} needs at least {detector.min_fit_rows} normal rows to fit, and all but {normal} are "
            "labelled as incidents. Give more history, or check the labels."
        )
    values = detector.begin_fit(without_incidents(series))
    if detector.needs_training:
        train(detector, detector.feed(values))
    detector.calibrate(values)


def _only(series: Sequence[Series]) -> Series:
    if len(series) > 1:
        raise InputError(
            f"The input holds {len(series):,} series ({name_some((one.name for one in series), 3)}), "
            "and a fit is for one. Save one alone, or give each a baseline with `offbeat fit --series COLUMN`."
        )
    return series[0]
