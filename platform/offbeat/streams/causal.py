"""What streams ask of a detector."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from offbeat.alarms.drift import DriftSettings
from offbeat.alarms.spot import Tail
from offbeat.alarms.tracker.settings import TrackerSettings
from offbeat.alarms.weighing import WeighingSettings
from offbeat.data.series import Series
from offbeat.evidence.baseline.checker import Checker
from offbeat.evidence.expectation.forecaster import Forecaster
from offbeat.evidence.pieces import Fields, Piece, States
from offbeat.evidence.routine import RoutineSettings
from offbeat.evidence.scores import Evidence
from offbeat.streams.threshold import ThresholdConfig


class StreamConfig(ThresholdConfig, Protocol):
    """The groups of a config that an engine reads."""

    routine: RoutineSettings
    weighing: WeighingSettings
    tracker: TrackerSettings


class Causal(Protocol):
    @property
    def config(self) -> StreamConfig: ...

    @property
    def context(self) -> int:
        """How many rows before a piece it needs to see."""

    @property
    def priming_rows(self) -> int:
        """How many of a history's last rows every new stream learns from first."""

    def initial(self, channels: int) -> Fields:
        """Its fields in the state of a new stream."""

    def prior(self, channels: int) -> Tail:
        """The tail of its evidence on normal data."""

    def jobs(self, states: States, piece: Piece) -> Sequence[Callable[[], Any]]:
        """The work of learning from a piece, in parts that may run at once."""

    def combine(self, states: States, piece: Piece, parts: Sequence[Any]) -> Evidence:
        """The piece's evidence from what its jobs gave, with a first axis of streams; NaN while warming up.

        The result must not depend on how the rows are cut into pieces.
        """

    def migrate(self, states: States, stored: Fields) -> bool:
        """Fill a new stream's state from fields that an earlier release stored, and say whether it knew them."""


class Streamable(Protocol):
    """The part of `Detector` that opens a stream."""

    channel_count: int | None
    channels: tuple[str, ...] | None
    counters: tuple[str, ...]

    @property
    def history(self) -> Series | None: ...

    @property
    def forecaster(self) -> Forecaster: ...

    @property
    def checker(self) -> Checker: ...

    @property
    def drift(self) -> DriftSettings: ...

    def require_trained(self) -> Tail: ...

    def column_order(self, count: int, names: tuple[str, ...] | None) -> list[int] | slice: ...

    def causal(self) -> Causal: ...
