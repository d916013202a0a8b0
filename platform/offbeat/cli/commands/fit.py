"""`offbeat fit`."""

from typing import Annotated

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.labels import Incidents
from offbeat.cli.reading import read_input, with_read_options
from offbeat.data.options import ReadOptions
from offbeat.errors import InputError


@with_read_options
@with_cluster_options
def fit(
    cluster: Cluster,
    file: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Files, folders or quoted globs; - for standard input.")
    ],
    out: options.ModelOut,
    reading: ReadOptions,
    incidents: Incidents = None,
    detector: options.DetectorName = "dada",
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="Start from this model, such as a fine-tuned one.")
    ] = None,
    preset: options.Preset = "default",
    settings: options.Settings = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Use only this many leading rows of each series.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Ray workers. Default: this process, unless the fleet is large.")
    ] = None,
    gpu: options.Gpu = None,
) -> None:
    """Learn what is normal, leaving out labelled incidents. With --series, learn a baseline for each series."""
    from offbeat.cli.terminal import say
    from offbeat.cli.training import training
    from offbeat.cluster.fleet.fitting import fit_fleet
    from offbeat.cluster.fleet.inputs import find_inputs
    from offbeat.data import storage
    from offbeat.data.labels import Ranges
    from offbeat.detectors.fleet import FleetModel, Model
    from offbeat.detectors.folder import check_model_destination
    from offbeat.detectors.registry import load
    from offbeat.pipeline.fit import FitJob, template_for

    chosen = options.parse_settings(settings)
    if model and detector != "dada":
        raise InputError("The model says which detector it is. Leave out --detector.")
    template = template_for(load(model) if model else detector, preset, chosen)
    check_model_destination(out)
    if reading.series and gpu:
        raise InputError("The baselines of a fleet are fitted on CPUs. Leave out --gpu.")
    ranges, ranges_file = (Ranges.read(incidents, reading), storage.absolute(incidents)) if incidents else (None, None)
    files = [found for found in find_inputs(file, out) if found.location != ranges_file]
    job = FitJob(template, chosen, [found.name for found in files], reading, ranges, rows)
    if reading.series and all(found.size for found in files):  # workers cannot read this process's pipes
        with cluster.runner(workers) as runner:
            fitted: Model = fit_fleet(job, files, out, runner)
    else:
        series = job.read(lambda number, options: read_input(job.files[number], options), say)
        cluster.stop_if_checking()
        train = training(workers, gpu, out, cluster)
        fitted = job.fit_all(series, say) if reading.series else job.fit_one(series[0], train, say)
    fitted.save(out)
    what = f"baselines for {len(fitted):,} series" if isinstance(fitted, FleetModel) else "the model"
    print(f"Saved {what} to {storage.shown(out)}.")
