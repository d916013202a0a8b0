"""Fit a baseline for each series of files that may be larger than memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from offbeat.cluster.fleet.buckets import SPILLS
from offbeat.cluster.fleet.inputs import File
from offbeat.cluster.fleet.parts import Units, gather
from offbeat.cluster.fleet.pieces import Piece, whole_pieces
from offbeat.cluster.fleet.runner import Runner
from offbeat.data import storage
from offbeat.data.joining import join
from offbeat.detectors.fleet import FleetModel
from offbeat.detectors.fleet_folder import PackedModels
from offbeat.errors import InputError
from offbeat.pipeline.fit import Baseline, FitJob

LOCAL_SERIES = 500
LOCAL_TRAININGS = 4
SERIES_PER_UNIT = 64
GENERAL_NOTES = ("time", "channels", "ignored")
"""The reader's notes that one piece of the input can stand for."""


def fit_fleet(job: FitJob, files: Sequence[File], out: str, runner: Runner) -> FleetModel:
    """The baselines are written to `out`, and become its model when the result is saved there."""
    spills, packed, trains = storage.join(out, SPILLS), PackedModels(storage.absolute(out)), job.template.needs_training
    by_row_number = job.ranges is not None and not job.ranges.are_times
    pieces = list(map(Piece.whole, files)) if by_row_number else whole_pieces(files, job.reading)
    try:
        spilled, units = gather(pieces, job.reading, job.ranges, spills, 1 if trains else SERIES_PER_UNIT, runner)
        for file, fault in spilled.faults.items():
            raise InputError(f"{storage.shown(file.name)}: {fault}")
        if not spilled.keys:
            raise InputError("The input has 0 rows of data. Check the export.")
        for note in spilled.notes:
            if note.topic in GENERAL_NOTES:
                runner.say(note.message)
        is_large = runner.always_on_ray or len(spilled.keys) > (LOCAL_TRAININGS if trains else LOCAL_SERIES)
        found = runner.run(_Fitter(job, units, packed), units.count, is_large, out, "Fitted")
    finally:
        storage.delete_folder(spills)
    return job.assemble([baseline for unit in found for baseline in unit], packed, runner.say)


@dataclass(frozen=True)
class _Fitter:
    job: FitJob
    units: Units
    packed: PackedModels

    def __call__(self, unit: int) -> list[Baseline]:
        baselines = []
        for key, parts in self.units.read(unit).items():
            try:
                series = join([part.series for part in parts], self.job.reading)
            except InputError as error:
                baselines.append(Baseline(key.series or "", fault=str(error)))
            else:
                baselines.append(self.job.fit_baseline(series, self.packed))
        return baselines
