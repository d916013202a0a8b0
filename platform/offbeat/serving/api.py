"""The HTTP application that each replica runs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from offbeat.alarms.grouping import group_labels
from offbeat.durable.incidents.book import Book
from offbeat.durable.models import Models
from offbeat.durable.streams import Streams
from offbeat.serving.base_app import base_app
from offbeat.serving.batch_routes import batch_routes
from offbeat.serving.event_routes import event_routes
from offbeat.serving.incident_routes import add_incidents
from offbeat.serving.metrics import Metrics
from offbeat.serving.openapi import declare_key
from offbeat.serving.settings import Settings
from offbeat.serving.stream_routes import stream_routes
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import Store, UnavailableError

HOUSEKEEPING_SECONDS = 1
MIGRATION_SECONDS = 0.2


def create_app(
    settings: Settings, packed: Mapping[str, bytes], batch_is_up: Callable[[], bool], store: Store | None = None
) -> FastAPI:
    store = store or open_store(settings.state)
    models, metrics = Models(packed, store), Metrics(store)
    streams = Streams(store, models, settings, metrics)
    book = Book(store, lambda stream, labels: group_labels(labels, settings.group_by), streams.recent)
    for model_version in models.versions.values():
        models.detector(model_version)

    async def housekeeping() -> None:
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            with suppress(UnavailableError):  # requests and /healthz report it
                await asyncio.to_thread(streams.tidy)
                await asyncio.to_thread(book.settle)
                await asyncio.to_thread(metrics.publish)
                await asyncio.to_thread(streams.migration.advance, MIGRATION_SECONDS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(housekeeping())
        yield
        task.cancel()

    app = base_app(settings.api_key, metrics, lifespan)
    app.include_router(batch_routes(models, metrics))
    app.include_router(stream_routes(streams, store))
    app.include_router(event_routes(store, streams.migration))
    add_incidents(app, book)

    @app.get("/v1/models", tags=["server"])
    async def list_models() -> dict[str, str]:
        """Each model's version by name. The first is the default."""
        return models.versions

    @app.get("/healthz", tags=["server"])
    def ready() -> dict[str, str]:
        """200 once both the batch and the stream routes can score, and the store takes writes."""
        streams.health.check()
        if not batch_is_up():
            raise UnavailableError("Batch scoring is not up.")
        return {"status": "ready"}

    @app.get("/metrics", tags=["server"], response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    declare_key(app)
    return app
