"""What the applications of `serve` and `watch` share: the guard, refusals, and the page that describes the routes."""

from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from pydantic import SecretStr

from offbeat.errors import InputError
from offbeat.serving.errors import STATUSES, status_of
from offbeat.serving.guard import DOCS_ASSETS, Guard
from offbeat.serving.metrics import Metrics
from offbeat.serving.query import refuse_unread
from offbeat.serving.schemas import Refusal
from offbeat.streams.stores.base import UnavailableError
from offbeat.version import __version__


def base_app(key: SecretStr | None, metrics: Metrics | None = None, lifespan: Any = None) -> FastAPI:
    """Add the routes, and then call `openapi.declare_key`."""
    app = FastAPIOffline(
        title="Offbeat",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        dependencies=[Depends(refuse_unread)],
        redirect_slashes=False,
        responses={status: {"model": Refusal} for status in (401, 403, 422, *STATUSES.values())},
    )
    app.add_middleware(Guard, key=key, metrics=metrics)

    @app.exception_handler(InputError)
    @app.exception_handler(UnavailableError)
    async def refuse(request: Request, error: Exception) -> Response:
        status = status_of(error)
        return JSONResponse({"detail": str(error)}, status, {"Retry-After": "1"} if status == 503 else None)

    @app.get("/livez", tags=["server"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    return app
