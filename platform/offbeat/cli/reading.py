"""The options that say how to read a file, shared by every command that reads one."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from offbeat.data.options import ReadOptions

if TYPE_CHECKING:
    from offbeat.data.series import Table


def _read_options(
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="The time column.")] = None,
    series: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column that names series.")] = None,
    channel: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Score only these columns.")] = None,
    counter: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A running total.")] = None,
    no_counters: Annotated[bool, typer.Option("--no-counters", help="Score running totals as they are.")] = False,
    dates: Annotated[Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2026.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")] = None,
) -> ReadOptions:
    counters = () if no_counters else counter or None
    return ReadOptions(time, series or None, channel or None, counters, dates, decimal, sheet)


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading: ReadOptions` parameter by the options that make it up."""
    added = inspect.signature(_read_options).parameters
    kept = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*kept, *added.values())]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(reading=_read_options(**{name: values.pop(name) for name in added}), **values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def read_input(file: str, options: ReadOptions) -> "Table":
    """`-` is standard input."""
    from offbeat.data.reader import read

    return read(sys.stdin.buffer.read(options.max_bytes + 1) if file == "-" else file, options)
