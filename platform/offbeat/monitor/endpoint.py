"""A server that the watcher talks to: its address and credentials, which no message may show."""

import base64
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

import httpx
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from offbeat.errors import InputError, ServiceError
from offbeat.monitor.durations import parse_duration

CONNECT_SECONDS = 5
QUOTED_CHARACTERS = 300
SHORTEST_SECRET = 4
"""Hiding a shorter text, such as the tenant `1`, would garble messages and protect nothing."""


class UnreachableError(ServiceError):
    """A server gave no usable answer."""


class Section(BaseModel):
    """A part of the config."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


def _expand(text: Any) -> Any:
    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"The environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, str(text)) if type(text) in (str, int) else text


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser()).absolute()


Duration = Annotated[int, BeforeValidator(parse_duration)]
Secret = Annotated[SecretStr, BeforeValidator(_expand)]
File = Annotated[Path, BeforeValidator(_expand), AfterValidator(_beside_config)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class BasicAuth(Section):
    username: Secret
    password: Secret | None = None
    password_file: File | None = None


class Endpoint(Section):
    """Files are read for each request, so that credentials can be rotated."""

    url: Secret | None = None
    url_file: File | None = None
    bearer_token: Secret | None = None
    bearer_token_file: File | None = None
    basic_auth: BasicAuth | None = None
    headers: dict[HeaderName, Secret] = {}
    header_files: dict[HeaderName, File] = {}
    ca_file: File | None = None
    proxy_url: Secret | None = None
    timeout: Annotated[Duration, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.address()
        self.request_headers()
        self.tls()
        if self.proxy_url:
            _parse_url(self.proxy_url.get_secret_value(), "proxy_url")
        return self

    def address(self) -> httpx.URL:
        return _parse_url(_either("url", self.url, self.url_file) or "", "url")

    def request_headers(self) -> dict[str, str]:
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        headers |= {name: _read(path) for name, path in self.header_files.items()}
        schemes = []
        if token := _either("bearer_token", self.bearer_token, self.bearer_token_file):
            schemes.append(f"Bearer {token}")
        schemes += [f"Basic {base64.b64encode(':'.join(login).encode()).decode()}" for login in self._logins()]
        if len(schemes) > 1:
            raise InputError("Give one of a bearer token, basic_auth, and a user in the URL.")
        if schemes:
            headers["Authorization"] = schemes[0]
        for name, value in headers.items():
            if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
                raise InputError(f"The value for the header {name} must be one line of ASCII text.")
        return headers

    def tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"Cannot read certificates from {self.ca_file} ({error.strerror}).") from None

    def secrets(self) -> set[str]:
        values = {*self.request_headers().values(), *(password for _, password in self._logins())}
        values |= {value.rpartition(" ")[2] for value in values} | set(self.address().params.values())
        return {value for value in values if len(value) >= SHORTEST_SECRET}

    def _logins(self) -> list[tuple[str, str]]:
        logins = [(url.username, url.password)] if (url := self.address()).userinfo else []
        if auth := self.basic_auth:
            password = _either("password", auth.password, auth.password_file)
            logins.append((auth.username.get_secret_value(), password or ""))
        return logins


class Connection:
    """Redirects are not followed, since they would take credentials to another server."""

    def __init__(self, kind: str, endpoint: Endpoint, default_timeout: float) -> None:
        self.endpoint = endpoint
        self.name = f"{kind} at {endpoint.address().netloc.decode()}"
        self._client = httpx.Client(
            verify=endpoint.tls(),
            timeout=httpx.Timeout(endpoint.timeout or default_timeout, connect=CONNECT_SECONDS),
            proxy=endpoint.proxy_url.get_secret_value() if endpoint.proxy_url else None,
            trust_env=False,
        )

    @contextmanager
    def request(
        self, method: str, path: str = "", query: dict[str, Any] | None = None, **body: Any
    ) -> Iterator[httpx.Response]:
        """The reply, with its body still to be read. A failure to connect or to read is an `UnreachableError`."""
        try:
            url, headers = self.endpoint.address().copy_with(userinfo=b""), self.endpoint.request_headers()
        except InputError as error:
            raise UnreachableError(f"{self.name} cannot be asked. {error}") from None
        if path:
            url = url.copy_with(path=url.path.rstrip("/") + path).copy_merge_params(query or {})
        try:
            with self._client.stream(method, url, headers=headers, **body) as response:
                yield response
        except httpx.HTTPError as error:
            cause = self.quote(str(error)) or type(error).__name__
            raise UnreachableError(f"{self.name} does not answer ({cause}).") from error

    def quote(self, text: str) -> str:
        """A server's words on one short line, without the credentials that it may have echoed."""
        try:
            secrets = self.endpoint.secrets()
        except InputError:
            return ""
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:QUOTED_CHARACTERS]


def _parse_url(text: str, key: str) -> httpx.URL:
    try:
        if (url := httpx.URL(text)).scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise InputError(f"Give `{key}` as http://HOST:PORT or https://HOST:PORT.")


def _either(key: str, secret: SecretStr | None, file: Path | None) -> str | None:
    if secret and file:
        raise InputError(f"Give `{key}` or `{key}_file`, not both.")
    return _read(file) if file else secret.get_secret_value().strip() if secret else None


def _read(path: Path) -> str:
    try:
        text = path.read_text("utf-8", "replace").strip()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from None
    if not text:
        raise InputError(f"{path} is empty.")
    return text
