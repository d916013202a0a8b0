"""Self-contained HTML pages. Templates escape every value, and a content policy keeps the pages offline."""

import secrets
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from offbeat.data import storage
from offbeat.data.storage import Location

_TEMPLATES = Environment(loader=PackageLoader("offbeat.report"), autoescape=True, undefined=StrictUndefined)


@cache
def plotly_script() -> str:
    """plotly.js, from the Python package's files, which saves importing it."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_text("utf-8")


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def served_page(template: str, **values: Any) -> tuple[str, str]:
    """A page that fetches its data and plotly.js from its own server; and the content policy for its header."""
    nonce = secrets.token_hex(16)
    policy = f"{_policy(nonce)}; connect-src 'self'; img-src data:"
    return render(template, nonce=nonce, policy=policy, plotly=None, **values), f"{policy}; frame-ancestors 'none'"


def write_page(template: str, out: Location, **values: Any) -> None:
    nonce = secrets.token_hex(16)
    page = render(template, nonce=nonce, policy=_policy(nonce), plotly=plotly_script(), **values)
    storage.write_bytes(out, page.encode(errors="replace"))


def _policy(nonce: str) -> str:
    """Plotly writes styles of its own, so those cannot need the nonce."""
    closed = "default-src 'none'; base-uri 'none'; form-action 'none'"
    return f"{closed}; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'"
