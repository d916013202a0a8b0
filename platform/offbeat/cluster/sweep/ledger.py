"""A sweep's trials on storage, which let it resume and make its leaderboard."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from ray import tune
from ray.tune.experiment import Trial

from offbeat.cluster.sweep.space import Space
from offbeat.data import storage

KEPT = ("objective", "network", "fused", "spread", "replicates", "by_seed")


def read_trials(out: str) -> list[dict[str, Any]]:
    folder = storage.join(out, "trials")
    names = storage.list_files(folder, recursive=False)
    return [json.loads(storage.read_bytes(storage.join(folder, name))) for name in names]


def write_trial(out: str, record: Mapping[str, Any], say: Callable[[str], None], kind: str = "trial") -> None:
    storage.write_bytes(storage.join(out, "trials", f"{record['trial']}.json"), json.dumps(record).encode())
    say(f"{record['detector']} {kind} {record['status']}: {record.get('fault') or format(record['objective'], '.3f')}")


class Recorder(tune.Callback):
    """Writes a trial down once it has ended, so an interrupted one leaves nothing and is run again."""

    def __init__(self, out: str, detector: str, space: Space, say: Callable[[str], None]) -> None:
        self._out, self._detector, self._space, self._say = out, detector, space, say

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        result = trial.last_result
        if "fault" in result:
            self._write(trial, "failed", {"fault": result["fault"]})
        else:
            figures = {name: result[name] for name in KEPT if name in result}
            self._write(trial, "finished" if result["finished"] else "stopped", figures)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._write(trial, "failed", {"fault": "The trial's process died."})

    def _write(self, trial: Trial, status: str, outcome: dict[str, Any]) -> None:
        record = {"trial": trial.trial_id, "detector": self._detector, "status": status, **outcome}
        record |= {"seconds": trial.last_result.get("time_total_s", 0), "point": trial.config}
        write_trial(self._out, record | {"settings": self._space.settings(trial.config)}, self._say)
