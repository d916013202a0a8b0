"""`/v1/detect`: a whole series in, scores and events out."""

from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from offbeat.detectors.fleet import FleetModel, Model
from offbeat.durable.models import Models
from offbeat.errors import InputError
from offbeat.pipeline.detect import detect
from offbeat.pipeline.result import BAND, Result
from offbeat.serving.guard import read_body
from offbeat.serving.metrics import Metrics
from offbeat.serving.openapi import body_of
from offbeat.serving.replies import json_reply
from offbeat.serving.schemas import Rows, Scores
from offbeat.serving.settings import MAX_EXPECTED_CELLS, MAX_UNPACKED_BYTES
from offbeat.serving.uploads import admit


class Options(BaseModel, extra="forbid"):
    """As those of `offbeat detect`."""

    model: str | None = None
    baseline: str | None = Field(None, description="The series of a fleet model that all the rows belong to.")
    adopt_after: str | None = None
    budget: str | None = None
    direction: Literal["up", "down", "both"] = "both"
    min_deviation: float = 0
    min_duration: str = "0"
    time: str | None = None
    series: list[str] | None = None
    channels: list[str] | None = None
    counters: list[str] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    timezone: str | None = None
    gauges: list[str] | None = None
    expected: bool = Field(False, description="Whether the reply also has `expected`, `lower` and `upper`.")


def batch_routes(models: Models, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["batch"])

    def score(body: bytes, options: Options) -> Response:
        model = _chosen(models.whole(models.resolve(options.model)), options.baseline)
        source, most_cells = admit(body)
        if options.expected:
            most_cells = min(most_cells, MAX_EXPECTED_CELLS)
        limits: dict[str, Any] = {"max_bytes": MAX_UNPACKED_BYTES, "max_values": most_cells}
        choices = options.model_dump(exclude={"model", "baseline", "expected"})
        result = detect(source, model, **choices | limits)  # never a path
        scores = result.scores.score.to_numpy().copy()
        metrics.count_scores("detect", len(scores), int((scores > 1).sum()))
        bands = _bands(result) if options.expected else {}
        return json_reply({"scores": scores} | result.summary() | bands)

    def score_or_refuse(body: bytes, options: Options) -> Response:
        try:
            return score(body, options)
        except InputError as error:
            # Its frames hold the whole table, and would last until the next collection of garbage.
            refusal = type(error)(*error.args)
        pa.default_memory_pool().release_unused()
        raise refusal

    @router.post("/v1/detect", response_model=Scores, openapi_extra=body_of(Rows, or_file=True))
    async def detect_incidents(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Score JSON, or a file's bytes in any form that `offbeat detect` reads."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise InputError("Send the file itself as the body, as with `curl --data-binary @FILE`.")
        return await run_in_threadpool(score_or_refuse, await read_body(request), options)

    return router


def _chosen(model: Model, baseline: str | None) -> Model:
    """A series that the fleet does not have is left to it, so that the result notes how it was scored."""
    if baseline is None:
        return model
    if not isinstance(model, FleetModel):
        raise InputError("`baseline` needs a fleet model, which `offbeat fit --series` makes. Leave it out.")
    return model.detector_for(baseline) if baseline in model else model


def _bands(result: Result) -> dict[str, Any]:
    return {
        name: {str(channel): np.ascontiguousarray(column) for channel, column in result.expected[name].items()}
        for name in BAND
    }
