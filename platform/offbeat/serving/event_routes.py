"""`/v1/events`: the events that streams have had."""

from contextlib import suppress
from datetime import tzinfo
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from offbeat.durable.event_migration import EventMigration
from offbeat.durable.events import KEY_PATTERN, time_key
from offbeat.durable.options import DEFAULT_OPTIONS, Short
from offbeat.durable.points import StreamId
from offbeat.durable.records import Head
from offbeat.durable.timestamps import iso, to_seconds
from offbeat.errors import InputError
from offbeat.serving.replies import json_reply
from offbeat.serving.schemas import EventList
from offbeat.streams.stores.base import LAST_KEY, EventQuery, Store, UnavailableError

MIGRATION_SECONDS = 2


class Filters(BaseModel, extra="forbid"):
    stream: StreamId | None = Field(None, description="Default: all streams.")
    since: Short | None = Field(None, description="The earliest start, in ISO 8601 or epoch seconds.")
    until: Short | None = Field(None, description="The latest start.")
    ongoing: bool | None = Field(None, description="Default: both those that go on and those that have ended.")
    after: Annotated[str, Field(pattern=KEY_PATTERN)] | None = Field(None, description="The last page's `next`.")
    limit: int = Field(100, ge=1, le=1000)


def event_routes(store: Store, migration: EventMigration) -> APIRouter:
    router = APIRouter(tags=["streams"])

    @router.get("/v1/events", response_model=EventList)
    def list_events(filters: Annotated[Filters, Query()]) -> Response:
        """The kept events of one stream or of all, the latest start first."""
        stored = store.heads([filters.stream])[0] if filters.stream else None
        query = _query(filters, (Head.load(stored).options if stored else DEFAULT_OPTIONS).zone)
        if not (migration.move([filters.stream]) if filters.stream else migration.advance(MIGRATION_SECONDS)):
            raise UnavailableError("The events of an earlier release are still being indexed. Send this again.")
        found = store.events(query)
        page = found[: filters.limit]
        events = [orjson.loads(data) for _, data in page]
        return json_reply({"events": events, "next": page[-1][0] if len(found) > len(page) else None})

    return router


def _query(filters: Filters, zone: tzinfo) -> EventQuery:
    """For one event more than a page, which shows whether there is another."""
    lowest = "" if filters.since is None else _bound("since", filters.since, zone)
    below = LAST_KEY if filters.until is None else _bound("until", filters.until, zone) + LAST_KEY
    if lowest > below:
        raise InputError("`since` is later than `until`. Swap them.")
    return EventQuery(filters.limit + 1, filters.stream, filters.ongoing, lowest, min(below, filters.after or below))


def _bound(name: str, text: str, zone: tzinfo) -> str:
    stamp: float | str = text
    with suppress(ValueError):
        stamp = float(text)
    try:
        return time_key(iso(to_seconds(stamp, zone)))
    except InputError:
        raise InputError(
            f"Cannot read {text!r} as a time for `{name}`. Give epoch seconds, or ISO 8601 with any + written as %2B."
        ) from None
