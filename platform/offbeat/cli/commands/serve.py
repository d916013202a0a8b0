"""`offbeat serve`."""

import threading
from contextlib import suppress
from typing import Annotated

import typer

from offbeat.cli.cluster import Cluster, with_cluster_options
from offbeat.durable.defaults import CACHE_BYTES, IDLE_SECONDS, MAX_STREAMS
from offbeat.serving import defaults


@with_cluster_options
def serve(
    cluster: Cluster,
    host: Annotated[str, typer.Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    model: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]DIR", help="May be repeated; the first is the default.")
    ] = None,
    state: Annotated[
        str, typer.Option(envvar="OFFBEAT_STATE", help="An SQLite file, or a redis:// URL.")
    ] = defaults.STATE,
    api_key: Annotated[str | None, typer.Option(envvar="OFFBEAT_API_KEY", help="Best given by the variable.")] = None,
    budget: Annotated[
        str | None, typer.Option(help="New streams' false events per 10,000 rows, or such as 1/week. Default: 0.5.")
    ] = None,
    group_by: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Join the events of streams that share this label. May be repeated."),
    ] = None,
    max_streams: Annotated[int, typer.Option(min=1)] = MAX_STREAMS,
    max_replicas: Annotated[
        int, typer.Option(min=1, help="For each of batch and online scoring.")
    ] = defaults.MAX_REPLICAS,
    idle_seconds: Annotated[float, typer.Option(min=0.1, help="When an unused stream leaves memory.")] = IDLE_SECONDS,
    cache_gib: Annotated[
        float, typer.Option(min=0, max=2**20, help="Memory for stream states in each replica. 1 holds 7,000 channels.")
    ] = CACHE_BYTES / 2**30,
    downscale_seconds: Annotated[
        float, typer.Option(min=0.1, help="When a spare replica stops.")
    ] = defaults.DOWNSCALE_SECONDS,
) -> None:
    """Host batch and online scoring on Ray Serve."""
    from pydantic import SecretStr

    from offbeat.cli.terminal import say
    from offbeat.durable.settings import check_budget
    from offbeat.serving.deployments import serving
    from offbeat.serving.guard import listen
    from offbeat.serving.models import read_models
    from offbeat.serving.settings import Settings
    from offbeat.streams.stores import open_store

    settings = Settings(
        models=model or [],
        state=state,
        api_key=SecretStr(api_key) if api_key else None,
        budget=None if budget is None else check_budget(budget),
        group_by=group_by or None,
        max_streams=max_streams,
        max_replicas=max_replicas,
        idle_seconds=idle_seconds,
        cache_bytes=int(cache_gib * 2**30),
        downscale_seconds=downscale_seconds,
    )
    listen(host, port, settings.api_key).close()  # refuse a bad address before Ray starts
    packed = read_models(settings.models)
    cluster.stop_if_checking()
    open_store(settings.state)
    say("Starting.")
    with cluster.connect(), serving(settings, packed, host, port), suppress(KeyboardInterrupt):
        say(f"Ready at http://{host}:{port}; the routes are described at /docs.")
        threading.Event().wait()
    say("Stopped.")
