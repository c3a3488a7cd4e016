import pytest

from testbench.reporting.notebook import to_html


@pytest.mark.slow
def test_fragments_share_a_page_without_touching_it_or_each_other(results, tmp_path, open_page):
    spring, tank = results.cases
    shown = [
        spring.convergence[0],
        spring.convergence,
        spring.stability,
        spring.energy,
        *tank.exhibits,
    ]
    path = tmp_path / "notebook.html"
    cells = "".join(f"<section>{to_html(each)}</section>" for each in shown)
    path.write_text(f"<meta charset=utf-8><p id=own>text</p>{cells}", encoding="utf-8")
    page = open_page(path)
    sections = page.locator("section").all()
    for section in sections[:4]:
        assert section.locator("table").count() and section.locator("[data-curve]").count()
    assert sections[4].locator("canvas").is_visible()
    assert "None left the tank." in sections[6].inner_text()
    sections[0].get_by_role("button", name="euler").click()
    assert not sections[0].locator("[data-curve]").first.is_visible()
    assert sections[1].locator("[data-curve]").first.is_visible()
    assert page.evaluate("getComputedStyle(own).fontSize") == "16px"
