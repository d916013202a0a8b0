"""The expectation as streams and offline scoring both use it."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import pandas as pd

from offbeat.compilation import Call, Record, in_turn
from offbeat.data.arrays import Floats
from offbeat.evidence.clock import new_clock
from offbeat.evidence.expectation import forecast
from offbeat.evidence.expectation.records import DETAIL, Outlook
from offbeat.evidence.expectation.settings import ExpectationSettings
from offbeat.evidence.expectation.state import EXPECTATION, ROW
from offbeat.evidence.pieces import Fields
from offbeat.settings import as_record

PATIENCE = np.dtype([("rows", "f8"), ("seconds", "f8")])


class Judge(Protocol):
    """Says how much each row's deviations call for an alarm."""

    def initial(self, channels: int) -> Fields:
        """Its fields in the state of a new stream."""

    def bind(self, states: Record, ticks: Record, details: Record, outlooks: Record) -> Call:
        """Learn from `DETAIL` records (streams, channels, rows), and set the outlooks' verdicts once it is warm."""


@dataclass(frozen=True)
class Forecaster:
    settings: ExpectationSettings
    adopt_after: float | pd.Timedelta | None = None
    """When a steady new level becomes normal: rows, which may be infinite, or a span. None follows the settings."""
    judge: Judge | None = None

    def initial(self, channels: int) -> Fields:
        """The fields of a new stream. All but the clock have a first axis of channels."""
        own = {"clock": new_clock(), "expectation": np.zeros(channels, EXPECTATION)}
        return own | dict(self.judge.initial(channels) if self.judge else {})

    def follow(self, states: Record, ticks: Record, values: Floats, turn: bool = False) -> Outlook:
        """Forecast values (streams, channels, rows), each from the rows before it, and learn from them.

        To `turn` is to end a backward pass.
        """
        outlook = Outlook.empty(values.shape)
        in_turn(self.bind(states, ticks, values, outlook, turn))
        return outlook

    def bind(self, states: Record, ticks: Record, values: Floats, outlook: Outlook, turn: bool = False) -> list[Call]:
        """The steps of `follow`."""
        details, constants = np.empty(values.shape, DETAIL), (self._patience, as_record(self.settings), turn)
        found = outlook.records, outlook.scales, details
        calls: list[Call] = [
            partial(outlook.records.view(np.uint8).fill, 0),
            forecast.follow.bind(states["expectation"], ticks, values, *constants, np.empty(1, ROW), *found),
        ]
        return [*calls, self.judge.bind(states, ticks, details, outlook.records)] if self.judge else calls

    @cached_property
    def _patience(self) -> Record:
        wait = self.adopt_after
        return np.array([(0, wait.total_seconds()) if isinstance(wait, pd.Timedelta) else (wait or 0, 0)], PATIENCE)


def detach(states: Record) -> None:
    """End a history. What it taught is kept, but the next rows need not follow it."""
    states["clock"]["detached"] = True
    departure = states["expectation"]["departure"]
    departure["size"] = departure["active"] = departure["steps"] = 0
