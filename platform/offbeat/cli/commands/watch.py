"""`offbeat watch`."""

from typing import Annotated

import typer

from offbeat.errors import InputError

STATE = "offbeat-watch.db"


def watch(
    config: Annotated[str, typer.Argument(help="A YAML file: the servers, and the rules.")],
    state: Annotated[str, typer.Option(envvar="OFFBEAT_STATE", help="An SQLite file, or a redis:// URL.")] = STATE,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve /metrics, the inbox and feedback.")] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    api_key: Annotated[str | None, typer.Option(envvar="OFFBEAT_API_KEY", help="Best given by the variable.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Catch up, send the alerts, and stop.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Check the config and its queries, and stop.")] = False,
    replay: Annotated[
        str | None, typer.Option(metavar="SINCE", help="List the alerts it would have sent since then, as in 1w.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Where the replay ends. Default: now.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the replay's alerts as JSON.")] = False,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to score on. Needs Redis as --state.")] = None,
    shards: Annotated[int | None, typer.Option(min=1, help="Scoring actors. Default: one per CPU, up to 8.")] = None,
) -> None:
    """Follow Prometheus queries, and send one alert for each incident."""
    from offbeat.cli import watching
    from offbeat.monitor.config import read_config

    if once + check + bool(replay) > 1:
        raise InputError("Give only one of --once, --check and --replay.")
    if (until or as_json) and not replay:
        raise InputError("--until and --json go with --replay.")
    settings = read_config(config)
    if check:
        watching.check(settings)
    elif replay:
        watching.back_test(settings, state, replay, until, as_json)
    else:
        watching.run(settings, watching.Setup(state, host, port, api_key, once, address, shards))
