"""What many tests need: case files, the command line and a real browser."""

import os
import shutil
import textwrap

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import testbench as tb
from testbench.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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


@pytest.fixture
def case_file(tmp_path):
    """Writes a case file from its text and gives its path."""

    def write(text, name="case.toml"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def make_case(case_file):
    """A case from `state=(derivative, initial value)` pairs, and any further TOML."""

    def make(span, top="", tables="", **states):
        derivatives = "\n".join(f'{name} = "{slope}"' for name, (slope, _) in states.items())
        initial = "\n".join(f"{name} = {value!r}" for name, (_, value) in states.items())
        text = f"span = {list(span)}\n{top}\n[derivatives]\n{derivatives}\n[initial]\n{initial}\n"
        return tb.load(case_file(text + textwrap.dedent(tables)))

    return make


@pytest.fixture
def command():
    """Runs the command line in this process. Any exception but an exit fails the test."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
