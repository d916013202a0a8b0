"""`offbeat finetune`."""

from typing import Annotated, Literal

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.labels import Incidents, read_labelled, say_range_notes
from offbeat.cli.reading import with_read_options
from offbeat.cli.tracking import Track
from offbeat.data.options import ReadOptions


@with_read_options
@with_cluster_options
def finetune(
    cluster: Cluster,
    files: Annotated[list[str], typer.Argument(help="Your series, with or without labels.")],
    out: options.ModelOut,
    reading: ReadOptions,
    incidents: Incidents = None,
    only: Annotated[
        Literal["network", "alarm-head"] | None,
        typer.Option(help="Default: the alarm head if there are labels, else the network."),
    ] = None,
    compare: Annotated[
        bool, typer.Option(help="Keep the untouched model unless the tuned one is better on held-back rows.")
    ] = True,
    model: options.Model = None,
    settings: options.Settings = None,
    workers: options.OptionalWorkers = None,
    gpu: options.Gpu = None,
    track: Track = None,
) -> None:
    """Teach DADA what you call an incident, or adapt it to unlabelled series. The result still scores any series."""
    from offbeat.cli.terminal import print_table, say
    from offbeat.cli.training import training
    from offbeat.cluster.tracking.opening import tracking
    from offbeat.data import storage
    from offbeat.data.joining import across_inputs
    from offbeat.detectors.folder import check_model_destination
    from offbeat.detectors.registry import load
    from offbeat.pipeline.finetune_job import FinetuneJob
    from offbeat.pipeline.provenance import data_record
    from offbeat.report.leaderboard import command_for, in_brief, remove_leaderboard, write_leaderboard
    from offbeat.report.verdict import verdict

    base, chosen = load(model), options.parse_settings(settings)
    check_model_destination(out)
    tables = read_labelled(files, incidents, reading)
    say_range_notes(tables)
    series = across_inputs([one for table in tables for one in table.series], reading)
    job = FinetuneJob.plan(base, series, chosen, only or ("alarm-head" if incidents else None), compare)
    data = [data_record(file, table.series) for file, table in zip(files, tables, strict=True)]
    cluster.stop_if_checking()
    with tracking(track, "finetune", say) as tracker:
        detector, board = job.run(data, training(workers, gpu, out, cluster, tracker), say)
        remove_leaderboard(out)
        detector.save(out)
        tracker.saved(detector, out)
    if board is not None:
        write_leaderboard(board, job.objective, out, out)
        print_table(in_brief(board.table))
        print(" ".join(verdict(board)))
    is_untouched = board is not None and board.table.baseline[0]
    print(f"Saved the {'untouched ' * bool(is_untouched)}model to {storage.shown(out)}. To use it:\n{command_for(out)}")
