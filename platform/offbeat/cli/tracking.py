"""`--track`, for the commands that train."""

from typing import Annotated

import typer


def _check(uri: str | None) -> str | None:
    if uri:
        from offbeat.cluster.tracking.opening import require_mlflow

        require_mlflow()
    return uri


Track = Annotated[
    str | None,
    typer.Option(metavar="URI", callback=_check, help="Log the run to MLflow: a server, a database or a folder."),
]
