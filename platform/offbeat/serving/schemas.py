"""What the HTTP routes take and give."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from offbeat.alarms.events import Kind
from offbeat.durable.options import StreamOptions
from offbeat.durable.points import Names, Points, StreamChoices, StreamId, Timestamp, Values
from offbeat.serving.settings import MAX_BULK_STREAMS

ByChannel = Annotated[
    dict[str, list[float | None]] | None,
    Field(description="With `?expected=true`: for each channel, a number for each row."),
]


class Rows(BaseModel, extra="forbid"):
    values: Values
    timestamps: list[float | str] | None = None
    channels: Names = None


class StreamQuery(StreamChoices, frozen=True):
    expected: bool | None = Field(None, description="Whether this reply also has `expected`, `lower` and `upper`.")


class StreamPoints(Points, frozen=True):
    id: StreamId


class Bulk(BaseModel, extra="forbid"):
    streams: list[StreamPoints] = Field(max_length=MAX_BULK_STREAMS)


class Rewind(BaseModel, extra="forbid", strict=True):
    rewind_to: Timestamp = Field(description="The points after this time are removed.")


class Event(BaseModel, extra="allow"):
    """A field is null where it is not on record, as in the events that 0.2.0 stored."""

    start: str | int
    end: str | int = Field(description="Inclusive.")
    peak: str | int
    score: float
    channels: list[str] = Field(description="The most responsible first.")
    severity: str
    direction: Literal["up", "down"] | None
    seen: float | None = Field(
        description="The first channel's value at the peak; for a counter, its rate. null if missing."
    )
    expected: float | None
    id: str = Field(description="Stays the same as more rows arrive.")
    kind: Kind | None
    ongoing: bool = Field(description="Whether the values are not back by the newest row.")
    adopted: bool = Field(description="Whether it ended because its level became the normal one.")


class StreamEvent(Event):
    stream: str


class EventList(BaseModel):
    events: list[StreamEvent]
    next: str | None = Field(description="Pass as `after` for the next page.")


class Scores(BaseModel, extra="allow"):
    scores: list[float | None] = Field(description="One for each row. Above 1 is an alarm; null is not scored.")
    events: list[Event] = Field(description="On a stream, those that began, changed or ended with these points.")
    expected: ByChannel = None
    lower: ByChannel = None
    upper: ByChannel = None


class FromFleet(BaseModel):
    baseline: str | None = Field(None, description="With a fleet model: the series whose baseline scores the stream.")
    zero_shot: bool = Field(False, description="Whether the stream's fleet model has no baseline for it.")


class StreamScores(Scores, FromFleet):
    status: Literal["warming_up", "scoring"]
    points: int = Field(description="How many the stream has taken in all.")
    withdrawn: int = Field(0, description="How many stored points were removed, since these show their times wrong.")


class Refusal(BaseModel):
    detail: Any


class StreamRefusal(Refusal):
    id: str | None
    error: int = Field(description="The status that the stream's own route would have given.")


class BulkScores(BaseModel):
    streams: list[StreamScores | StreamRefusal] = Field(description="In the order of the request.")


class StreamInfo(FromFleet):
    id: str
    model: str
    model_version: str
    channels: list[str]
    points: int
    status: Literal["warming_up", "scoring"]
    last_timestamp: str | None
    last_event: Event | None
    options: StreamOptions
    labels: dict[str, str]


class StreamList(BaseModel):
    streams: list[str]
    next: str | None = Field(description="Pass as `after` for the next page.")
    total: int
