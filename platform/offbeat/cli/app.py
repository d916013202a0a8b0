"""Assembles the commands, and turns errors into one message: status 2 for bad input, and 1 for a failed server."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module

import typer

from offbeat.cli import commands
from offbeat.errors import InputError, ServiceError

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
    except (InputError, ServiceError) as error:
        from offbeat.cli.terminal import say

        say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
