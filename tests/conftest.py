"""A real browser, for the tests of any page that the testbench writes."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Opens a file, or a file: address, and gives its page.

    The test fails if the page logs an error, opens a dialogue or asks the network for anything.
    """
    pages, faults = [], []

    def refuse(route):
        faults.append(f"requested {route.request.url}")
        route.abort()

    def dismiss(dialog):
        faults.append(f"opened a dialogue: {dialog.message}")
        dialog.dismiss()

    def open_(path, width=1280, height=900, **options):
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        pages.append(page)
        page.route(lambda url: not url.startswith(("file:", "data:", "blob:")), refuse)
        page.on("dialog", dismiss)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.goto(path if isinstance(path, str) else path.as_uri())
        return page

    yield open_
    for page in pages:
        page.close()
    assert not faults
