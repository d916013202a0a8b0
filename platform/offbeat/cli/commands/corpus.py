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
) -> None:
    """Turn series into Parquet shards for pre-training."""
    from offbeat.cli.terminal import print_table, working
    from offbeat.cluster.corpus import build_corpus, find_series

    parts = find_series(folders or [], synthetic, seed)
    with working("Building the corpus"), cluster.connect():
        built = build_corpus(parts, out)
    rows = []
    for domain in built.domains:
        points = {"train points": 0, "validation points": 0}
        for shard in built.only([domain]).shards:
            points[f"{shard.split} points"] += shard.points
        rows.append({"domain": domain, **points})
    print_table(rows)
    print(f"Wrote {len(built.shards)} shards to {out}.")
