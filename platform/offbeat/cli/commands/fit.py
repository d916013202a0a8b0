"""`offbeat fit`."""

from typing import Annotated

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.reading import read_input, with_read_options
from offbeat.data.options import ReadOptions


@with_read_options
@with_cluster_options
def fit(
    cluster: Cluster,
    file: options.File,
    out: options.ModelOut,
    reading: ReadOptions,
    detector: options.DetectorName = "dada",
    preset: options.Preset = "default",
    settings: options.Settings = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Use only this many leading rows.")] = None,
    workers: options.OptionalWorkers = None,
    gpu: options.Gpu = None,
) -> None:
    """Learn what is normal from one unlabelled series. DADA keeps it as history; the others train on it."""
    from offbeat.cli.terminal import say
    from offbeat.cli.training import training
    from offbeat.detectors.folder import check_model_destination
    from offbeat.detectors.registry import create
    from offbeat.pipeline.fit import fit_series, only_series

    model = create(detector, preset, **options.parse_settings(settings))
    check_model_destination(out)
    table = read_input(file, reading)
    for note in table.notes:
        say(note.message)
    series = only_series(table).head(rows)
    cluster.stop_if_checking()
    fit_series(model, series, training(workers, gpu, out, cluster))
    model.save(out)
    print(f"Saved the model to {out}.")
