"""How quickly the incident book files events, and the inbox lists them. Run it with `tests` on PYTHONPATH."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from books import event, open_book
from offbeat.cli.terminal import print_table
from offbeat.durable.incidents.news import news
from offbeat.streams.stores import open_store
from servers import replica

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--incidents", type=int, default=10_000)
parser.add_argument("--storm", type=int, default=20_000, help="The series of one further incident.")
options, rows = parser.parse_args(), []


def measure(name, work):
    started, spent = time.perf_counter(), time.process_time()
    work()
    rows.append({"step": name, "seconds": time.perf_counter() - started, "CPU": time.process_time() - spent})


def file(name, state, events):
    records = (news(stream, {"service": stream.partition("/")[0]}, 60, [one]) for stream, one in events)
    open_store(state).swap([], [record for own in records for record in own])
    measure(name, open_book(state).settle)


with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    state, last = str(Path(folder, "streams.db")), 10 * options.incidents
    past = [(f"service{at % 997}/{zone}", 10 * at) for at in range(options.incidents) for zone in range(3)]
    file(f"file {len(past):,} events", state, [(stream, event(stream, at, at + 5)) for stream, at in past])
    for name, end in (("begin", last), ("move on", last + 1)):
        storm = (f"storm/{number}" for number in range(options.storm))
        file(f"{name} {options.storm:,} events", state, [(one, event(one, last, end, ongoing=True)) for one in storm])
    with replica(state) as client:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        measure("open the inbox", lambda: (page.goto(f"{client.base_url}/inbox"), page.wait_for_selector("#past a")))
        measure("search them all", lambda: client.get("/v1/incidents?search=nothing").raise_for_status())
        measure("open the storm", lambda: (page.click("#open a"), page.wait_for_selector("#members a")))
print_table(rows)
