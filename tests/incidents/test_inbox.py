"""The inbox of a real server, in a real browser."""

import pytest
from playwright.sync_api import expect

from books import open_book, report
from browsing import PHONE, browser, drawn, fits
from outage import HOSTILE, ROWS, START, requests_of, send
from servers import replica

__all__ = ["browser"]

KEY = "sesame"


@pytest.fixture
def server(tmp_path):
    with replica(str(tmp_path / "streams.db"), group_by=["service"], api_key=KEY) as client:
        client.headers["X-API-Key"] = KEY
        yield client


@pytest.fixture
def page(browser, server):
    page, trouble = browser.new_page(base_url=str(server.base_url), timezone_id="Asia/Tokyo"), []
    page.set_default_timeout(120_000)
    expect.set_options(timeout=60_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: "status of 4" in message.text or trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(str(server.base_url)) or trouble.append(request.url))
    yield page
    page.close()
    assert trouble == []


def sign_in(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_an_alerts_link_leads_to_the_chart_and_a_verdict_by_keyboard(server, page):
    send(server, 0, START + 10)
    (incident,) = server.get("/v1/incidents?ongoing=true").json()["incidents"]
    page.set_viewport_size(PHONE)
    page.goto(f"/inbox#incident={incident['id']}")
    sign_in(page, "wrong")
    expect(page.locator("#fault")).to_contain_text("did not accept")
    sign_in(page)
    drawn(page, incident["leaders"][0]["event"]["id"])
    assert page.inner_text("h2") == incident["summary"]

    page.get_by_role("button", name="Expected").press("Enter")
    expect(page.get_by_role("button", name="Expected", pressed=True)).to_be_focused()
    assert not server.get(f"/v1/incidents/{incident['id']}").json()["firing"]
    page.get_by_role("button", name="Undo").press("Enter")
    expect(page.locator(".badge.firing")).to_be_visible()

    send(server, START + 10, ROWS)
    (hostile,) = (member for member in incident["leaders"] if HOSTILE in member["stream"])
    page.locator("#members a", has_text=HOSTILE).press("Enter")
    drawn(page, hostile["event"]["id"]).press("ArrowRight")
    seen = requests_of(hostile["stream"])[START]
    expect(page.locator("output").first).to_contain_text(f"2027-01-15 18:00:00: seen {seen:g}, expected ")
    assert (fits(page), page.title()) == (True, "Incidents · Offbeat")
    page.keyboard.press("Escape")
    expect(page.locator("#past a").first).to_have_text(server.get("/v1/incidents").json()["incidents"][0]["summary"])
    assert fits(page)


def test_old_incidents_can_be_found_and_windows_declared(server, page, tmp_path):
    book = open_book(str(tmp_path / "streams.db"))
    for number in range(300):
        report(book, f"s{number}/0", number, number, settle=False, kind="missing", seen=None)
    page.goto("/inbox")
    sign_in(page)
    page.get_by_role("button", name="Load older").click()
    expect(page.locator("#past a")).to_have_count(300)
    page.fill("#search", "s7/")
    expect(page.locator("#past a")).to_have_text(["s7/0 had no values for 1 minute from Fri 15 Jan 2027 08:07 UTC."])
    page.click("#past a")
    expect(page.locator("main")).to_contain_text("no longer kept")

    page.get_by_role("link", name="Feedback and windows").click()
    page.get_by_label("Start").fill("2027-02-01T02:00")
    page.get_by_label("Only series with").fill("service=cart")
    page.get_by_label("Note").fill(HOSTILE)
    page.get_by_label("Note").press("Enter")
    expect(page.locator("#given")).to_contain_text(f"to 2027-02-01 02:30 (Asia/Tokyo), for service=cart: {HOSTILE}")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#given")).to_have_count(0)
    page.goto("/inbox#incident=nothing")
    expect(page.locator("#fault")).to_contain_text("There is no incident 'nothing'")
