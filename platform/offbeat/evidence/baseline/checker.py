"""A baseline as streams and offline scoring both use it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from offbeat.compilation import Call, Record, in_turn
from offbeat.data.arrays import Floats
from offbeat.data.series import Series
from offbeat.evidence.baseline import fixed, rolling
from offbeat.evidence.baseline.records import CHECK, GROUP, ROW, SPANS, Baseline
from offbeat.evidence.baseline.settings import BaselineSettings
from offbeat.evidence.clock import DAY
from offbeat.evidence.expectation.forecaster import PATIENCE, Forecaster
from offbeat.evidence.expectation.offline import tick_pieces
from offbeat.evidence.expectation.records import Outlook
from offbeat.evidence.pieces import Fields, as_states
from offbeat.settings import as_record


@dataclass(frozen=True)
class Checker:
    """Amends the forecaster's outlooks. A detector without an alarm head takes only the expectation from it."""

    settings: BaselineSettings
    baseline: Baseline | None
    forecaster: Forecaster

    def initial(self, channels: int) -> Fields:
        """The fields of a new stream."""
        if self.baseline:
            return {"checks": np.zeros(channels, CHECK)}
        if channels == 1 or not self.forecaster.judge:
            return {}
        matrices = {name: np.zeros((channels, min(channels, GROUP))) for name in ("covariances", "precisions")}
        return {"checks": np.zeros(channels, CHECK), "moments": np.zeros(channels, rolling.MOMENTS), **matrices}

    def bind(self, states: Record, ticks: Record, values: Floats, outlook: Outlook) -> list[Call]:
        """Check values (streams, channels, rows), and amend their outlook in place."""
        if "checks" not in states.dtype.names:
            return []
        channels, settings = values.shape[1], as_record(self.settings)
        checks, rows, room = states["checks"], (ticks, values, outlook.scales[:, :, 0]), np.zeros(channels, ROW)
        if model := self.baseline:
            may_alarm = self.forecaster.judge is not None
            constants = model.sensors, model.clusters, model.precisions, self._patience, settings, may_alarm
            return [fixed.check_rows.bind(checks, *rows, *constants, room, np.empty(channels), outlook.records)]
        learned = checks, states["moments"], states["covariances"], states["precisions"]
        limits = np.empty(len(SPANS))
        return [rolling.check_rows.bind(*learned, *rows, self._patience, settings, room, limits, outlook.records)]

    def follow_series(self, series: Series, clock: Record, outlook: Outlook) -> None:
        channels = series.values.shape[1]
        if fields := self.initial(channels):
            states = as_states(fields)
            for span, ticks in tick_pieces(clock.copy(), [series], channels):
                in_turn(self.bind(states, ticks, series.values[span].T[None].copy(), outlook.as_piece(span)))

    @cached_property
    def _patience(self) -> Record:
        """For rows without timestamps, and with them."""
        wait, settings = self.forecaster.adopt_after, self.forecaster.settings
        if wait is None:
            waits = [(settings.adopt_untimed_rows, 0.0), (settings.adopt_least_rows, settings.adopt_days * DAY)]
            return np.array(waits, PATIENCE)
        return np.array(2 * [(0, wait.total_seconds()) if isinstance(wait, pd.Timedelta) else (wait, 0)], PATIENCE)
