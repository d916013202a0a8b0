"""Options that several commands share."""

from typing import Annotated, Any, Literal

import typer

from offbeat.errors import InputError

File = Annotated[str, typer.Argument(help="CSV, Parquet, xlsx, npy or Prometheus JSON; - for standard input.")]
DetectorName = Annotated[str, typer.Option(help="dada, anomaly-transformer, mad-gan or maf-lstm.")]
Budget = Annotated[
    str | None, typer.Option(help="False events allowed per 10,000 rows, or as in 1/week. Default: 0.5.")
]
Direction = Annotated[Literal["up", "down", "both"], typer.Option(help="Report only rises, or only falls.")]
MinDeviation = Annotated[float, typer.Option(help="The least difference between seen and expected to report.")]
MinDuration = Annotated[str, typer.Option(help="The shortest event to report: rows, or as in 15min.")]
AdoptAfter = Annotated[
    str | None, typer.Option(help="When a steady new level becomes normal: rows, as in 12h, or never. Default: 3D.")
]
GroupBy = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="Events that share this column or label and overlap in time are one incident."),
]
ModelOut = Annotated[str, typer.Option(metavar="DIR", help="Where to write the model folder.")]
Gpu = Annotated[
    bool | None, typer.Option("--gpu/--cpu", help="Give each worker a GPU. Default: when the cluster has enough.")
]
OptionalWorkers = Annotated[
    int | None, typer.Option(min=1, help="Train on this many Ray Train workers. Default: in this process.")
]
Threads = Annotated[int | None, typer.Option(min=1, help="Threads per worker. Default: its share of the CPUs.")]
Model = Annotated[str | None, typer.Option(metavar="DIR", help="A model folder. Default: the shipped DADA.")]
Preset = Annotated[str, typer.Option(help="The named settings to start from: default, paper or debug.")]


def _after_the_files(context: typer.Context, parameter: typer.CallbackParam, given: list[str] | None) -> list[str]:
    """One `--set` overrides one setting of `--config`, where it would otherwise replace them all."""
    return [*((context.default_map or {}).get(parameter.name or "") or []), *(given or [])]


Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", callback=_after_the_files, help="Override one setting; may be repeated."
    ),
]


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
