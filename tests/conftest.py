"""What many tests need: case files, the command line and real browsers."""

import os
import shutil
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import testbench as tb
from testbench.base import progress
from testbench.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ[progress.SWITCH_VARIABLE] = "0"  # or the output would depend on the machine's speed


FAST = (
    "analysis/", "sentences/", "readers/", "results/", "expressions/", "problems/sph/",
    "problems/field/", "experiments/field/test_files.py", "gate/test_compare.py",
    "gate/test_baseline.py", "gate/test_output.py", "gate/test_accept.py", "base/test_files.py",
    "reporting/test_maths.py", "reporting/test_wording.py", "reporting/test_style.py",
)  # fmt: skip
"""Where the tests are that compile no solver."""
NEED_A_REFERENCE = ("test_in_memory.py", "judge_saved_runs")
"""But for these, which compare with a high-accuracy solve."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        path = item.nodeid.removeprefix("tests/")
        compiles = any(name in item.nodeid for name in NEED_A_REFERENCE)
        if path.startswith(FAST) and not compiles and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.fast)


@pytest.fixture(autouse=True)
def no_compiling_if_fast(request, monkeypatch):
    """With an empty cache, as `tox -e fast` has, this keeps the tier what it claims to be."""

    def refuse(change):
        pytest.fail("a test in the fast tier compiled a solver")

    if request.node.get_closest_marker("fast"):
        monkeypatch.setattr(progress, "compile_watchers", [refuse])


def installed(*names):
    """A browser's path. Without it the test is skipped, except in CI, where it fails."""
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH")
    return path


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    path = installed("chromium", "chromium-browser")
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


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Headless Firefox. Marionette turns off its telemetry and updates, and it looks up no host."""
    path, folder = installed("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")
    from marionette_driver.marionette import Marionette

    prefs = {"network.dns.disabled": True, "network.trr.mode": 5, "ui.prefersReducedMotion": 1}
    files = {"workspace": str(folder), "gecko_log": str(folder / "log")}
    driver = Marionette(bin=path, port=0, headless=True, prefs=prefs, **files)
    try:
        driver.start_session()
        spare = driver.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        driver.set_window_rect(width=1280 + spare[0], height=720 + spare[1])
        yield driver
    finally:
        driver.cleanup()


@pytest.fixture
def open_in_firefox(firefox):
    """Opens a file at 1280 × 720, and gives the driver. The test fails if a script throws."""
    log = Path(firefox.instance.gecko_log)
    start = log.stat().st_size

    def open_(path, fragment=""):
        firefox.navigate("about:blank")
        firefox.navigate(f"{path.as_uri()}#{fragment}")
        return firefox

    yield open_
    assert b"JavaScript error: file:" not in log.read_bytes()[start:]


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
