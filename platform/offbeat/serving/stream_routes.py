"""`/v1/streams`: points in, causal scores out."""

from collections import deque
from collections.abc import Collection
from functools import cache
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool

from offbeat.data.options import TooLargeError
from offbeat.detectors.config import describe
from offbeat.durable.options import meaning
from offbeat.durable.points import Points, StreamId
from offbeat.durable.streams import Outcome, Streams
from offbeat.errors import InputError
from offbeat.serving import schemas
from offbeat.serving.errors import status_of
from offbeat.serving.guard import read_body
from offbeat.serving.json_limits import check_items, parse_json
from offbeat.serving.openapi import body_of, query_of
from offbeat.serving.schemas import StreamPoints, StreamQuery
from offbeat.serving.settings import MAX_BULK_STREAMS, MAX_STREAM_VALUES
from offbeat.streams.stores.base import Store

ModelT = TypeVar("ModelT", bound=BaseModel)
Id = Annotated[StreamId, Path()]

MOST_ITEMS = 4 * MAX_STREAM_VALUES + 16 * MAX_BULK_STREAMS
"""Each value may come with a timestamp, a channel's name and its kind, and each stream with all its fields."""


def stream_routes(streams: Streams, store: Store) -> APIRouter:
    router = APIRouter(tags=["streams"])

    def append_one(stream: str, body: bytes, query: dict[str, Any]) -> Response:
        with_bands = query.pop("expected", False)
        points = _points(Points, _parse(body), query)
        for name, value in (query | {"id": stream}).items():
            if (own := getattr(points, name)) is not None and meaning(name, own) != meaning(name, value):
                raise InputError(f"The body and the URL give different values for {name}. Give it once.")
        _check_size([points])
        if isinstance(outcome := streams.append({stream: points}, with_bands)[stream], Exception):
            raise outcome
        return _json(outcome)

    def append_many(body: bytes, query: dict[str, Any]) -> Response:
        with_bands = query.pop("expected", False)
        items = _bulk_items(_parse(body))
        names = list(map(_name_of, items))
        requests: dict[str, Points] = {}
        refused: dict[int, Outcome] = {}
        while items:  # each is freed once it is validated
            index, item = len(names) - len(items), items.popleft()
            try:
                points = _points(StreamPoints, item, query)
                if requests.setdefault(points.id, points) is not points:
                    raise InputError("The stream is in this request twice. Send its points together.")
            except InputError as error:
                refused[index] = type(error)(*error.args)  # without the frames and causes, which hold the item
        _check_size(requests.values())
        outcomes = streams.append(requests, with_bands)
        return _json(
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
        streams.rewind(stream, _validate(schemas.Rewind, _parse(body), "request").rewind_to)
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
    return _validate(StreamQuery, fields, "options").model_dump(exclude_none=True)


def _parse(body: bytes) -> Any:
    check_items(body, MOST_ITEMS, f"{MAX_STREAM_VALUES:,} values")
    return parse_json(body)


def _bulk_items(document: Any) -> deque[Any]:
    if not isinstance(document, dict) or not isinstance(items := document.pop("streams", None), list):
        raise InputError('Send {"streams": [{"id": ..., "values": [...], "timestamps": [...]}, ...]}.')
    if document:
        raise InputError(f"There is no field {min(document)[:64]!r} here. Put options in each stream, or in the query.")
    if len(items) > MAX_BULK_STREAMS:
        raise TooLargeError(f"The request has {len(items):,} streams, and the limit is {MAX_BULK_STREAMS:,}. Split it.")
    return deque(items)


def _points(kind: type[ModelT], fields: Any, query: dict[str, Any]) -> ModelT:
    if isinstance(fields, dict):
        for name in ("values", "timestamps"):
            if isinstance(rows := fields.get(name), list) and len(rows) > MAX_STREAM_VALUES:
                raise _too_many(len(rows))
        for name, value in query.items():
            if fields.get(name) is None:
                fields[name] = value
    return _validate(kind, fields, "points")


def _validate(kind: type[ModelT], fields: Any, what: str) -> ModelT:
    known = _field_names(kind)
    if isinstance(fields, dict) and not fields.keys() <= known:  # pydantic would make an error for each
        unknown = next(name for name in fields if name not in known)
        raise InputError(f"There is no field {unknown[:64]!r}. Choose from {', '.join(sorted(known))}.")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"Bad {what}: {describe(error).rstrip('.')}.") from None


@cache
def _field_names(kind: type[BaseModel]) -> frozenset[str]:
    return frozenset(kind.model_fields)


def _check_size(requests: Collection[Points]) -> None:
    if (count := sum(len(points.values) * points.width for points in requests)) > MAX_STREAM_VALUES:
        raise _too_many(count)


def _too_many(count: int) -> TooLargeError:
    return TooLargeError(f"The request has {count:,} values, and the limit is {MAX_STREAM_VALUES:,}. Split it.")


def _name_of(item: Any) -> str | None:
    return item["id"] if isinstance(item, dict) and isinstance(item.get("id"), str) else None


def _result(name: str | None, outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Exception):
        return {"id": name, "error": status_of(outcome), "detail": str(outcome)}
    return {"id": name} | outcome


def _json(content: Any) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
