"""The site that `tox -e docs` has just built is read in a browser, from its files.

`open_page` fails a test if a page logs an error or asks the network for anything.
"""

import re
from pathlib import Path

import testbench as tb
from testbench.cli.main import main

SITE = Path(__file__).parents[2] / "site"


def test_no_page_asks_for_another_host_or_lacks_a_picture(open_page):
    """The build reads every page's addresses. Scripts are shared, so a few pages show theirs."""
    page = open_page(SITE / "index.html")
    for file in sorted([*SITE.glob("*/**/index.html"), SITE / "genindex.html"]):
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), file


def test_search_finds_a_page_and_a_function(open_page):
    page = open_page(SITE / "index.html")
    for words, address in (("Tsitouras", "nodepy-stability"), ("solve_many", "functions/")):
        page.fill("input.sidebar-search", words)
        page.press("input.sidebar-search", "Enter")
        page.wait_for_selector(f"#search-results a[href*='{address}']")


def test_a_formula_is_typeset(open_page):
    page = open_page(SITE / "gallery/bouncing-ball.html")
    parts = page.locator(".formula mfrac").first.locator("> *").all()
    numerator, denominator = (part.bounding_box() for part in parts)
    assert numerator["y"] + numerator["height"] <= denominator["y"]
    assert "$" not in page.inner_text("article")


def test_each_public_name_leads_to_its_docstring(open_page):
    page = open_page(SITE / "reference/api.html")
    for name in tb.__all__:
        link = page.locator("article").get_by_role("link", name=f"tb.{name}", exact=True)
        address = link.first.get_attribute("href").partition("#")[0]
        text = (SITE / "reference" / address).read_text("utf-8")
        assert f'id="testbench.{name}"' in text and "Examples" in text, name


def test_attributes_that_share_a_description_are_all_named(open_page):
    page = open_page(SITE / "reference/python/types/Run.html")
    assert "steps, rejected, evaluations, jacobians (int)" in page.inner_text("article")


def test_each_option_is_in_the_reference():
    for name, command in main.commands.items():
        text = (SITE / f"reference/commands/{name}.html").read_text("utf-8")
        options = {each.opts[0] for each in command.params if each.param_type_name == "option"}
        assert options <= {*re.findall(r"<td>.*?>(--[\w-]+)", text)}, name
