"""`/v1/incidents` and `/v1/feedback`, for `serve` and `watch` alike."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError

from offbeat.alarms.feedback_windows import Window
from offbeat.data.writer import write_table
from offbeat.detectors.config import describe
from offbeat.durable.incidents.book import Book
from offbeat.durable.incidents.labels import verdict_ranges
from offbeat.durable.incidents.records import Feedback, Incident
from offbeat.errors import InputError
from offbeat.report.sentence import describe_incident, labels_text
from offbeat.serving import incident_schemas as schemas
from offbeat.serving.guard import read_body
from offbeat.serving.inbox_routes import inbox_routes
from offbeat.serving.openapi import body_of
from offbeat.streams.stores.base import LAST_KEY, UnavailableError

Item = TypeVar("Item")
Body = TypeVar("Body", bound=BaseModel)

MAX_FEEDBACK_BYTES = 2**17


def add_incidents(app: FastAPI, book: Book) -> None:
    """The incident and feedback routes, and the inbox."""
    for routes in (_incident_routes, _feedback_routes, inbox_routes):
        app.include_router(routes(book))


def _incident_routes(book: Book) -> APIRouter:
    router = APIRouter(tags=["incidents"])

    def catch_up() -> None:
        with suppress(UnavailableError):  # a full store can still be read
            book.settle()

    @router.get("/v1/incidents", response_model=schemas.IncidentList)
    def list_incidents(filters: Annotated[schemas.IncidentFilters, Query()]) -> Response:
        """The latest start first."""
        catch_up()
        found, words = book.latest(filters.ongoing, filters.after or LAST_KEY), filters.search.casefold().split()
        page, after = _page((pair for pair in found if _matches(pair[1], words)), filters.limit)
        return _json({"incidents": list(map(_with_summary, page)), "next": after})

    @router.get("/v1/incidents/{id}", response_model=schemas.WholeIncident)
    def inspect_incident(id: str, paging: Annotated[schemas.MemberPaging, Query()]) -> Response:
        """An incident with its members. The id of one that was merged gives the one that it became part of."""
        catch_up()
        incident, members = book.require(id), book.members(id)[paging.offset :][: paging.limit]
        return _json(_with_summary(incident) | {"members": members})

    return router


def _feedback_routes(book: Book) -> APIRouter:
    router = APIRouter(tags=["feedback"])

    @router.post("/v1/incidents/{id}/feedback", response_model=Feedback, openapi_extra=body_of(schemas.NewVerdict))
    async def give_verdict(id: str, request: Request) -> Response:
        """Mark an incident as expected or real. This replaces any earlier verdict on it."""
        given = await _read(request, schemas.NewVerdict)
        return _json(await run_in_threadpool(book.mark, id, given.verdict, given.note))

    @router.post("/v1/feedback/windows", response_model=Feedback, openapi_extra=body_of(schemas.NewWindow))
    async def add_window(request: Request) -> Response:
        """Declare a time, once or repeating, in which events do not page."""
        given = await _read(request, schemas.NewWindow)
        window = Window.parse(**given.model_dump(exclude={"note"}))
        return _json(await run_in_threadpool(book.add_window, window, given.note))

    @router.get("/v1/feedback", response_model=schemas.FeedbackList)
    def list_feedback(paging: Annotated[schemas.Paging, Query()]) -> Response:
        """Verdicts and windows, the latest given first."""
        page, after = _page(book.feedback(paging.after or LAST_KEY), paging.limit)
        return _json({"feedback": page, "next": after})

    @router.get("/v1/feedback/labels", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
    def export_labels() -> Response:
        """The verdicts as a CSV file of incident ranges, for `offbeat finetune --incidents`."""
        with TemporaryDirectory() as folder:
            write_table(verdict_ranges(book), file := Path(folder, "incidents.csv"))
            return Response(file.read_bytes(), media_type="text/csv")

    @router.delete("/v1/feedback/{id}", response_model=Feedback)
    def undo_feedback(id: str) -> Response:
        """Take back a verdict or a window."""
        return _json(book.undo(id))

    return router


async def _read(request: Request, kind: type[Body]) -> Body:
    try:
        return kind.model_validate_json(await read_body(request, MAX_FEEDBACK_BYTES))
    except ValidationError as error:
        raise InputError(f"Bad feedback: {describe(error).rstrip('.')}.") from None


def _page(found: Iterator[tuple[str, Item]], limit: int) -> tuple[list[Item], str | None]:
    page = list(islice(found, limit + 1))
    return [item for _, item in page[:limit]], page[limit - 1][0] if len(page) > limit else None


def _matches(incident: Incident, words: list[str]) -> bool:
    if not words:
        return True
    state = incident.id, incident.severity, incident.verdict or "", "muted" * incident.muted, "firing" * incident.firing
    members = (f"{one.stream} {one.event['kind']} {' '.join(one.event['channels'])}" for one in incident.leaders)
    text = " ".join([labels_text(incident.labels), *state, *members]).casefold()
    return all(word in text for word in words)


def _with_summary(incident: Incident) -> dict[str, Any]:
    return vars(incident) | {"summary": describe_incident(incident)}


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")
