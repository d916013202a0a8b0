"""`offbeat pretrain`."""

from typing import Annotated, Literal

import typer

from offbeat.cli import options
from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.cli.tracking import Track


@with_cluster_options
def pretrain(
    cluster: Cluster,
    out: options.ModelOut,
    corpus: Annotated[str | None, typer.Option(metavar="DIR", help="Default: generated series alone.")] = None,
    domain: Annotated[list[str] | None, typer.Option(help="Use only this domain; may be repeated.")] = None,
    only: Annotated[
        Literal["network", "stream-network", "alarm-head"] | None,
        typer.Option(help="Default: the network, and the alarm head too if the corpus has labelled series."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="The model whose other parts are kept. Default: the shipped DADA.")
    ] = None,
    preset: options.Preset = "default",
    settings: options.Settings = None,
    workers: Annotated[int, typer.Option(min=1, help="Data-parallel Ray Train workers.")] = 2,
    gpu: options.Gpu = None,
    threads: options.Threads = None,
    track: Track = None,
) -> None:
    """Pre-train DADA with Ray Data and Ray Train. Run it again to resume."""
    from offbeat.cli.terminal import say
    from offbeat.cli.training import observer
    from offbeat.cluster import pretrain as job
    from offbeat.cluster.tracking.opening import tracking
    from offbeat.cluster.train import Workers
    from offbeat.corpus.shards import Corpus
    from offbeat.data import storage
    from offbeat.detectors.folder import check_model_destination
    from offbeat.detectors.registry import load
    from offbeat.pipeline.finetune import for_pretraining
    from offbeat.pipeline.provenance import corpus_record, record

    chosen = options.parse_settings(settings)
    detector = for_pretraining(model, only not in (None, "network"), preset, **chosen)
    check_model_destination(out)
    source = Corpus.open(corpus) if corpus else None
    if source and domain:
        source = source.only(domain)
    has_labels = source and source.labelled and detector.config.alarm_head.enabled
    parts: set[job.Part] = {only} if only else {"network", "alarm-head"} if has_labels else {"network"}
    cluster.stop_if_checking()
    with tracking(track, "pretrain", say) as tracker:
        parent, runs = load(model), storage.join(out, "runs")
        with cluster.connect():
            job.pretrain(detector, parts, source, Workers(workers, gpu, threads), runs, observer(tracker))
        data = [corpus_record(source)] if source else []
        record(detector, "pretrain", data, {"preset": preset} | chosen, parent, parts=sorted(parts))
        detector.save(out)
        tracker.saved(detector, out)
    print(f"Saved the model to {storage.shown(out)}.")
