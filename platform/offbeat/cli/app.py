"""Assembles the commands and turns bad input into one message and exit status 2."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module

import typer

from offbeat.cli import commands
from offbeat.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _describe() -> None:
    """Find incidents in time series, with no labels and no training."""


for module in pkgutil.iter_modules(commands.__path__):
    app.command(module.name)(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # or Python spends its exit collecting torch's objects
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="offbeat")
    except InputError as error:
        from offbeat.cli.terminal import say

        say(f"error: {error}")
        sys.exit(2)
