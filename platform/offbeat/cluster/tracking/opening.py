"""Open a tracker. MLflow and Ray are imported only if a URI is given."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from offbeat.cluster.tracking.tracker import Tracker
from offbeat.errors import InputError

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_DISABLE_AGENT_HINT": "1"}
"""MLflow reads these as it is imported."""
DEFAULTS = {
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_EXPERIMENT_NAME": "offbeat",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # or a wrong address takes minutes to refuse
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def require_mlflow() -> None:
    if find_spec("mlflow") is None:
        raise InputError("--track needs MLflow. Install the `tracking` extra, or `pip install mlflow-skinny`.")


@contextmanager
def tracking(uri: str | None, command: str, say: Callable[[str], None]) -> Iterator[Tracker]:
    """One MLflow run for the block; or none, without a URI."""
    if not uri:
        yield Tracker()
        return
    require_mlflow()
    os.environ |= DEFAULTS | dict(os.environ) | PRIVATE
    from offbeat.cluster.tracking.runs import logged_run

    with logged_run(uri, command, say) as tracker:
        yield tracker
