"""`--incidents`, for the commands that learn from series."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from offbeat.cli.reading import read_input
from offbeat.data.options import ReadOptions

if TYPE_CHECKING:
    from offbeat.data.series import Table

Incidents = Annotated[
    str | None, typer.Option(metavar="FILE", help="Labels as ranges: start, end, and optionally series and verdict.")
]


def read_labelled(files: Sequence[str], incidents: str | None, reading: ReadOptions) -> list["Table"]:
    """Each file, with the labels of its label column and of the ranges in `incidents`."""
    from offbeat.data.labels import Ranges

    ranges = Ranges.read(incidents, reading) if incidents else None
    tables = [read_input(file, reading) for file in files]
    return tables if ranges is None else [ranges.label(table, file) for table, file in zip(tables, files, strict=True)]


def say_range_notes(tables: Sequence["Table"]) -> None:
    """How many of the ranges each file has, since a wrong zone or name would otherwise go unseen."""
    from offbeat.cli.terminal import say

    for note in (note for table in tables for note in table.notes if note.topic == "labels"):
        say(note.message)
