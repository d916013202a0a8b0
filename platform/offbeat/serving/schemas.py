"""What the HTTP routes take and give."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from offbeat.serving.settings import MAX_BULK_STREAMS, MAX_ID_LENGTH, MAX_STREAM_CHANNELS

LATEST_SECONDS = 1e11


def _seconds(time: float | str) -> float:
    if isinstance(time, str):
        moment = datetime.fromisoformat(time)
        time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not -1e10 < time < LATEST_SECONDS:
        raise ValueError("is out of range for epoch seconds; if it is in milliseconds, divide by 1000")
    return time


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


StreamId = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=r"^[^\x00-\x1f\x7f]+$")]
Values = Annotated[
    list[float | None] | list[list[float | None]],
    Field(union_mode="left_to_right", description="A number, or a list of numbers, for each row. null is missing."),
]
Names = Annotated[
    list[Annotated[str, Field(max_length=MAX_ID_LENGTH)]] | None, Field(description="The channels' names.")
]


class Rows(BaseModel):
    values: Values
    timestamps: list[float | str] | None = None
    channels: Names = None


class Points(BaseModel):
    model_config = ConfigDict(strict=True)

    values: Values
    timestamps: list[Annotated[float | str, AfterValidator(_seconds)]] = Field(
        min_length=1, description="ISO 8601 (UTC if it has no offset) or epoch seconds, rising."
    )
    channels: Names = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        times: list[Any] = self.timestamps
        if len(self.values) != len(times):
            raise ValueError(f"there are {len(self.values)} rows of values and {len(times)} timestamps")
        if len(times) > 1 and any(map(float.__ge__, times, times[1:])):
            raise ValueError("timestamps must rise, with none twice")
        width = self.width
        if isinstance(self.values[0], list) and any(len(row) != width for row in self.rows):
            raise ValueError("rows differ in length")
        if not 1 <= width <= MAX_STREAM_CHANNELS:
            raise ValueError(f"a stream has 1 to {MAX_STREAM_CHANNELS} channels, not {width}")
        if self.channels is not None and not len(self.channels) == len(set(self.channels)) == width:
            raise ValueError(f"channels must hold {width} different names")
        return self

    @property
    def width(self) -> int:
        return len(self.values[0]) if isinstance(self.values[0], list) else 1

    @property
    def rows(self) -> list[Any]:
        return self.values if isinstance(self.values[0], list) else [[value] for value in self.values]


class StreamPoints(Points):
    id: StreamId


class Bulk(BaseModel):
    streams: list[StreamPoints] = Field(max_length=MAX_BULK_STREAMS)


class Event(BaseModel, extra="allow"):
    start: str | int
    end: str | int
    peak: str | int
    score: float
    channels: list[str]
    severity: str


class Scores(BaseModel, extra="allow"):
    scores: list[float | None] = Field(description="One for each row. Above 1 is an alarm; null is not scored.")
    events: list[Event]


class StreamScores(Scores):
    status: Literal["warming_up", "scoring"]
    points: int = Field(description="How many the stream has taken in all.")


class Refusal(BaseModel):
    detail: Any


class StreamRefusal(Refusal):
    id: str | None
    error: int = Field(description="The status that the stream's own route would have given.")


class BulkScores(BaseModel):
    streams: list[StreamScores | StreamRefusal] = Field(description="In the order of the request.")


class StreamInfo(BaseModel):
    id: str
    model: str
    model_version: str
    channels: list[str]
    points: int
    status: Literal["warming_up", "scoring"]
    last_timestamp: str
    last_event: Event | None


class StreamList(BaseModel):
    streams: list[str]
    next: str | None = Field(description="Pass as `after` for the next page.")
    total: int
