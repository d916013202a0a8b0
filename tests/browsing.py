"""Headless Chromium, for tests of pages."""

import pytest
from playwright.sync_api import sync_playwright

from programs import find

PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find("chromium"))


def drawn(page, name="series"):
    page.wait_for_selector(f"[data-drawn='{name}']")
    return page.locator(".plot").first


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
