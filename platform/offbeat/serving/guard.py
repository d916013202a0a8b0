"""What every request passes first: who may ask, and how much they may send."""

import ipaddress
import secrets
import socket
import time
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes, urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offbeat.data.options import TooLargeError
from offbeat.errors import InputError
from offbeat.serving.metrics import Metrics
from offbeat.serving.settings import MAX_BODY_BYTES

INBOX, INBOX_PLOTLY = "/inbox", "/inbox/plotly.js"
OPEN_PATHS = ("/healthz", "/livez", "/docs", "/openapi.json", INBOX, INBOX_PLOTLY)
"""They hold no data. The inbox asks its reader for the key."""
DOCS_ASSETS = "/docs/assets"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def listen(host: str, port: int, key: SecretStr | None) -> socket.socket:
    if not is_loopback(host) and not key:
        raise InputError(f"Listening on {host} needs an API key. Set OFFBEAT_API_KEY, or keep to 127.0.0.1.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    too_large = TooLargeError(f"The body is over the limit of {limit:,} bytes. Split it.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


@dataclass
class Guard:
    app: ASGIApp
    key: SecretStr | None
    metrics: Metrics | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        # Both Serve applications run the same routes, each under its whole path.
        scope["root_path"], started = "", time.perf_counter()

        async def send_and_count(message: Message) -> None:
            if self.metrics and message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self.metrics.requests.labels(route, message["status"]).inc()
                self.metrics.latency.labels(route).observe(time.perf_counter() - started)
            await send(message)

        is_open = scope["path"] in OPEN_PATHS or scope["path"].startswith(f"{DOCS_ASSETS}/")
        refusal = None if is_open else self._refusal(scope["method"], Headers(scope=scope))
        await (refusal or _bad_url(scope) or self.app)(scope, receive, send_and_count)

    def _refusal(self, method: str, headers: Headers) -> JSONResponse | None:
        if self.key:
            given = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
            if secrets.compare_digest(given.encode("latin-1"), self.key.get_secret_value().encode()):
                return None
            return JSONResponse(
                {"detail": "Send the API key as `Authorization: Bearer KEY`."}, 401, {"WWW-Authenticate": "Bearer"}
            )
        # A page in the user's browser can reach loopback too, but it cannot hide where it came from.
        addresses = [f"//{headers.get('host', 'localhost')}", headers.get("origin", "//localhost")]
        if not all(map(_names_loopback, addresses)):
            return JSONResponse({"detail": "Without an API key, the server answers only at localhost."}, 403)
        if method not in ("GET", "HEAD") and _is_from_another_site(headers):
            return JSONResponse({"detail": "Without an API key, only the server's own pages may change things."}, 403)
        return None


def _is_from_another_site(headers: Headers) -> bool:
    """Such as a page on another port of localhost. Programs other than browsers send neither header."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")


def _bad_url(scope: Scope) -> JSONResponse | None:
    """Decoding replaces every bad byte with one character, and routing drops a last newline: two ids would be one."""
    try:
        unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode()
    except UnicodeDecodeError:
        return JSONResponse({"detail": "The URL is not valid UTF-8. Percent-encode ids and options as UTF-8."}, 422)
    if "\n" in scope["path"]:
        return JSONResponse({"detail": "The URL's path holds a line break. Remove it."}, 422)
    if scope["path"] == "/openapi.json" and scope["query_string"]:  # the one route that runs no dependencies
        return JSONResponse({"detail": "This route takes no options."}, 422)
    return None


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname)
    except ValueError:
        return False
