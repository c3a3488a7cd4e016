"""The report in Firefox, and under a finger on a phone."""

from marionette_driver import By, Wait
from marionette_driver.keys import Keys

FIGURE, TABLE = '[id="1-spring-error"]', '[id="2-tank-evidence-2"]'
RK4_AT_A_HALF = ["rk4", "step dt (s): 0.5", "error: 0.0625"]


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
