"""The options that name a Prometheus query's past as a command's input."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from offbeat.cli.groups import option_group
from offbeat.data.options import ReadOptions
from offbeat.errors import InputError

if TYPE_CHECKING:
    from offbeat.data.series import Table


@dataclass(frozen=True)
class PastQuery:
    server: str
    query: str
    since: str
    until: str | None
    step: str | None

    def read(self, options: ReadOptions) -> "Table":
        from offbeat.data.storage import has_suffix
        from offbeat.monitor.config import default_delay, endpoint_at, read_config
        from offbeat.monitor.durations import parse_duration, parse_period
        from offbeat.monitor.prometheus import DEFAULT_STEP, Prometheus, Query
        from offbeat.monitor.table import read_query

        is_config = has_suffix(self.server, (".yaml", ".yml"))
        endpoint = read_config(self.server).prometheus if is_config else endpoint_at(self.server)
        step = parse_duration(self.step) if self.step else DEFAULT_STEP
        first, last = map(int, parse_period(self.since, self.until, time.time() - default_delay(step)))
        if not (step and (steps := range(first + -first % step, last + 1, step))):
            raise InputError("Give a --step of at least 1s, and shorter than --since.")
        return read_query(Prometheus(endpoint), Query(self.query), steps, options)


def _past_query(
    prometheus: Annotated[
        str | None, typer.Option(metavar="URL", help="Read a query's past. For credentials, name a watch config.")
    ] = None,
    query: Annotated[str | None, typer.Option(metavar="PROMQL", help="With --prometheus.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="How far back, as in 4w, or a time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")] = None,
    step: Annotated[str | None, typer.Option(metavar="DURATION", help="Between samples. Default: 5m.")] = None,
) -> PastQuery | None:
    if prometheus and query and since:
        return PastQuery(prometheus, query, since, until, step)
    if prometheus or query or since or until or step:
        raise InputError("To read from Prometheus, give all of --prometheus, --query and --since.")
    return None


with_query_options = option_group("past", _past_query)
