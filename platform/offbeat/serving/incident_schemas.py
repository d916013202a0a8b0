"""What the incident and feedback routes take and give."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from offbeat.alarms.feedback import Verdict
from offbeat.alarms.feedback_windows import Repeat
from offbeat.durable.incidents import records
from offbeat.durable.options import Short

Text = Annotated[str, Field(max_length=1024)]
Cursor = Annotated[str, Field(pattern=r"^[0-9]{18}[0-9a-f]{16}$")]


class Paging(BaseModel, extra="forbid"):
    after: Cursor | None = Field(None, description="The last page's `next`.")
    limit: int = Field(100, ge=1, le=1000)


class IncidentFilters(Paging):
    ongoing: bool | None = Field(None, description="Default: both those that go on and those that have ended.")
    search: Text = Field("", description="Words that must all occur in its labels, state or first series.")


class MemberPaging(BaseModel, extra="forbid"):
    offset: int = Field(0, ge=0, description="How many members to skip.")
    limit: int = Field(1000, ge=1, le=1000)


class NewVerdict(BaseModel, extra="forbid"):
    verdict: Verdict
    note: Text = ""


class NewWindow(BaseModel, extra="forbid"):
    start: Short | None = Field(None, description="ISO 8601. Default: now.")
    end: Short | None = Field(None, description="Of the first window. A date includes that day.")
    duration: Short | None = Field(None, description="Instead of `end`, such as 30min.")
    timezone: Short = Field("UTC", description="Of times without an offset, and of repeats.")
    repeat: Repeat | None = None
    until: Short | None = Field(None, description="When the repeats stop.")
    labels: dict[Text, Text] = Field({}, max_length=32, description="Only series that have all of these.")
    stream: Text | None = Field(None, description="Only this stream.")
    note: Text = ""


@dataclass(frozen=True, kw_only=True)
class Incident(records.Incident):
    summary: str
    """One sentence."""


@dataclass(frozen=True, kw_only=True)
class WholeIncident(Incident):
    members: list[records.Member]
    """The earliest and strongest first."""


@dataclass(frozen=True)
class IncidentList:
    incidents: list[Incident]
    next: str | None
    """Pass as `after` for the next page."""


@dataclass(frozen=True)
class FeedbackList:
    feedback: list[records.Feedback]
    next: str | None
