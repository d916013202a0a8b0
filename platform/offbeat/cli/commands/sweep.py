"""`offbeat sweep`."""

from typing import Annotated, Literal

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.labels import Incidents, read_labelled, say_range_notes
from offbeat.cli.reading import with_read_options
from offbeat.cli.tracking import Track
from offbeat.data.options import ReadOptions

DEFAULT_TRIALS = 12
LISTED_TRIALS = 20


@with_read_options
@with_cluster_options
def sweep(
    cluster: Cluster,
    file: options.File,
    out: Annotated[str, typer.Option(metavar="DIR", help="For the leaderboard and the winner.")],
    reading: ReadOptions,
    detector: Annotated[list[str] | None, typer.Option(help="A name, or all; may be repeated. Default: dada.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help=f"Per detector. Default: {DEFAULT_TRIALS}.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="In all, shared between the detectors.")] = None,
    space: Annotated[str | None, typer.Option(metavar="YAML", help="Changes to the search spaces.")] = None,
    preset: options.Preset = "default",
    settings: options.Settings = None,
    labels: Annotated[bool, typer.Option(help="Use the file's label column, if it has one.")] = True,
    incidents: Incidents = None,
    objective: Annotated[
        Literal["vus-pr", "paging-f1"], typer.Option(help="How well scores rank, or how well live alarms page.")
    ] = "vus-pr",
    rows: Annotated[int | None, typer.Option(min=1, help="Use only this many leading rows.")] = None,
    model: Annotated[str | None, typer.Option(metavar="DIR", help="The DADA to start from.")] = None,
    corpus: Annotated[str | None, typer.Option(metavar="DIR", help="Pre-train DADA's trials on this instead.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Per trial. Default: 2 with a corpus, else 1.")] = None,
    workers: Annotated[int, typer.Option(min=1, help="Ray Train workers per trial.")] = 1,
    parallel: Annotated[int | None, typer.Option(min=1, help="Trials at once. Default: as many as fit.")] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Give each worker a GPU.")] = False,
    track: Track = None,
) -> None:
    """Find the best settings for one series on Ray Tune, with or without labels. Run it again to resume."""
    from offbeat.cli.config_file import read_yaml
    from offbeat.cli.terminal import print_table, say
    from offbeat.cluster.sweep import search
    from offbeat.cluster.sweep.trial import Recipe
    from offbeat.cluster.tracking.opening import tracking
    from offbeat.corpus.shards import Corpus
    from offbeat.data import storage
    from offbeat.detectors.registry import load
    from offbeat.errors import InputError
    from offbeat.pipeline.fit import only_series
    from offbeat.pipeline.provenance import data_record
    from offbeat.pipeline.validation import Validation
    from offbeat.report.leaderboard import PAGE, command_for, in_brief

    if incidents and not labels:
        raise InputError("--incidents gives labels, and --no-labels turns them off. Leave one out.")
    (table,) = read_labelled([file], incidents, reading)
    series = only_series(table).head(rows)
    validation = Validation.split(series, series.labels if labels else None, objective)
    data = data_record(file, validation.whole)
    source = Corpus.open(corpus) if corpus else None
    seeds = seeds or (2 if source else 1)
    recipe = Recipe(validation, storage.absolute(out), load(model).export(), source, seeds, workers, gpu)
    # A setting given with --set is fixed, even if it is a list.
    fixed = {
        name: [value] if isinstance(value, list) else value for name, value in options.parse_settings(settings).items()
    }
    spaces = search.spaces_for(detector or ["dada"], recipe, preset, (read_yaml(space) if space else {}) | fixed)
    effort = search.Effort(trials or (None if minutes else DEFAULT_TRIALS), minutes and minutes / len(spaces), parallel)
    say_range_notes([table])
    if data["labelled_rows"]:
        say(f"Left out of normal, as labelled incidents: {data['labelled_rows']:,} of {data['rows']:,} rows.")
    say(f"The objective is {validation.description}.")
    cluster.stop_if_checking()
    with tracking(track, "sweep", say) as tracker, cluster.connect():
        board = search.sweep(recipe, spaces, effort, say, [data], tracker)
    print_table(in_brief(board.head(LISTED_TRIALS)))
    print(f"The leaderboard is in {storage.shown(storage.join(out, PAGE))}. To use the winner:")
    print(command_for(storage.join(out, search.WINNER)))
