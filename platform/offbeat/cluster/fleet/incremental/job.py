"""One run: find what is unread, score it, and commit."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from offbeat.alarms.rules import Rules
from offbeat.cluster.fleet import outputs
from offbeat.cluster.fleet.incremental.ledger import (
    Ledger,
    draft_folder,
    draft_results,
    locked,
    run_of,
)
from offbeat.cluster.fleet.incremental.summary import notes, summarise
from offbeat.cluster.fleet.incremental.tables import event_table
from offbeat.cluster.fleet.incremental.unit import Outcome, UnitScorer
from offbeat.cluster.fleet.inputs import File
from offbeat.cluster.fleet.parts import Key, Spilled, gather
from offbeat.cluster.fleet.pieces import Unread, find_unread
from offbeat.cluster.fleet.runner import Runner
from offbeat.data import storage
from offbeat.data.options import ReadOptions
from offbeat.data.writer import write_table
from offbeat.detectors.fleet import FleetModel, Model, export_model
from offbeat.errors import InputError
from offbeat.pipeline.detect import read_options_for

SERIES_PER_UNIT = 64
LOCAL_CELLS = 2**22
LOCAL_SERIES = 1000
"""Up to these, one process finishes about as soon as a pool that has yet to start."""
PINNED = ("series", "channels", "counters", "gauges", "timezone", "group_by")
"""The reading options that stored states depend on. The others may change, to mend how a file is read."""
ONGOING_EVENTS = "events/ongoing.parquet"


def score_new_rows(
    files: Sequence[File], out: str, model: Model, rules: Rules, reading: ReadOptions, runner: Runner
) -> pd.DataFrame:
    """Add to `scores/` and `events/`, and return the summary."""
    storage.claim(out := storage.absolute(out), "scoring job", "incremental")
    with locked(out):
        earlier = Ledger.read(out)
        ledger = _next_ledger(earlier, out, model, rules, reading)
        earlier.publish_drafts(out)
        options = read_options_for(reading, model)
        options = replace(options, fitted_series=options.fitted_series or earlier.series_columns)
        unread = find_unread(files, earlier.bookmarks, options)
        pieces = [piece for one in unread for piece in one.pieces]
        spills = storage.join(draft_folder(out, ledger.attempt), "spills")
        spilled, units = gather(pieces, options, None, spills, SERIES_PER_UNIT, runner)
        work = UnitScorer(export_model(model), rules, reading, units, earlier.entries, out, ledger.attempt)
        is_large = runner.always_on_ray or spilled.cells > LOCAL_CELLS or len(spilled.keys) > LOCAL_SERIES
        outcomes = [one for unit in runner.run(work, units.count, is_large, out, "Scored") for one in unit]

        _update_ledger(ledger, earlier, unread, spilled, outcomes)
        if closed := [(one.key, event) for one in outcomes for event in one.closed_events]:
            name = f"{run_of(ledger.attempt):06d}.parquet"
            outputs.write_part(storage.join(draft_results(out, ledger.attempt), "events", name), event_table(closed))
        summary = summarise(ledger, outcomes, spilled.faults)
        ledger.commit(out, earlier)
        _publish(ledger, out, reading.group_by, summary)
        ledger.clean_up(out)
    for message in notes(model, unread, outcomes):
        runner.say(message)
    return summary


def _next_ledger(earlier: Ledger, out: str, model: Model, rules: Rules, reading: ReadOptions) -> Ledger:
    """The ledger of the next run, which has yet to learn of its rows."""
    given = asdict(rules) | {name: getattr(reading, name) for name in PINNED}
    if isinstance(model, FleetModel) and set(reading.series or model.series_columns) == set(model.series_columns):
        given["series"] = model.series_columns
    options = json.loads(json.dumps(given, default=str))
    is_fitted = isinstance(model, FleetModel) or bool(model.fitted)
    if earlier.entries:
        if changed := [name for name, value in earlier.options.items() if options[name] != value]:
            raise InputError(
                f"{storage.shown(out)} was scored with another `{changed[0]}`: {earlier.options[changed[0]]}. "
                "Give the same options, or choose a new folder."
            )
        if earlier.is_fitted and not is_fitted:
            raise InputError(f"{storage.shown(out)} was scored with a fitted model. Give --model, or a new folder.")
    return earlier.model_copy(update={"attempt": earlier.next_attempt(), "options": options, "is_fitted": is_fitted})


def _update_ledger(
    ledger: Ledger, earlier: Ledger, unread: Sequence[Unread], spilled: Spilled, outcomes: Sequence[Outcome]
) -> None:
    """A file with rows that could not be scored keeps its old bookmark, and so is tried again."""
    failed = {file.key for file in spilled.faults} | {source for one in outcomes if one.fault for source in one.sources}
    bookmarks = {one.file.key: one.bookmark for one in unread if one.file.key not in failed}
    ledger.bookmarks = bookmarks | {key: earlier.bookmarks[key] for key in failed & earlier.bookmarks.keys()}
    ledger.entries = earlier.entries | {str(one.key): one.entry for one in outcomes if one.entry}
    inferred = [column for note in spilled.notes if note.topic == "series" for column in note.details["columns"]]
    ledger.series_columns = earlier.series_columns or tuple(inferred)


def _publish(ledger: Ledger, out: str, group_by: Sequence[str] | None, summary: pd.DataFrame) -> None:
    """The summary comes last, since it marks the output as complete."""
    ongoing = (
        (Key(entry.file, entry.series), event)
        for entry in ledger.entries.values()
        for event in entry.progress.open_events.values()
    )
    outputs.write_part(storage.join(out, ONGOING_EVENTS), event_table(ongoing))
    ledger.publish_drafts(out)
    if group_by is not None:
        outputs.write_incidents(out, group_by, keeps_ids=True)
    write_table(summary, storage.join(out, outputs.SUMMARY))
