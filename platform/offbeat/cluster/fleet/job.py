"""Score a fleet, doing only the units that no earlier run finished."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from offbeat.alarms.rules import Rules
from offbeat.cluster.fleet.buckets import SPILLS, Spill, count_buckets, plan_spills
from offbeat.cluster.fleet.inputs import digest, find_files, find_long, group_files
from offbeat.cluster.fleet.outputs import SCHEMAS, SUMMARY, finished_units, read_summary, write_incidents, write_summary
from offbeat.cluster.fleet.units import Unit, score_unit
from offbeat.data import storage
from offbeat.data.options import ReadOptions
from offbeat.detectors.fleet import Model, export_model
from offbeat.pipeline.detect import zero_shot_notes


@dataclass(frozen=True)
class Plan:
    source: str
    out: str
    units: list[Unit]
    spills: list[Spill]

    @property
    def needs_cluster(self) -> bool:
        """One unit cannot be shared out, and this process has all the cores."""
        return len(self.units) > 1 or bool(self.spills)


def plan_fleet(source: str, out: str, reading: ReadOptions) -> Plan:
    """Needs no cluster, so a bad path is found before one starts."""
    out = storage.absolute(out)
    files = find_files(source, out)
    datasets = defaultdict(list)
    for long in find_long(files, reading.series or reading.fitted_series or None):
        datasets[long.keys].append(long)
    joined = {long.file for members in datasets.values() for long in members}
    units = [Unit(digest(group), group) for group in group_files([file for file in files if file not in joined])]
    spills = []
    for keys, members in datasets.items():
        buckets = count_buckets(members)
        own = plan_spills(members, buckets, storage.join(out, SPILLS))
        dataset, locations = digest(members), [spill.location for spill in own]
        units += [Unit(digest((dataset, bucket)), (), locations, bucket, keys) for bucket in range(buckets)]
        spills += own
    return Plan(storage.absolute(source), out, units, spills)


def score_here(
    plan: Plan, model: Model, rules: Rules, reading: ReadOptions, say: Callable[[str], None]
) -> pd.DataFrame:
    """Write `scores/`, `events/` and `summary.parquet` for a plan without spills, and return the summary."""
    left = begin(plan, model, rules, reading, say)
    withdraw_outdated(plan)
    for unit in left:
        score_unit(unit, model, rules, reading, plan.out)
    return finish(plan, model, reading, say)


def begin(plan: Plan, model: Model, rules: Rules, reading: ReadOptions, say: Callable[[str], None]) -> list[Unit]:
    """Claim the output, and give the units that are left to score."""
    out = plan.out
    storage.claim(out, "scoring job", repr((plan.source, export_model(model)[0], rules, reading)))
    finished = finished_units(out)
    # A unit with a fault is tried again, since the cause may have passed.
    left = [unit for unit in plan.units if unit.name not in finished or _has_fault(read_summary(out, unit.name))]
    say(f"{len(left):,} of {len(plan.units):,} units to score.")
    return left


def finish(plan: Plan, model: Model, reading: ReadOptions, say: Callable[[str], None]) -> pd.DataFrame:
    """Complete the output, and give its summary: faults, then the worst series first."""
    out = plan.out
    storage.delete_folder(storage.join(out, SPILLS))
    if reading.group_by is not None:
        write_incidents(out, reading.group_by)
    summary = write_summary(out, [unit.name for unit in plan.units])
    names = [name if isinstance(name, str) else None for name in summary.series[summary.fault.isna()]]
    for note in zero_shot_notes(model, names):
        say(note.message)
    return summary


def _has_fault(summary: pa.Table) -> bool:
    return summary["fault"].null_count < len(summary)


def withdraw_outdated(plan: Plan) -> None:
    """First the summary, which marks an output as complete; then the results of inputs that have since changed."""
    if storage.exists(summary := storage.join(plan.out, SUMMARY)):
        storage.delete(summary)
    current = {f"{unit.name}.parquet" for unit in plan.units}
    for folder in reversed(SCHEMAS):
        for name in storage.list_files(storage.join(plan.out, folder)).keys() - current:
            storage.delete(storage.join(plan.out, folder, name))
