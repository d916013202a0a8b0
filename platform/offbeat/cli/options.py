"""Options that several commands share."""

from typing import Annotated, Any

import typer

from offbeat.errors import InputError

Model = Annotated[str | None, typer.Option(metavar="DIR", help="A model folder. Default: the shipped DADA.")]
Preset = Annotated[str, typer.Option(help="The named settings to start from: default, paper or debug.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override one setting; may be repeated.")
]
Address = Annotated[
    str | None, typer.Option(envvar="RAY_ADDRESS", help="A Ray cluster to join. Default: start an embedded one.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Ray's own messages.")]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Turn `["top_k=2", "pool=[8, 16]"]` into a mapping; values are YAML."""
    import yaml

    settings = {}
    for assignment in assignments or []:
        try:
            name, value = assignment.split("=", 1)
            settings[name.strip()] = yaml.safe_load(value)
        except (ValueError, yaml.YAMLError):
            raise InputError(f"Cannot read the setting {assignment!r}. Write it as NAME=VALUE, as in seed=1.") from None
    return settings
