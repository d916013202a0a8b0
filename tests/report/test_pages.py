"""The report and the leaderboard, in a real browser."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import PHONE, browser, drawn, fits
from offbeat.data.options import ReadOptions
from offbeat.pipeline.comparison import Leaderboard
from offbeat.report.leaderboard import write_leaderboard
from results import large_result, result_of
from samples import frame, sines, spiked

__all__ = ["browser"]

HOSTILE = "</script><b>$x$</b><img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def show(browser, tmp_path):
    """The browser's zone is not the data's, which must not matter."""
    page, trouble = browser.new_page(timezone_id="Asia/Tokyo"), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))

    def open_page(result=None, address=""):
        if result:
            result.write_report(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri() + address)
        return page

    yield open_page
    page.close()
    assert trouble == []


def x_range(plot):
    return [pd.Timestamp(edge) for edge in plot.evaluate("plot => plot.layout.xaxis.range")]


def test_a_real_run_states_its_zone_and_filters(run, show):
    frame(spiked(sines(600), 300, size=9)).to_csv("in.csv", index=False)
    run("detect in.csv --timezone Europe/Berlin --min-deviation 1000 --report page.html")
    page = show()
    drawn(page)
    assert page.inner_text("#headline") == "0 events in 600 rows, with minimum deviation 1,000."
    assert "Europe/Berlin" in page.inner_text("#facts")


def test_an_event_has_an_address_and_is_read_by_keyboard_and_mouse(show):
    data = frame(50_000_100 + spiked(sines(), 400, 1500, size=30, channel=2).round(2))
    spans = [(400, 400, 2, [2]), (1500, 1510, 5, [2, 0])]
    result = result_of(data, 50_000_100, spans, ReadOptions(timezone="Europe/Berlin"))
    page, worst = show(result), result.events.id[1]
    drawn(page)
    assert page.locator("#events a").all_inner_texts() == result.describe()[::-1]
    page.press("#events a", "Enter")
    plot = drawn(page, worst)
    assert page.url.endswith(f"#event={worst}")
    assert page.locator("figcaption strong").all_inner_texts()[:2] == ["c", "a"]
    assert plot.evaluate("plot => plot.layout.shapes[0].path").startswith("M2026-03-02_01:00:00,0L")
    plot.press("ArrowRight")
    expect(page.locator("output").first).to_contain_text(f"2026-03-02 01:00:00: seen {data.c[1500]:,.15g}, expected")

    box, before = plot.bounding_box(), x_range(plot)
    page.mouse.move(box["x"] + 300, box["y"] + 50)
    expect(plot.locator(".axistext")).not_to_contain_text("01:00:00")
    row = data.set_index("timestamp").loc[pd.Timestamp(plot.locator(".axistext").text_content())]
    assert f"seen {row.c:,.15g}expected" in plot.locator(".hovertext").text_content()
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_function("() => document.querySelector('.plot.score').data[0].x.length < 100")
    after = x_range(page.locator(".plot.score"))
    assert before[0] < after[0] < after[1] < before[1]

    page.select_option("#channel", label="b")
    page.press("text=Add channel", "Enter")
    expect(page.locator("figcaption strong").first).to_have_text("b")
    page.go_back()
    expect(page.locator("#events a").first).to_be_focused()
    page.press("#events th:nth-child(3) button", "Enter")
    assert page.locator("#events a").all_inner_texts() == result.describe()


def test_a_grouped_report_opens_on_incidents_that_lead_to_their_events(show):
    data = pd.concat(frame(sines(400, 1)).assign(host=host, service=HOSTILE) for host in "ab")
    result = result_of(data, 0, [(100, 110, 2, [0]), (300, 305, 5, [0])], ReadOptions(group_by="service"))
    result.scored[0].events[1] = replace(result.scored[0].events[1], kind="missing", seen=np.nan)
    page, worst = show(result), result.incidents.iloc[1]
    assert page.inner_text("#headline").startswith("2 incidents by service: 4 events")
    expect(page.locator("#incidents a").first).to_contain_text(f"2 series with service={HOSTILE}; first, ")
    page.press("#incidents a", "Enter")
    drawn(page, worst.id)
    page.locator("#members a", has_text="had no values").click()
    drawn(page, result.events.id[1])
    assert "Seen" not in page.inner_text("#detail dl")
    page.get_by_role("link", name="Its incident").click()
    assert page.url.endswith(f"#incident={worst.id}")


def test_names_stay_text_and_fit_a_phone(show):
    long = frame(sines(600, 2)).melt("timestamp", var_name="series", value_name=HOSTILE)
    result = result_of(long.assign(series=long.series + HOSTILE + "&x=%" * 20), 0, [(300, 305, 2, [0])])
    page = show(result, f"#event={result.events.id[1]}")
    page.set_viewport_size(PHONE)
    drawn(page, result.events.id[1])
    page.click("text=Whole series")
    drawn(page)
    assert page.inner_text("#detail h2") == result.events.series[1]
    assert page.inner_text("figcaption strong") == HOSTILE
    assert page.locator("img, b").count() == 0
    assert fits(page)
    ticks = page.locator(".plot.score .xtick").evaluate_all("all => all.map(one => one.getBoundingClientRect())")
    assert all(left["right"] <= right["left"] for left, right in pairwise(ticks))
    page.keyboard.press("Escape")
    expect(page.locator("#events")).to_be_visible()
    assert fits(page)


def test_every_series_of_a_fleet_can_be_found_within_the_size_limit(show, tmp_path, monkeypatch):
    monkeypatch.setattr("offbeat.report.incidents.MAX_BYTES", 200_000)
    monkeypatch.setattr("offbeat.report.incidents.MAX_EVENTS", 130)
    page = show(large_result(120, 1000, 1, 2), "#event=unknown")
    expect(page.locator("#unknown")).to_be_visible()
    assert (tmp_path / "page.html").stat().st_size < 5.2e6
    assert "110 weaker events of 240 are not listed" in page.inner_text("#facts")
    assert "have no chart" in page.inner_text("#facts")
    scores = np.array(page.locator("#series td:first-child").all_inner_texts(), float)
    assert (np.diff(scores) <= 0).all()
    page.click("#series >> text=Show more")
    assert page.locator("#series tbody tr").count() == 120
    page.fill("#search", "WEST-117")
    assert page.locator("#series a").all_inner_texts() == ["service=checkout zone=europe-west-117"]
    assert page.locator("#events a").count() >= 1


def test_the_leaderboard_names_a_finished_winner_and_how_to_use_it(show, tmp_path):
    outcomes = [("finished", 0.5), ("finished", 0.6), ("stopped", 0.9), ("failed", None)]
    trials = [
        {"trial": f"t{at}", "detector": "maf-lstm", "status": status, "objective": objective, "seconds": 1}
        | {"settings": {"hidden": 8 * 4**at, "kind": f"{at}<b>x</b>"}, "fault": None if objective else HOSTILE}
        | {"replicates": [objective] * 4, "by_seed": [objective]}
        for at, (status, objective) in enumerate(outcomes)
    ]
    write_leaderboard(Leaderboard.of(trials, ["t0"]), "VUS-PR", "my sweep/model", tmp_path)
    (tmp_path / "leaderboard.html").rename(tmp_path / "page.html")
    page = show()
    page.set_viewport_size(PHONE)
    assert "trial t1" in page.inner_text("#winner")
    assert "0.100 above the 0.500" in page.inner_text("#margin")
    assert page.inner_text("#command") == "offbeat detect FILE --model 'my sweep/model'"
    assert page.locator("#trials .badge").all_inner_texts() == ["winner", "baseline"]
    assert HOSTILE in page.inner_text("#trials")
    expect(page.locator(".setting").last.locator(".xtick").first).to_have_text("0<b>x</b>")
    stars = "all => all.map(plot => plot.data.find(trace => trace.name === 'winner').y)"
    assert page.locator(".setting").evaluate_all(stars) == [[0.6], [0.6]]
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
