"""Keep what a tracking URI holds in secret out of messages and files."""

import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

SECRET_PARAMETERS = ("pass", "pwd", "token", "secret", "key", "sig")


def moved_to_environment(uri: str) -> str:
    """A server's address without its user and password, which MLflow then reads from its variables."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https") or parts.username is None:
        return uri
    if parts.password:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password)
    else:
        os.environ["MLFLOW_TRACKING_TOKEN"] = unquote(parts.username)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def scrubbed(message: str, uri: str) -> str:
    """The message on one line, without the URI's credentials. A malformed URI's are found too."""
    address, _, query = uri.partition("://")[2].partition("?")
    user, _, password = (address if "@" in address else uri.partition("://")[2]).rpartition("@")[0].partition(":")
    in_query = [value for name, value in parse_qsl(query) if any(word in name.lower() for word in SECRET_PARAMETERS)]
    secret = password or user
    # A library that splits the URI at an unescaped mark in the password quotes the parts.
    secrets = {secret, unquote(secret), *re.split(r"[/?#@:]", secret), query, *in_query}
    for one in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(one, "***")
    return " ".join(message.split())[:400].rstrip(".")
