"""`offbeat score`."""

from typing import Annotated

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.reading import with_read_options
from offbeat.data.options import ReadOptions

LISTED = 15


@with_read_options
@with_cluster_options
def score(
    cluster: Cluster,
    source: Annotated[str, typer.Argument(help="A folder, a quoted glob or a long Parquet dataset; a path or a URI.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="For scores/, events/ and summary.parquet.")],
    reading: ReadOptions,
    model: options.Model = None,
    budget: options.Budget = None,
    direction: options.Direction = "both",
    min_deviation: options.MinDeviation = 0,
    min_duration: options.MinDuration = "0",
    adopt_after: options.AdoptAfter = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Actors. Default: one for each CPU.")] = None,
) -> None:
    """Score a fleet of series with Ray Data. Run it again to do what is left. Exits 1 if any could not be scored."""
    from offbeat.alarms.rules import Rules
    from offbeat.cli.terminal import print_table, say
    from offbeat.cluster.fleet.job import plan_fleet, score_fleet
    from offbeat.detectors.fleet import load_model
    from offbeat.pipeline.detect import read_options_for, zero_shot_notes

    rules = Rules.parse(budget, direction, min_deviation, min_duration)
    loaded = load_model(model).adopting_after(adopt_after)
    plan = plan_fleet(source, out, read_options_for(reading, loaded))
    with cluster.connect():
        summary = score_fleet(plan, loaded, rules, reading, workers, say)
    scored, failed = summary[summary.fault.isna()], summary[summary.fault.notna()]
    for note in zero_shot_notes(loaded, [name if isinstance(name, str) else None for name in scored.series]):
        say(note.message)
    for part in (scored, failed):
        if len(part):
            print_table(part.head(LISTED).dropna(axis=1, how="all").to_dict("records"))
    print(f"{scored.events.sum():,} events in {len(scored):,} series; {len(failed):,} not scored. All are in {out}.")
    if len(failed):
        raise typer.Exit(1)
