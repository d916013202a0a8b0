"""The options of every command that can run on Ray."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offbeat.cli.groups import option_group

if TYPE_CHECKING:
    from offbeat.cluster.fleet.runner import Runner


def _take_defaults(context: typer.Context, location: str | None) -> None:
    if location:
        from offbeat.cli.config_file import read_config

        context.default_map = read_config(location, context.command)


@dataclass(frozen=True)
class Cluster:
    config: Annotated[
        str | None, typer.Option(metavar="YAML", is_eager=True, callback=_take_defaults, help="Options from a file.")
    ] = None
    check: Annotated[bool, typer.Option("--check", help="Check the options and inputs, and stop.")] = False
    address: Annotated[
        str | None, typer.Option(envvar="RAY_ADDRESS", help="A Ray cluster to join. Default: start an embedded one.")
    ] = None
    verbose: Annotated[bool, typer.Option("--verbose", help="Show Ray's own messages.")] = False

    def stop_if_checking(self) -> None:
        if self.check:
            print("The options are valid.")
            raise typer.Exit

    def runner(self, workers: int | None) -> "Runner":
        """For a fleet's units. Asking for workers, or for a cluster, puts even a small job on Ray."""
        from offbeat.cli.terminal import say
        from offbeat.cluster.fleet.runner import Runner

        self.stop_if_checking()
        return Runner(self.connect, say, workers, always_on_ray=bool(workers or self.address))

    @contextmanager
    def connect(self) -> Iterator[None]:
        """Call this once all that can be checked without a cluster has been."""
        self.stop_if_checking()
        from offbeat.cluster.runtime import connect

        with ExitStack() as stack:
            if not self.verbose:  # Ray prints to standard output; Offbeat's progress goes to standard error
                stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
            stack.enter_context(connect(self.address, self.verbose))
            yield


with_cluster_options = option_group("cluster", Cluster)
