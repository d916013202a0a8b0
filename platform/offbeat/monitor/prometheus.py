"""Range queries of any length, against Prometheus or a server that has its API."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import httpx
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offbeat.data.options import TooLargeError
from offbeat.errors import InputError
from offbeat.monitor.endpoint import Connection, Endpoint, UnreachableError
from offbeat.monitor.labels import Labels
from offbeat.monitor.matrix import Matrix

DEFAULT_STEP = 300
DEFAULT_MAX_SERIES = 25_000
MOST_STEPS = 11_000
"""Prometheus refuses a query for more points in one series."""
PAGE_POINTS, MOST_PAGE_POINTS = 2**21, 2**23
"""Pages are sized for the first. One that turns out to pass the second is halved."""
SHORT_STEPS = 32
"""A range of up to this many steps is asked for without first counting its series, and is not halved for time."""
BYTES_PER_SERIES, BYTES_PER_POINT = 4096, 64
"""Generous allowances, past which a reply is not read further."""
LONGEST_GET = 2000
TIMEOUT_SECONDS = 130
"""A little over Prometheus's own limit, so that its explanation arrives."""
RETRY_SECONDS = (0.25, 1.0, 3.0)
LONGEST_WAIT, LONGEST_RETRY_AFTER = 10, 600
"""A longer `Retry-After` than the first fails the query, and holds back the next ones for at most the second."""
TOO_SLOW = "The query takes too long over this many steps."
WHOLE_FRESH_REPLIES = {"partial_response": "false", "deny_partial_response": "1", "nocache": "1"}
"""For Thanos and VictoriaMetrics. Prometheus ignores parameters that it does not know."""


class QueryError(InputError):
    """The server refused the query, and would do so again for the same steps."""


class _TemporaryError(UnreachableError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _Series(msgspec.Struct, gc=False):
    metric: Labels
    values: msgspec.Raw = msgspec.Raw(b"[]")
    histograms: msgspec.Raw = msgspec.Raw()


class _Data(msgspec.Struct):
    result: list[_Series] | None = None


class _Reply(msgspec.Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error_type: str = ""
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


@dataclass(frozen=True)
class Query:
    text: str
    max_series: int = DEFAULT_MAX_SERIES


class Source(Protocol):
    def pages(self, query: Query, steps: range) -> Iterator[Matrix]: ...


class Prometheus:
    """Raises `UnreachableError` if the server is at fault, and `InputError` if the query is."""

    def __init__(self, endpoint: Endpoint, stopping: threading.Event | None = None) -> None:
        self._connection = Connection("Prometheus", endpoint, TIMEOUT_SECONDS)
        self._stopping = stopping or threading.Event()
        self._not_before = 0.0

    def pages(self, query: Query, steps: range) -> Iterator[Matrix]:
        """Consecutive pages that cover `steps`. One that the server refuses is halved.

        A query can fail at some past steps only, as when a join met a duplicate. If it works at the last step, those
        come as empty pages with a warning, or they would hold up the rule for ever.
        """
        count_newest = cache(lambda: len(self._retrying(query, steps[-1:]).labels))
        series = count_newest() if len(steps) > SHORT_STEPS else 0
        left, size, ceiling, skip = steps, MOST_STEPS, MOST_STEPS, 1
        while left:
            asked = left[: min(size, max(PAGE_POINTS // max(series, 1), 1))]
            try:
                page = self._retrying(query, asked)
                series, size, skip = max(series, len(page.labels)), min(2 * size, ceiling), 1
            except InputError as error:
                if len(left) == 1:
                    raise
                count_newest()
                if len(asked) > 1:
                    size = ceiling = len(asked) // 2
                    continue
                page = Matrix.empty(left[: min(skip, len(left) - 1)], [], (f"Some steps are left out. {error}",))
                ceiling, skip = MOST_STEPS, 2 * skip
            yield page
            left = left[len(page.steps) :]

    def _retrying(self, query: Query, steps: range) -> Matrix:
        if time.monotonic() < self._not_before:
            raise UnreachableError(f"{self._connection.name} has asked for a pause (Retry-After).")
        for pause in RETRY_SECONDS:
            try:
                return self._ask(query, steps)
            except _TemporaryError as error:
                if error.retry_after > LONGEST_WAIT:
                    self._not_before = time.monotonic() + min(error.retry_after, LONGEST_RETRY_AFTER)
                    raise
                if self._stopping.wait(max(pause, error.retry_after)):
                    raise
        return self._ask(query, steps)

    def _ask(self, query: Query, steps: range) -> Matrix:
        response, body = self._download(query, steps)
        name, status = self._connection.name, response.status_code
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except (msgspec.DecodeError, UnicodeDecodeError):
            reply = _Reply("unreadable")  # its text is not quoted: a proxy's page may show the request
        said = f": {self._connection.quote(reply.error)}".rstrip(": .")
        if (reply.error_type == "timeout" or status == 504) and len(steps) > SHORT_STEPS:
            raise QueryError(TOO_SLOW)
        if status == 429 or status >= 500:
            retry_after = response.headers.get("retry-after", "")
            seconds = int(retry_after) if retry_after.isdecimal() else 0
            raise _TemporaryError(f"{name} answers with HTTP {status}{said}.", seconds)
        if status in (401, 403):
            raise UnreachableError(f"{name} answers with HTTP {status}. Check the credentials.")
        if status in (413, 422) or (reply.status == "error" and status != 404):
            raise QueryError(f"{name} refuses the query (HTTP {status}{said}).")
        if status != 200 or reply.data is None:
            error = _TemporaryError if status == 200 else UnreachableError
            raise error(f"{name} does not answer as Prometheus would (HTTP {status}). Check the URL.")
        if reply.is_partial:  # a sum over some of the data would look like an outage
            raise _TemporaryError(f"{name} has only a part of the data.")
        series = reply.data.result or []
        if len(series) > query.max_series or len(series) * (len(steps) - 1) > MOST_PAGE_POINTS:
            raise _too_many(query)
        warnings = tuple(map(self._connection.quote, reply.warnings or ()))
        try:
            return _to_matrix(series, steps, warnings)
        except InputError:
            raise
        except ValueError:
            raise UnreachableError(f"{name} answers with samples that are not those asked for.") from None

    def _download(self, query: Query, steps: range) -> tuple[httpx.Response, bytearray]:
        asked = {"query": query.text, "start": steps[0], "end": steps[-1], "step": steps.step}
        asked |= {"limit": query.max_series + 1, **WHOLE_FRESH_REPLIES}
        method, sent = ("GET", {"query": asked}) if len(query.text) <= LONGEST_GET else ("POST", {"data": asked})
        points = min(query.max_series * len(steps), max(MOST_PAGE_POINTS, query.max_series))
        most_bytes, body = 2**20 + BYTES_PER_SERIES * query.max_series + BYTES_PER_POINT * points, bytearray()
        try:
            with self._connection.request(method, "/api/v1/query_range", **sent) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > most_bytes:
                        raise _too_many(query)
        except UnreachableError as error:
            if not isinstance(error.__cause__, httpx.ReadTimeout):
                raise _TemporaryError(str(error)) from None
            # Waiting as long again for the same would only delay the news.
            raise QueryError(TOO_SLOW) if len(steps) > SHORT_STEPS else error from None
        return response, body


def graph_url(endpoint: Endpoint, query: str) -> str:
    """The query in Prometheus's own pages, without credentials. A URL from a file may have some in its path."""
    url = endpoint.address().copy_with(path="/") if endpoint.url_file else endpoint.address()
    url = url.copy_with(userinfo=b"", path=f"{url.path.rstrip('/')}/graph")
    return str(url.copy_with(params={"g0.expr": query, "g0.tab": "0"}))


def _too_many(query: Query) -> TooLargeError:
    return TooLargeError(
        f"The query returns more than {query.max_series:,} series. Aggregate it, as with `sum by (service)`, "
        "or raise the rule's `max_series`."
    )


def _to_matrix(series: list[_Series], steps: range, warnings: tuple[str, ...]) -> Matrix:
    """All samples are parsed in one call: a Python object for each would take several times as long."""
    if any(len(one.histograms) > len(b"null") for one in series):
        raise QueryError("The query returns native histograms. Use histogram_quantile, histogram_count or the like.")
    texts = [bytes(one.values).translate(None, b'[]" \t\r\n') for one in series]
    sampled = [(one.metric, text) for one, text in zip(series, texts, strict=True) if text not in (b"", b"null")]
    matrix = Matrix.empty(steps, [labels for labels, _ in sampled], warnings)
    if sampled:
        numbers = pc.split_pattern(pa.array([text for _, text in sampled], pa.large_string()), ",")
        times, values = numbers.values.cast(pa.float64()).to_numpy().reshape(-1, 2).T
        rows = pc.list_parent_indices(numbers).to_numpy()[::2]
        columns = np.rint((times - steps.start) / steps.step).astype(np.int64)
        asked = (columns >= 0) & (columns < len(steps))  # a caching proxy may round the range outward
        cells = (rows * len(steps) + columns)[asked]
        matrix.present.ravel()[cells] = True
        matrix.values.ravel()[cells] = np.where(np.isfinite(values), values, np.nan)[asked]
    return matrix
