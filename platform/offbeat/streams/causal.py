"""What streams ask of a detector."""

from typing import NamedTuple, Protocol

from offbeat.alarms.drift import DriftSettings
from offbeat.alarms.spot import Tail
from offbeat.alarms.tracker.settings import TrackerSettings
from offbeat.alarms.weighing import WeighingSettings
from offbeat.compilation import Call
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


class LiveEvidence(NamedTuple):
    calls: list[Call]
    evidence: Evidence
    """What the calls fill, with a first axis of streams. Scores are NaN while warming up."""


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

    def bind(self, states: States, piece: Piece) -> LiveEvidence:
        """The work of judging a piece and learning from it. How the rows are cut into pieces must not matter."""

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
