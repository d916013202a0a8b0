"""What commands print. Results go to standard output, and progress to standard error."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from offbeat.detectors.training import Progress

Item = TypeVar("Item")

UNWRAPPED = 400
"""The width of output that goes to a pipe or a log."""


def say(message: str) -> None:
    """One line for the person watching."""
    Console(stderr=True, soft_wrap=True).print(plain(message))


def plain(text: str) -> Text:
    """Text from users' files, with nothing that a terminal or Rich would act on."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))


@contextmanager
def working(task: str) -> Iterator[None]:
    with Console(stderr=True).status(plain(task)):
        yield


def counting(items: Iterable[Item], total: int, task: str) -> Iterable[Item]:
    console = Console(stderr=True)
    return track(items, task, total, console=console, transient=True, disable=not console.is_terminal)


def print_progress(progress: "Progress") -> None:
    losses = "  ".join(f"{name} {value:.4f}" for name, value in progress.losses.items())
    say(
        f"step {progress.step}/{progress.steps}  {losses}  validation {progress.validation:.4f}  "
        f"{progress.windows_per_second:,.0f} windows/s"
    )


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, value in rows[0].items():
        table.add_column(plain(name), justify="right" if isinstance(value, Real) else "left", overflow="fold")
    for row in rows:
        table.add_row(*(plain(_cell(value)) for value in row.values()))
    Console(width=None if Console().is_terminal else UNWRAPPED).print(table)


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return ""
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return f"{value:.3f}" if abs(float(value)) < 1000 else f"{value:,.0f}"
    return str(value)
