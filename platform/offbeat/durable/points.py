"""Points of one stream, as a client sends them."""

from typing import Annotated, Any, ClassVar, Self, TypeAlias

import msgspec
from pydantic import Field, model_validator

from offbeat.durable.options import SHORT_LENGTH, Name, Short, StreamOptions
from offbeat.durable.settings import MAX_ID_LENGTH, MAX_LABELS, MAX_STREAM_CHANNELS

# An error takes about a kilobyte, so lists stop at their first.
FAIL_FAST = Field(fail_fast=True)

ID_CHARACTERS = r"[^\x00-\x1f\x7f]+"
StreamId = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=f"^{ID_CHARACTERS}$")]
Numbers = Annotated[list[float | None], FAIL_FAST]
Values = Annotated[
    Numbers | Annotated[list[Numbers], FAIL_FAST],
    Field(union_mode="left_to_right", description="A number, or a list of numbers, for each row. null is missing."),
]
Names = Annotated[Annotated[list[Name], FAIL_FAST] | None, Field(description="The channels' names.")]
Labels = Annotated[
    Annotated[dict[Name, Name], Field(max_length=MAX_LABELS)] | None,
    Field(description="Such as the service and the zone. They replace the stream's own when new points come."),
]
Timestamp = Annotated[float | Short, Field(union_mode="left_to_right")]


class StreamChoices(StreamOptions, frozen=True):
    model: Name | None = Field(None, description="Default: the server's first.")


class Points(StreamChoices, strict=True, frozen=True):
    id: StreamId | None = Field(None, description="If given, the same as in the path.")
    values: Values
    timestamps: list[Timestamp] = Field(
        min_length=1,
        fail_fast=True,
        description="ISO 8601 (in `timezone` if it has no offset) or epoch seconds, rising.",
    )
    channels: Names = None
    labels: Labels = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        rows: list[Any] = self.values
        if len(rows) != len(self.timestamps):
            raise ValueError(f"there are {len(rows)} rows of values and {len(self.timestamps)} timestamps")
        width = self.width
        if isinstance(rows[0], list) and any(len(row) != width for row in rows):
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
        """With one channel, a row is a number."""
        rows: list[Any] = self.values
        return [value for (value,) in rows] if isinstance(rows[0], list) and len(rows[0]) == 1 else rows


class PlainPoints(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """`Points` of one channel with nothing else, as most in a bulk request are. They are read ten times faster."""

    id: Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH, pattern=rf"\A{ID_CHARACTERS}\Z")]
    rows: list[float | None] = msgspec.field(name="values")
    timestamps: list[float | Annotated[str, msgspec.Meta(max_length=SHORT_LENGTH)]]

    width: ClassVar[int] = 1
    model: ClassVar[None] = None
    channels: ClassVar[None] = None
    labels: ClassVar[None] = None

    def __post_init__(self) -> None:
        if not 0 < len(self.rows) == len(self.timestamps):
            raise ValueError("not one timestamp for each value")

    def named(self) -> dict[str, Any]:
        return {}


AnyPoints: TypeAlias = Points | PlainPoints
