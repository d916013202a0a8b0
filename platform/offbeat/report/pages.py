"""Self-contained HTML pages. Templates escape every value, and a content policy keeps the pages offline."""

import secrets
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from offbeat.data import storage
from offbeat.data.storage import Location

_TEMPLATES = Environment(loader=PackageLoader("offbeat.report"), autoescape=True, undefined=StrictUndefined)


def write_page(template: str, out: Location, **values: Any) -> None:
    page = _TEMPLATES.get_template(template).render(nonce=secrets.token_hex(16), **values)
    storage.write_bytes(out, page.encode(errors="replace"))
