"""`/v1/streams`: points in, causal scores out."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from offbeat.durable.options import meaning
from offbeat.durable.points import Points, StreamId
from offbeat.durable.streams import Outcome, Streams
from offbeat.errors import InputError
from offbeat.serving import schemas
from offbeat.serving.errors import status_of
from offbeat.serving.guard import read_body
from offbeat.serving.openapi import body_of, query_of
from offbeat.serving.replies import json_reply
from offbeat.serving.schemas import StreamQuery
from offbeat.serving.stream_bodies import check_size, parse, read_bulk, read_points, validate
from offbeat.streams.stores.base import Store

Id = Annotated[StreamId, Path()]


def stream_routes(streams: Streams, store: Store) -> APIRouter:
    router = APIRouter(tags=["streams"])

    def append_one(stream: str, body: bytes, query: dict[str, Any]) -> Response:
        with_bands = query.pop("expected", False)
        points = read_points(Points, parse(body), query)
        for name, value in (query | {"id": stream}).items():
            if (own := getattr(points, name)) is not None and meaning(name, own) != meaning(name, value):
                raise InputError(f"The body and the URL give different values for {name}. Give it once.")
        check_size([points])
        if isinstance(outcome := streams.append({stream: points}, with_bands)[stream], Exception):
            raise outcome
        return json_reply(outcome)

    def append_many(body: bytes, query: dict[str, Any]) -> Response:
        with_bands = query.pop("expected", False)
        names, requests, refused = read_bulk(body, query)
        check_size(requests.values())
        outcomes = streams.append(requests, with_bands)
        return json_reply(
            {"streams": [_result(name, refused.get(at) or outcomes[name or ""]) for at, name in enumerate(names)]}
        )

    choices = query_of(StreamQuery)

    @router.post("/v1/streams", response_model=schemas.BulkScores, openapi_extra=body_of(schemas.Bulk) | choices)
    async def append_to_many(request: Request) -> Response:
        """Score points of many streams. Each succeeds or fails alone. Its own fields come before the query's."""
        return await run_in_threadpool(append_many, await read_body(request), _choices(request))

    @router.post("/v1/streams/{id:path}", response_model=schemas.StreamScores, openapi_extra=body_of(Points) | choices)
    async def append(id: Id, request: Request) -> Response:
        """Store and score points, creating the stream if it is new. Sending the same points again is safe."""
        return await run_in_threadpool(append_one, id, await read_body(request), _choices(request))

    def rewind_one(stream: str, body: bytes) -> schemas.StreamInfo:
        streams.rewind(stream, validate(schemas.Rewind, parse(body), "request").rewind_to)
        return inspect(stream)

    @router.patch("/v1/streams/{id:path}", openapi_extra=body_of(schemas.Rewind))
    async def rewind(id: Id, request: Request) -> schemas.StreamInfo:
        """Remove the points after a time. The stream keeps what it learned before them."""
        return await run_in_threadpool(rewind_one, id, await read_body(request))

    @router.get("/v1/streams")
    def list_streams(after: str = "", limit: Annotated[int, Query(ge=1, le=10_000)] = 1000) -> schemas.StreamList:
        names = store.names(after, limit)
        return schemas.StreamList(streams=names, next=names[-1] if len(names) == limit else None, total=store.count())

    @router.get("/v1/streams/{id:path}")
    def inspect(id: Id) -> schemas.StreamInfo:
        return schemas.StreamInfo.model_validate(streams.describe(id))

    @router.delete("/v1/streams/{id:path}", status_code=204)
    def delete(id: Id) -> None:
        streams.delete(id)

    return router


def _choices(request: Request) -> dict[str, Any]:
    """The query's options. Most requests have none, and FastAPI would spend time on each that is absent."""
    if not request.scope["query_string"]:
        return {}
    query = request.query_params
    fields = {name: query.getlist(name) if name in ("counters", "gauges") else query[name] for name in query}
    return validate(StreamQuery, fields, "options").model_dump(exclude_none=True)


def _result(name: str | None, outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Exception):
        return {"id": name, "error": status_of(outcome), "detail": str(outcome)}
    return {"id": name} | outcome
