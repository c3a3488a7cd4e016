"""The report in Firefox and on a phone. Downloads, touch and Back are tried in both browsers."""

import csv
import io
import time
import zipfile

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure
from testbench.reporting.formats.figure_data import figure_to_csv

MAX_WAIT_SECONDS = 30
FIGURE, TABLE = '[id="1-spring-error"]', '[id="2-tank-evidence-2"]'
RK4_AT_A_HALF = ["rk4", "step dt (s): 0.5", "error: 0.0625"]
PICKER = '.picker[data-case="orbit"]'
RK4_IN_MATRIX = '.matrix a[href="#1-orbit-method-4"]'
TICKED = "[...document.querySelectorAll('input:checked')].map(x => x.value).join()"
DRAWN = """[...document.querySelectorAll('[id="1-orbit-work"] .legend button')]
    .filter(x => x.checkVisibility()).map(x => x.textContent).sort().join()"""


def wait_for(read, expected=True):
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while read() != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert read() == expected


class Chromium:
    def __init__(self, page):
        self.page = page
        self.evaluate, self.visit, self.back = page.evaluate, page.goto, page.go_back
        self.click, self.tap = page.click, page.tap

    def press_enter(self, selector):
        self.page.press(selector, "Enter")

    def download(self, selector):
        with self.page.expect_download() as started:
            self.click(selector)
        return started.value.suggested_filename, started.value.path().read_bytes()


class Firefox:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads
        self.visit, self.back = driver.navigate, driver.go_back
        prefs = {"dir": str(downloads), "folderList": 2, "alwaysOpenPanel": False}
        driver.set_prefs({f"browser.download.{name}": value for name, value in prefs.items()})

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def find(self, selector):
        element = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.driver.execute_script("arguments[0].scrollIntoView({ block: 'center' })", [element])
        return element

    def click(self, selector):
        self.find(selector).click()

    def tap(self, selector):
        finger = self.driver.actions.sequence("pointer", "finger", {"pointerType": "touch"})
        # Scrolling hides a tooltip, so the finger waits for that to end.
        finger.pause(200).pointer_move(0, 0, origin=self.find(selector))
        finger.pointer_down().pointer_up().perform()

    def press_enter(self, selector):
        self.find(selector).send_keys(Keys.ENTER)

    def download(self, selector):
        self.click(selector)
        # Firefox makes an empty file, and then moves the finished one over it.
        files = self.downloads.iterdir
        wait_for(lambda: [x.suffix != ".part" and x.stat().st_size > 0 for x in files()], [True])
        (path,) = files()
        content = path.read_bytes()
        path.unlink()
        return path.name, content


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def reader(request, crowded_page, tmp_path):
    if request.param == "firefox":
        return Firefox(request.getfixturevalue("open_in_firefox")(crowded_page), tmp_path)
    return Chromium(request.getfixturevalue("open_page")(crowded_page, has_touch=True))


def cells_of(text, tolerance):
    """Return the rows of a CSV file, whose numbers compare to a relative tolerance."""

    def value(cell):
        try:
            return pytest.approx(float(cell), rel=tolerance, abs=0) if tolerance else float(cell)
        except ValueError:
            return cell

    return [list(map(value, row)) for row in csv.reader(text.splitlines())]


def test_a_figure_is_downloaded_as_it_is_exported(reader, crowded_results):
    figures = {x.anchor: x for x in compose(crowded_results).blocks if isinstance(x, Figure)}
    for anchor, tolerance in {
        "1-orbit-work": 1e-5,
        "1-orbit-evidence-1": 1e-15,
        "2-plate-solution-1": 0,
    }.items():
        name, content = reader.download(f'[id="{anchor}"] .save')
        exported = cells_of(figure_to_csv(figures[anchor]), tolerance)
        assert name == f"{anchor}.csv"
        assert cells_of(content.decode(), 0) == exported


def test_a_table_and_all_the_data_are_downloaded(reader, crowded_page):
    _, content = reader.download('[id="1-orbit-cheapest"] .save')
    rows = csv.DictReader(content.decode("utf-8-sig").splitlines())
    assert [row["Time, ± (s)"] for row in rows] == ["0.0005", "0.001"]
    name, content = reader.download("nav .data")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    tables = crowded_page.parent.glob("results/*.csv")
    assert name == "results.zip" and files == {path.name: path.read_bytes() for path in tables}


def test_touch(reader):
    reader.tap('nav a.case[href="#1-orbit"]')
    wait_for(lambda: reader.evaluate("document.querySelector(':target')?.textContent"), "An orbit")
    reader.tap(f"{PICKER} summary")
    wait_for(lambda: reader.evaluate(f"document.querySelector('{PICKER}').open"))
    reader.tap(f'{PICKER} [value="rk4"]')
    wait_for(lambda: reader.evaluate(DRAWN), "rk4")
    marker = '[id="1-orbit-evidence-1"] [data-curve="0"] use'
    reader.evaluate(f"document.querySelector('{marker}').scrollIntoView({{ block: 'center' }})")
    time.sleep(0.2)  # scrolling hides a tooltip
    reader.tap(marker)
    tooltip = "document.querySelector('.tip:not([hidden])')?.textContent"
    wait_for(lambda: reader.evaluate(tooltip), "mean\nh: 1\nmean: 1.00000012 ± 2e-8")


def test_back_returns_the_keyboard_to_the_link(reader):
    reader.click(".matrix th button")  # sorting moves the link
    reader.press_enter(RK4_IN_MATRIX)
    wait_for(lambda: reader.evaluate("document.activeElement.matches(':target > summary')"))
    reader.back()
    wait_for(lambda: reader.evaluate(f"document.activeElement.matches('{RK4_IN_MATRIX}')"))


def test_the_ticked_boxes_always_apply(reader, tmp_path_factory):
    def assert_picked(methods):
        wait_for(lambda: [reader.evaluate(TICKED), reader.evaluate(DRAWN)], [methods, methods])

    reader.click(f"{PICKER} summary")
    reader.click(f'{PICKER} [value="euler"]')
    assert_picked("euler")
    reader.press_enter(RK4_IN_MATRIX)  # its evidence was hidden
    assert_picked("euler,rk4")
    reader.back()
    assert_picked("euler,rk4")

    # A page that listens for this is loaded afresh on Back, and not kept in memory.
    reader.evaluate("void addEventListener('unload', () => {})")
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "index.html"
    elsewhere.write_text("<!doctype html><title>Elsewhere</title>")
    reader.visit(elsewhere.as_uri())
    reader.back()
    assert_picked("euler,rk4")
    wait_for(lambda: reader.evaluate(f"document.activeElement.matches('{RK4_IN_MATRIX}')"))


@pytest.mark.slow
def test_in_firefox(report, open_in_firefox):
    driver = open_in_firefox(report / "report.html")

    def every(selector):
        return driver.find_elements(By.CSS_SELECTOR, selector)

    assert driver.execute_script("return document.documentElement.scrollWidth") <= 1280
    every(f"{FIGURE} .legend button")[1].click()
    euler, verlet = (every(f'{FIGURE} [data-curve="{i}"]')[0] for i in (0, 1))
    assert euler.is_displayed() and not verlet.is_displayed()

    marker = every(f'{FIGURE} [data-curve="2"] use')[-1]
    driver.execute_script("arguments[0].scrollIntoView({ block: 'center' })", [marker])
    mouse = driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pause(200).pointer_move(0, 0, origin=marker).perform()  # scrolling hides a tooltip
    assert every("[role=tooltip]")[0].text.splitlines()[:3] == RK4_AT_A_HALF

    every(f"{TABLE} th button")[1].click()
    assert [cell.text for cell in every(f"{TABLE} td:nth-child(2)")] == ["10⁻⁵", "0.2", ""]
    every(".film input")[0].send_keys(Keys.END)
    assert every(".film output")[0].text == "t = 2"
    every(".film button")[0].click()
    Wait(driver, timeout=30, interval=0.01).until(
        lambda _: every(".film output")[0].text != "t = 2"
    )


def test_by_touch_on_a_phone(report, open_page):
    phone = {"width": 360, "height": 640, "is_mobile": True, "has_touch": True}
    page = open_page(report / "report.html", reduced_motion="reduce", **phone)
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [360, 360]
    page.get_by_text("Contents").tap()
    page.locator("nav a", has_text="A tank").tap()
    assert page.inner_text(":target").endswith("A tank")
    page.locator(TABLE).get_by_role("button", name="height").tap()
    assert page.locator(f"{TABLE} td:nth-child(2)").all_inner_texts() == ["10⁻⁵", "0.2", ""]

    page.locator(FIGURE).get_by_role("button", name="verlet").tap()
    assert not page.locator(f'{FIGURE} [data-curve="1"]').first.is_visible()
    marker = page.locator(f'{FIGURE} [data-curve="2"] use').last
    marker.scroll_into_view_if_needed()
    page.wait_for_timeout(200)
    box = marker.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tooltip = page.get_by_role("tooltip")
    assert tooltip.inner_text(timeout=5000).splitlines()[:3] == RK4_AT_A_HALF
    box = tooltip.bounding_box()
    assert 0 <= box["x"] <= 360 - box["width"]
