"""The HTTP application that each replica runs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST

import offbeat
from offbeat.durable.models import Models
from offbeat.durable.streams import Streams
from offbeat.errors import InputError
from offbeat.serving.batch_routes import batch_routes
from offbeat.serving.errors import STATUSES, status_of
from offbeat.serving.event_routes import event_routes
from offbeat.serving.guard import DOCS_ASSETS, Guard
from offbeat.serving.metrics import Metrics
from offbeat.serving.openapi import declare_key
from offbeat.serving.query import refuse_unread
from offbeat.serving.schemas import Refusal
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
    for model_version in models.versions.values():
        models.detector(model_version)

    async def keep_house() -> None:
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            with suppress(UnavailableError):  # requests and /healthz report it
                await asyncio.to_thread(streams.tidy)
                await asyncio.to_thread(metrics.publish)
                await asyncio.to_thread(streams.migration.advance, MIGRATION_SECONDS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(keep_house())
        yield
        task.cancel()

    app = FastAPIOffline(
        title="Offbeat",
        version=offbeat.__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        dependencies=[Depends(refuse_unread)],
        redirect_slashes=False,
        responses={status: {"model": Refusal} for status in (401, 403, 422, *STATUSES.values())},
    )
    app.add_middleware(Guard, key=settings.api_key, metrics=metrics)
    app.include_router(batch_routes(models, metrics))
    app.include_router(stream_routes(streams, store))
    app.include_router(event_routes(store, streams.migration))

    @app.exception_handler(InputError)
    @app.exception_handler(UnavailableError)
    async def refuse(request: Request, error: Exception) -> Response:
        status = status_of(error)
        return JSONResponse({"detail": str(error)}, status, {"Retry-After": "1"} if status == 503 else None)

    @app.get("/v1/models", tags=["server"])
    async def list_models() -> dict[str, str]:
        """Each model's version by name. The first is the default."""
        return models.versions

    @app.get("/livez", tags=["server"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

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
