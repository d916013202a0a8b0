"""A watcher's HTTP routes: its metrics, and the same incidents, feedback and inbox as `serve` has."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import SecretStr

from offbeat.durable.health import Health
from offbeat.monitor.exposition import Exposition
from offbeat.monitor.watcher import Watcher
from offbeat.serving.base_app import base_app
from offbeat.serving.incident_routes import add_incidents
from offbeat.serving.openapi import declare_key
from offbeat.streams.stores.base import UnavailableError

STOP_SECONDS = 5


def watcher_app(watcher: Watcher, key: SecretStr | None) -> FastAPI:
    store, exposition = watcher.services.store, Exposition(watcher)
    app = base_app(key)
    add_incidents(app, watcher.services.book)

    @app.get("/healthz", tags=["server"])
    def ready() -> dict[str, str]:
        """200 while the store takes writes and every rule's last tick succeeded. It needs no key, so it names none."""
        Health(store).check()
        if failures := watcher.health.failures:
            raise UnavailableError(f"{len(failures)} of {len(watcher.rules)} rules are failing. See the log.")
        return {"status": "ready" if all(watch.is_live for watch in watcher.rules) else "backfilling"}

    @app.get("/metrics", tags=["server"], response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        return Response(exposition.text(time.time()), media_type=CONTENT_TYPE_LATEST)

    declare_key(app)
    return app


@contextmanager
def serving_watcher(watcher: Watcher, listener: socket.socket, key: SecretStr | None) -> Iterator[None]:
    config = uvicorn.Config(watcher_app(watcher, key), log_level="error", timeout_graceful_shutdown=STOP_SECONDS)
    server = uvicorn.Server(config)
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
