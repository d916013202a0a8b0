"""`/inbox`: the page, and what it needs beyond the incident and feedback routes. Only the page relies on these."""

import gzip
from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from offbeat.durable.errors import NotFoundError
from offbeat.durable.incidents.book import Book
from offbeat.report.inbox import chart_payload, member_payload
from offbeat.report.pages import plotly_script, served_page
from offbeat.report.style import STYLE
from offbeat.serving.guard import INBOX, INBOX_PLOTLY
from offbeat.serving.replies import json_reply

LISTED_MEMBERS = 500


def inbox_routes(book: Book) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get(INBOX)
    def page() -> Response:
        html, policy = served_page("inbox.html", title="Incidents", style=STYLE)
        return HTMLResponse(html, headers={"Content-Security-Policy": policy, "Referrer-Policy": "same-origin"})

    @router.get(INBOX_PLOTLY)
    def plotly(request: Request) -> Response:
        headers = {"ETag": f'W/"{version("plotly")}"', "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(_packed_plotly(), 200, headers | {"Content-Encoding": "gzip"}, "text/javascript")
        return Response(plotly_script(), 200, headers, "text/javascript")

    @router.get(INBOX + "/incidents/{id}/members")
    def members(id: str) -> Response:
        return json_reply(list(map(member_payload, book.members(id)[:LISTED_MEMBERS])))

    @router.get(INBOX + "/incidents/{id}/charts/{event}")
    def chart(id: str, event: str) -> Response:
        for member in book.members(id):
            if member.event["id"] == event:
                return json_reply(chart_payload(book.excerpt(member)))
        raise NotFoundError(f"The incident {id!r} has no event {event!r}.")

    return router


@cache
def _packed_plotly() -> bytes:
    return gzip.compress(plotly_script().encode(), 4)
