"""The report's controls, in a real browser."""

import csv
import zipfile

import pytest


@pytest.fixture
def page(report, open_page):
    return open_page(report / "report.html", reduced_motion="reduce")


def by_id(page, anchor):
    return page.locator(f'[id="{anchor}"]')


def test_every_link_leads_somewhere_and_no_id_repeats(page):
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(x => x.id)")
    links = page.evaluate("[...document.links].map(x => x.hash.slice(1)).filter(Boolean)")
    assert len(ids) == len(set(ids)) and links and set(links) <= set(ids)


def test_the_matrix_leads_to_the_evidence(page):
    page.locator(".matrix tr", has_text="mine").get_by_role("link").click()
    assert page.inner_text(":target > summary").startswith("mine on spring")
    assert "Order 1 was measured for mine." in page.inner_text(":target")
    assert page.locator(":target table").is_visible()


def test_methods_are_picked_once_for_the_whole_case(page):
    page.get_by_text("Pick methods").click()
    for method in ("euler", "rk4"):
        page.get_by_role("checkbox", name=method).check()
    for anchor in ("1-spring-error", "1-spring-work"):
        shown = by_id(page, anchor).locator('.legend [aria-pressed="true"]').all_inner_texts()
        assert shown == ["euler", "rk4"]
    assert page.locator("details[data-method] table:visible").count() == 2
    page.get_by_role("button", name="Show all").click()
    assert page.locator('.legend [aria-pressed="false"]').count() == 0


def test_the_keyboard_skips_the_contents_and_reads_a_plot(page):
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.tagName") == "MAIN"
    by_id(page, "1-spring-error").get_by_role("group").focus()
    page.wait_for_timeout(200)  # scrolling hides a tooltip
    for key in ("ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    lines = page.get_by_role("tooltip").inner_text().splitlines()
    assert lines == ["euler, mine", "step dt (s): 0.25", "error: 0.25"]  # the two coincide


def test_the_cost_table_names_what_it_leaves_out(page):
    assert "Not ranked. euler and mine" in by_id(page, "1-spring-cheapest").inner_text()


def test_a_legend_toggles_its_own_curve_by_mouse_and_keyboard(page):
    figure = by_id(page, "1-spring-error")
    euler, verlet = (figure.locator(f'[data-curve="{i}"]').first for i in (0, 1))
    figure.get_by_role("button", name="verlet").click()
    assert euler.is_visible() and not verlet.is_visible()
    page.keyboard.press("Enter")
    assert verlet.is_visible()


def test_hovering_over_a_marker_gives_its_values(page):
    figure = by_id(page, "1-spring-error")
    figure.scroll_into_view_if_needed()
    # rk4's left-out run, which is drawn last.
    box = figure.locator('[data-curve="2"] use').last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert page.get_by_role("tooltip").inner_text().splitlines() == [
        "rk4",
        "step dt (s): 0.5",
        "error: 0.0625",
        "left out: before the asymptotic range",
    ]
    page.mouse.move(0, 0)
    assert page.get_by_role("tooltip").count() == 0


def test_tables_sort_by_value_with_blanks_last(page):
    table = by_id(page, "2-tank-evidence-2")
    for expected in (["10⁻⁵", "0.2", ""], ["0.2", "10⁻⁵", ""]):
        table.get_by_role("button", name="height").click()
        assert table.locator("td:nth-child(2)").all_inner_texts() == expected


def test_the_data_can_be_downloaded(page, report):
    def download(link):
        with page.expect_download() as started:
            link.click()
        return started.value.path()

    def rows(anchor):
        path = download(by_id(page, anchor).get_by_role("link", name="CSV"))
        return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))

    with zipfile.ZipFile(download(page.get_by_text("Download the data"))) as archive:
        for table in (report / "results").glob("*.csv"):
            assert archive.read(table.name) == table.read_bytes()
    assert [row["height"] for row in rows("2-tank-evidence-2")] == ["1e-05", "0.2", ""]
    by_id(page, "2-tank-evidence-2").get_by_role("button", name="spacing").click()
    assert [row["height"] for row in rows("2-tank-evidence-2")] == ["", "0.2", "1e-05"]
    assert rows("findings-by-case")[0]["Stable below (s)"] == "0.2"
    assert [row["Method"] for row in rows("1-spring-cheapest")] == ["rk4", "verlet"]
    by_id(page, "1-spring-error").get_by_role("button", name="rk4").click()
    assert {row["series"] for row in rows("1-spring-error")} == {"euler", "verlet", "mine"}
    verlet = [row for row in rows("1-spring-error") if row["series"] == "verlet"]
    assert [float(x["y"]) for x in verlet] == pytest.approx(
        [4.0**-n for n in range(1, 6)], rel=1e-5
    )


def test_the_tank_plays_and_can_be_stepped(page):
    film = page.locator(".film")

    def picture():
        return film.locator("canvas").evaluate("canvas => canvas.toDataURL()")

    first = picture()
    film.get_by_role("slider").press("End")
    assert film.locator("output").inner_text() == "t = 2" and picture() != first
    film.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('.film output').textContent == 't = 1'")


def test_on_a_phone_nothing_overflows_and_the_contents_fold(report, open_page):
    page = open_page(report / "report.html", width=360, height=700)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    table = by_id(page, "findings-by-case")
    table.locator(".cue").wait_for()
    table.locator(".scroll").evaluate("x => x.scrollLeft = 1000")
    assert table.locator("td").first.bounding_box()["x"] > 0
    link = page.locator("nav a", has_text="A tank")
    assert not link.is_visible()
    page.get_by_text("Contents").click()
    link.click()
    assert not link.is_visible() and page.inner_text(":target").endswith("A tank")


def pick(page, case, *methods):
    picker = page.locator(f'.picker[data-case="{case}"]')
    picker.evaluate("picker => picker.open = true")
    for method in methods:
        picker.get_by_role("checkbox", name=method, exact=True).check()
    return picker


def test_a_method_without_a_fixed_step_is_in_the_joint_figure(crowded_page, open_page):
    page = open_page(crowded_page)
    joint = page.locator('[id="1-orbit-together"]')
    assert not joint.is_visible()
    picker = pick(page, "orbit", "taylor")
    assert joint.locator(".legend button:visible").all_inner_texts() == ["taylor"]
    assert joint.locator(".panel:visible").count() == 2 and "taylor" in joint.inner_text()
    assert by_id(page, "1-orbit-evidence-1").locator(".panel").is_visible()  # it is of no method
    above = picker.bounding_box()
    assert 0 < joint.bounding_box()["y"] - above["y"] - above["height"] < 50


def test_a_figure_says_which_picked_method_it_lacks(report, open_page):
    page = open_page(report / "report.html")
    growth, drift = by_id(page, "1-spring-growth"), by_id(page, "1-spring-drift-signed")
    pick(page, "spring", "verlet", "rk4")
    assert growth.locator(".absent").is_visible() and not growth.locator(".panel").is_visible()
    assert drift.locator(".panel:visible").count() == 1
    assert drift.locator(".absent").inner_text().endswith(": rk4.")


def test_methods_that_can_be_picked_together_differ_in_colour(crowded_page, open_page):
    page = open_page(crowded_page)
    swatches = page.locator('[id="1-orbit-together"] .legend svg')
    assert len(set(swatches.evaluate_all("all => all.map(x => x.getAttribute('fill'))"))) == 7


def test_the_other_solver_of_a_pde_is_hidden(crowded_page, open_page):
    page = open_page(crowded_page)
    panels = page.locator('[id^="2-plate"]:not([id$="-work"]) .panel:visible')
    assert panels.count() == 4
    picker = pick(page, "plate", "solve (2)")
    assert panels.count() == 2 and page.locator('[id="2-plate-solution-2"] .panel').is_visible()
    assert "solve (2): u" in page.locator('[id="2-plate-error"] .panel:visible').inner_text()
    picker.get_by_role("button", name="Show all").click()
    assert panels.count() == 4 and page.locator(".absent:visible").count() == 0


@pytest.mark.parametrize("width", [360, 1280])
def test_the_picker_stays_beside_each_figure_and_covers_none(crowded_page, open_page, width):
    page = open_page(crowded_page, width=width, height=700)
    picker = pick(page, "orbit")
    page.wait_for_function("document.querySelector('.pickable').style.cssText")
    for name in ("error", "work", "evidence-1"):
        figure = page.locator(f'[id="1-orbit-{name}"]')
        figure.evaluate("x => new Promise(requestAnimationFrame).then(() => x.scrollIntoView())")
        above = picker.bounding_box()
        assert 0 <= above["y"] < 50 and above["y"] + above["height"] <= figure.bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
