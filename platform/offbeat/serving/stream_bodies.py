"""Read and check the bodies of requests to streams."""

from collections import deque
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

import msgspec
from pydantic import BaseModel, ValidationError

from offbeat.data.options import TooLargeError
from offbeat.detectors.config import describe
from offbeat.durable.points import AnyPoints, PlainPoints
from offbeat.durable.streams import Outcome
from offbeat.errors import InputError
from offbeat.serving.json_limits import check_items, parse_json
from offbeat.serving.schemas import StreamPoints
from offbeat.serving.settings import MAX_BULK_STREAMS, MAX_STREAM_VALUES

ModelT = TypeVar("ModelT", bound=BaseModel)

MOST_ITEMS = 4 * MAX_STREAM_VALUES + 16 * MAX_BULK_STREAMS
"""Each value may come with a timestamp, a channel's name and its kind, and each stream with all its fields."""
LIMIT = f"{MAX_STREAM_VALUES:,} values"

BulkRequest: TypeAlias = tuple[Sequence[str | None], dict[str, AnyPoints], dict[int, Outcome]]
"""The streams' names in order, the points of those that could be read, and why the others could not, by position."""


class PlainBulk(msgspec.Struct, forbid_unknown_fields=True):
    streams: list[PlainPoints]


_PLAIN_BULK = msgspec.json.Decoder(PlainBulk)


def parse(body: bytes) -> Any:
    check_items(body, MOST_ITEMS, LIMIT)
    return parse_json(body)


def read_bulk(body: bytes, query: dict[str, Any]) -> BulkRequest:
    return (None if query else _read_plain(body)) or _read_any(body, query)


def _read_plain(body: bytes) -> BulkRequest | None:
    """None for all but the commonest form, and for anything wrong, which `_read_any` explains."""
    check_items(body, MOST_ITEMS, LIMIT)
    try:
        streams = _PLAIN_BULK.decode(body).streams
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    requests: dict[str, AnyPoints] = {points.id: points for points in streams}
    return (list(requests), requests, {}) if len(requests) == len(streams) <= MAX_BULK_STREAMS else None


def _read_any(body: bytes, query: dict[str, Any]) -> BulkRequest:
    items = _bulk_items(parse(body))
    names = list(map(_name_of, items))
    requests: dict[str, AnyPoints] = {}
    refused: dict[int, Outcome] = {}
    while items:  # each is freed once it is validated
        index, item = len(names) - len(items), items.popleft()
        try:
            points = read_points(StreamPoints, item, query)
            if requests.setdefault(points.id, points) is not points:
                raise InputError("The stream is in this request twice. Send its points together.")
        except InputError as error:
            refused[index] = type(error)(*error.args)  # without the frames and causes, which hold the item
    return names, requests, refused


def _bulk_items(document: Any) -> deque[Any]:
    if not isinstance(document, dict) or not isinstance(items := document.pop("streams", None), list):
        raise InputError('Send {"streams": [{"id": ..., "values": [...], "timestamps": [...]}, ...]}.')
    if document:
        raise InputError(f"There is no field {min(document)[:64]!r} here. Put options in each stream, or in the query.")
    if len(items) > MAX_BULK_STREAMS:
        raise TooLargeError(f"The request has {len(items):,} streams, and the limit is {MAX_BULK_STREAMS:,}. Split it.")
    return deque(items)


def read_points(kind: type[ModelT], fields: Any, query: dict[str, Any]) -> ModelT:
    if isinstance(fields, dict):
        for name in ("values", "timestamps"):
            if isinstance(rows := fields.get(name), list) and len(rows) > MAX_STREAM_VALUES:
                raise _too_many(len(rows))
        for name, value in query.items():
            if fields.get(name) is None:
                fields[name] = value
    return validate(kind, fields, "points")


def validate(kind: type[ModelT], fields: Any, what: str) -> ModelT:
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


def check_size(requests: Collection[AnyPoints]) -> None:
    if (count := sum(len(points.timestamps) * points.width for points in requests)) > MAX_STREAM_VALUES:
        raise _too_many(count)


def _too_many(count: int) -> TooLargeError:
    return TooLargeError(f"The request has {count:,} values, and the limit is {MAX_STREAM_VALUES:,}. Split it.")


def _name_of(item: Any) -> str | None:
    return item["id"] if isinstance(item, dict) and isinstance(item.get("id"), str) else None
