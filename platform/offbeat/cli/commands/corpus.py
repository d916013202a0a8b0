"""`offbeat corpus`."""

from typing import Annotated

import typer

from offbeat.cli.cluster import Cluster, with_cluster_options


@with_cluster_options
def corpus(
    cluster: Cluster,
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write the corpus.")],
    folders: Annotated[list[str] | None, typer.Argument(help="Folders that hold a folder per domain.")] = None,
    synthetic: Annotated[int, typer.Option(min=0, help="Generated series to add, as a domain of their own.")] = 1000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    suite: Annotated[str | None, typer.Option(help="Take this suite of each folder's index.csv, by source.")] = None,
    without_fold: Annotated[str | None, typer.Option(help="Leave out this fold of the suite.")] = None,
) -> None:
    """Turn series into Parquet shards for pre-training."""
    from offbeat.cli.terminal import print_table, working
    from offbeat.cluster.corpus import build_corpus, find_series
    from offbeat.data import storage

    parts = find_series(folders or [], synthetic, seed, suite, without_fold)
    with working("Building the corpus"), cluster.connect():
        built = build_corpus(parts, out)
    rows = []
    for domain in built.domains:
        points = {"train points": 0, "validation points": 0}
        own = built.only([domain])
        for shard in own.shards:
            points[f"{shard.split} points"] += shard.points
        rows.append({"domain": domain, **points, "labelled points": sum(shard.points for shard in own.labelled)})
    print_table(rows)
    print(f"Wrote {len(built.shards) + len(built.labelled)} shards to {storage.shown(out)}.")
