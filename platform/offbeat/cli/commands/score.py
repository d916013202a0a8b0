"""`offbeat score`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.reading import with_read_options
from offbeat.data.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

LISTED = 15
SHOWN = ("file", "series", "rows", "events", "new_events", "ongoing", "worst")


@with_read_options
@with_cluster_options
def score(
    cluster: Cluster,
    source: Annotated[str, typer.Argument(help="A folder, a quoted glob or a long Parquet dataset; a path or a URI.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="For scores/, events/ and summary.parquet.")],
    reading: ReadOptions,
    model: options.Model = None,
    incremental: Annotated[
        bool, typer.Option("--incremental", help="Score only new rows, each from earlier ones, and keep past results.")
    ] = False,
    group_by: options.GroupBy = None,
    budget: options.Budget = None,
    direction: options.Direction = "both",
    min_deviation: options.MinDeviation = 0,
    min_duration: options.MinDuration = "0",
    adopt_after: options.AdoptAfter = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Actors. Default: one for each CPU.")] = None,
) -> None:
    """Score a fleet of series with Ray Data. Run it again to do what is left. Exits 1 if any could not be scored."""
    from offbeat.alarms.rules import Rules
    from offbeat.cli.terminal import say
    from offbeat.detectors.fleet import load_model
    from offbeat.report.numbers import counted

    rules = Rules.parse(budget, direction, min_deviation, min_duration)
    loaded, reading = load_model(model).adopting_after(adopt_after), replace(reading, group_by=group_by or None)
    if incremental:
        from offbeat.cluster.fleet.incremental.job import score_new_rows
        from offbeat.cluster.fleet.inputs import find_files

        files = find_files(source, out)
        with cluster.runner(workers) as runner:
            summary = score_new_rows(files, out, loaded, rules, reading, runner)
        news = f"{counted(summary.new_rows.sum(), 'new row')} and {counted(summary.new_events.sum(), 'new event')}. "
    else:
        from offbeat.cluster.fleet.job import plan_fleet, score_here
        from offbeat.pipeline.detect import read_options_for

        plan, news = plan_fleet(source, out, read_options_for(reading, loaded)), ""
        cluster.stop_if_checking()
        if plan.needs_cluster or workers or cluster.address:
            from offbeat.cluster.fleet.scorer import score_fleet

            with cluster.connect():
                summary = score_fleet(plan, loaded, rules, reading, workers, say)
        else:
            summary = score_here(plan, loaded, rules, reading, say)
    _print_summary(summary, news, out)
    if summary.fault.notna().any():
        raise typer.Exit(1)


def _print_summary(summary: "pd.DataFrame", news: str, out: str) -> None:
    from offbeat.cli.terminal import print_table
    from offbeat.data import storage
    from offbeat.report.numbers import counted

    scored, failed = summary[summary.fault.isna()], summary[summary.fault.notna()]
    for part in (scored.filter(SHOWN), failed[["file", "series", "fault"]]):
        if len(part):
            print_table(part.head(LISTED).dropna(axis=1, how="all").to_dict("records"))
    totals = f"{counted(scored.events.sum(), 'event')} in {len(scored):,} series; {len(failed):,} not scored."
    print(f"{news}{totals} All are in {storage.shown(out)}.")
