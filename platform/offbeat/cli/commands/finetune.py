"""`offbeat finetune`."""

from typing import Annotated

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.reading import read_input, with_read_options
from offbeat.data.options import ReadOptions


@with_read_options
@with_cluster_options
def finetune(
    cluster: Cluster,
    files: Annotated[list[str], typer.Argument(help="Unlabelled, mostly normal series.")],
    out: options.ModelOut,
    reading: ReadOptions,
    model: options.Model = None,
    settings: options.Settings = None,
    workers: options.OptionalWorkers = None,
    gpu: options.Gpu = None,
) -> None:
    """Adapt DADA's weights to your own series. The result still scores any series."""
    from offbeat.cli.training import training
    from offbeat.detectors.folder import check_model_destination
    from offbeat.detectors.registry import load
    from offbeat.pipeline import finetune as tuning

    detector = tuning.for_finetuning(load(model), **options.parse_settings(settings))
    check_model_destination(out)
    series = [one.values for file in files for one in read_input(file, reading).series]
    cluster.stop_if_checking()
    tuning.finetune(detector, series, training(workers, gpu, out, cluster))
    detector.save(out)
    print(f"Saved the model to {out}.")
