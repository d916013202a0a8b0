"""What commands tell an experiment tracker."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from offbeat.detectors.contract import Detector
from offbeat.detectors.training import Progress

Describe: TypeAlias = Callable[[Mapping[str, Any]], Mapping[str, Any]]


class Tracker:
    """As it is, it logs nothing."""

    def progress(self, progress: Progress) -> None:
        """A round of training has ended."""

    def saved(self, detector: Detector, folder: str) -> None:
        """The run's model is in this folder. Its lineage describes the run."""

    def trial_callbacks(self, describe: Describe) -> list[Any]:
        """For Ray Tune. `describe` turns a trial's config into its parameters."""
        return []
