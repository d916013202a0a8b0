"""`offbeat detect`."""

import json
from dataclasses import replace
from typing import Annotated

import typer

from offbeat.cli import options
from offbeat.cli.prometheus import PastQuery, with_query_options
from offbeat.cli.reading import read_input, with_read_options
from offbeat.data.options import ReadOptions
from offbeat.errors import InputError


@with_read_options
@with_query_options
def detect(
    reading: ReadOptions,
    past: PastQuery | None,
    file: Annotated[str | None, typer.Argument(help="CSV, Parquet, xlsx, npy or JSON; - for standard input.")] = None,
    model: options.Model = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write each row's score, as .csv or .parquet.")
    ] = None,
    report: Annotated[str | None, typer.Option(metavar="FILE", help="Write a self-contained HTML page.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the events and notes as JSON.")] = False,
    budget: options.Budget = None,
    direction: options.Direction = "both",
    min_deviation: options.MinDeviation = 0,
    min_duration: options.MinDuration = "0",
    adopt_after: options.AdoptAfter = None,
    group_by: options.GroupBy = None,
    causal: Annotated[bool, typer.Option("--causal", help="Score each row from earlier rows, as a stream.")] = False,
) -> None:
    """List the incidents in a file, or in the past of a Prometheus query."""
    from offbeat.alarms.rules import Rules
    from offbeat.cli.listing import print_result
    from offbeat.cli.terminal import say, working
    from offbeat.data import storage
    from offbeat.data.writer import TABLE_SUFFIXES, check_destination, write_table
    from offbeat.detectors.fleet import load_model
    from offbeat.pipeline.detect import read_options_for, score_table

    if (file is None) == (past is None):
        raise InputError("Give either a file, or --prometheus with --query and --since.")
    rules = Rules.parse(budget, direction, min_deviation, min_duration)
    reading, source = replace(reading, group_by=group_by or None), file or "Prometheus"
    if out:
        check_destination(out, [file], TABLE_SUFFIXES)
    if report:
        check_destination(report, [file], (".html", ".htm"))
    detector = load_model(model).adopting_after(adopt_after)
    with working(f"Scoring {storage.shown(source)}"):
        for_model = read_options_for(reading, detector, causal)
        table = past.read(for_model) if past else read_input(source, for_model)
        result = score_table(table, detector, rules, reading if causal else None)
        if out:
            write_table(
                result.with_scores(result.table.keys) if storage.has_suffix(out, ".csv") else result.scores, out
            )
        if report:
            from offbeat.report.incidents import write_report
            from offbeat.report.run import Run

            write_report(result, Run(source, model, rules, causal), report)
    if as_json:
        print(json.dumps(result.summary()))
        return
    for note in result.notes:
        say(note.message)
    print_result(result)
