"""The rows that `fit` keeps, and the baseline that it learns, as tensors of the model."""

import numpy as np
import torch
from torch import Tensor

from offbeat.data.series import Series
from offbeat.detectors.folder import tensor_group
from offbeat.evidence.baseline.fit import learn_baseline
from offbeat.evidence.baseline.records import Baseline
from offbeat.evidence.baseline.settings import BaselineSettings
from offbeat.evidence.clock import DAY
from offbeat.evidence.expectation.calendar import LAGS
from offbeat.evidence.expectation.settings import ExpectationSettings


def keep_history(series: Series, settings: ExpectationSettings) -> dict[str, Tensor]:
    """The last rows. At steps of seconds those span days, so a sample of earlier rows fills the calendar."""
    first = max(len(series.values) - settings.history_rows, 0)
    kept = {"history": series.values[first:]}
    if series.seconds is not None:
        oldest = min(series.seconds.searchsorted(series.seconds[-1] - (LAGS[-1] + 1) * DAY), first)
        earlier = np.unique(np.linspace(oldest, first, settings.earlier_rows, endpoint=False).astype(int))
        earlier = earlier[earlier < first]
        readings = np.stack(
            series.take(np.append(earlier, np.arange(first, len(series.values)))).clock_readings(slice(None))
        )
        kept |= {"earlier_history": series.values[earlier], "history_times": readings}
    return {name: torch.from_numpy(np.array(part, order="C")) for name, part in kept.items()}


def keep_baseline(series: Series, settings: BaselineSettings) -> dict[str, Tensor]:
    arrays = learn_baseline(series, settings).to_arrays()
    return {f"baseline.{name}": torch.from_numpy(array.copy()) for name, array in arrays.items()}


def baseline_of(fitted: dict[str, Tensor]) -> Baseline | None:
    arrays = {name: tensor.numpy() for name, tensor in tensor_group(fitted, "baseline").items()}
    return Baseline.from_arrays(arrays) if arrays else None


def history_of(fitted: dict[str, Tensor]) -> Series | None:
    if "history" not in fitted:
        return None
    values = np.concatenate([fitted[name].numpy() for name in ("earlier_history", "history") if name in fitted])
    seconds, offsets = fitted["history_times"].numpy() if "history_times" in fitted else (None, None)
    channels = tuple(map(str, range(values.shape[1])))
    return Series(values, channels, np.arange(len(values)), seconds=seconds, utc_offsets=offsets)
