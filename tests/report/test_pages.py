"""The report, in a real browser."""

import pytest
from playwright.sync_api import sync_playwright

import offbeat
from offbeat.report.incidents import write_report
from programs import find
from samples import frame, sines, spiked

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))

    def open_report(data, source="input.csv"):
        write_report(offbeat.detect(data), source, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    assert trouble == []


def view(page):
    return list(map(int, page.get_attribute("#chart", "data-view").split(",")))


def test_the_table_jumps_to_an_event_and_dragging_zooms(show):
    page = show(frame(spiked(sines(), 400, 1500)))
    assert "2 events in 2,000 rows" in page.inner_text("body")
    page.click("#events tr:nth-child(2)")
    assert 1000 < view(page)[0] < 1500 < view(page)[1]
    page.click("#reset")
    assert view(page) == [0, 1999]
    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 50)
    page.mouse.up()
    assert 0 < view(page)[0] < view(page)[1] < 1000
    assert "2026-03-01" in page.inner_text("#readout")


def test_names_from_the_file_stay_text(show):
    long = frame(spiked(sines(600, 2), 300)).melt("timestamp", var_name="series", value_name=HOSTILE)
    page = show(long.assign(series=long.series + HOSTILE), "<b>x.csv")
    assert page.title() == "<b>x.csv · Offbeat"
    assert HOSTILE in page.inner_text("#events")
    assert page.locator("img, b").count() == 0
    page.select_option("#series", "1")
    assert page.locator("#events tr").count() == 0


def test_a_large_wide_series_makes_a_bounded_page_that_keeps_the_spike(show, tmp_path):
    page = show(spiked(sines(12_000, 50), 7001, size=40, channel=33))
    assert (tmp_path / "report.html").stat().st_size < 8e6
    assert page.input_value("#channel") == "33"
    assert 7001 in page.evaluate("() => Array.from(lanes[0].rows)")
