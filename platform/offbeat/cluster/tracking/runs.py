"""MLflow runs, through Ray's integration. `tracking` imports this once MLflow's telemetry is off."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import mlflow
from ray.air.integrations.mlflow import MLflowLoggerCallback, setup_mlflow
from ray.tune.experiment import Trial

from offbeat.cluster.tracking.credentials import moved_to_environment, scrubbed
from offbeat.cluster.tracking.tracker import Describe, Tracker
from offbeat.data import storage
from offbeat.detectors.contract import Detector
from offbeat.detectors.training import Progress
from offbeat.errors import InputError
from offbeat.pipeline.comparison import FIGURES
from offbeat.pipeline.provenance import LINEAGE

LISTED_FILES = 20


@contextmanager
def logged_run(uri: str, command: str, say: Callable[[str], None]) -> Iterator[Tracker]:
    """A store that cannot be opened stops the command. One that fails later only ends the logging."""
    try:
        setup_mlflow(
            tracking_uri=moved_to_environment(uri),
            experiment_name=os.environ["MLFLOW_EXPERIMENT_NAME"],
            run_name=command,
            create_experiment_if_not_exists=True,
        )
    except Exception as error:  # each kind of store raises its own
        raise InputError(f"Cannot log to MLflow: {scrubbed(str(error), uri)}. Check --track.") from None
    run, status = mlflow.active_run(), "FAILED"
    assert run is not None
    try:
        yield _Run(run.info.run_id, _BestEffort(say))
        status = "FINISHED"
    finally:
        with suppress(Exception):
            mlflow.end_run(status)


@dataclass
class _BestEffort:
    """Hours of training must not be lost because the tracking server restarted."""

    say: Callable[[str], None]
    has_failed: bool = False

    def attempt(self, log: Callable[..., Any], *arguments: Any) -> None:
        try:
            if not self.has_failed:
                log(*arguments)
        except Exception as error:
            self.has_failed = True
            self.say(f"Logging to MLflow has stopped: {scrubbed(str(error), mlflow.get_tracking_uri())}.")


@dataclass
class _Run(Tracker):
    run_id: str
    logging: _BestEffort
    earlier_steps: int = 0
    """A command may train one part after another."""

    def progress(self, progress: Progress) -> None:
        # This may run in another thread, where MLflow knows of no active run.
        log = partial(mlflow.log_metrics, step=self.earlier_steps + progress.step, run_id=self.run_id)
        self.logging.attempt(log, progress.losses | {"validation": progress.validation})
        self.earlier_steps += progress.steps * (progress.step == progress.steps)

    def saved(self, detector: Detector, folder: str) -> None:
        step = detector.provenance[LINEAGE][-1]
        comparison = dict(step.get("comparison", {}))
        tags = {"model": storage.public_name(storage.absolute(folder)), "detector": detector.name}
        tags |= {"model_sha256": detector.export()[0].tensors_sha256, "winner": comparison.pop("winner", None)}
        tags |= {name: step.get(name) for name in ("version", "parent")}
        for at, data in enumerate(step["data"][:LISTED_FILES]):
            tags |= {f"data.{at}.{name}": value for name, value in data.items()}
        self.logging.attempt(mlflow.set_tags, {name: value for name, value in tags.items() if value is not None})
        self.logging.attempt(mlflow.log_params, step["settings"])
        self.logging.attempt(mlflow.log_metrics, comparison)

    def trial_callbacks(self, describe: Describe) -> list[Any]:
        return [_TrialRuns(self.run_id, self.logging, describe)]


class _TrialRuns(MLflowLoggerCallback):
    """A nested run for each trial. Tune saves its callbacks with the sweep, so this one holds no URI."""

    def __init__(self, parent: str, logging: _BestEffort, describe: Describe) -> None:
        super().__init__(experiment_name=os.environ["MLFLOW_EXPERIMENT_NAME"], tags={"mlflow.parentRunId": parent})
        self._logging, self._describe = logging, describe

    def setup(self, *args: Any, **kwargs: Any) -> None:
        self.tracking_uri = mlflow.get_tracking_uri()
        self._logging.attempt(super().setup)
        self.tracking_uri = None

    def log_trial_start(self, trial: Trial) -> None:
        self._logging.attempt(super().log_trial_start, self._view(trial))

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        figures = {name: result[name] for name in (*FIGURES, "training_iteration") if name in result}
        if "fault" not in result:
            self._logging.attempt(super().log_trial_result, iteration, self._view(trial), figures)

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        self._logging.attempt(super().log_trial_end, self._view(trial), failed or "fault" in trial.last_result)

    def _view(self, trial: Trial) -> Any:
        view = _TrialView(trial.trial_id)
        view.config = dict(self._describe(trial.config))
        return view


class _TrialView(str):
    """A trial as Ray's logger reads it: named as on the leaderboard, with settings in place of Optuna's JSON text."""

    config: dict[str, Any]
