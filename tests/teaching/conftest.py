from itertools import product

import pytest

import testbench as tb
from testbench.teaching.explorer import explorer_page
from testbench.teaching.site import render_page, write_site

TWO_FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

SWEEP = """(settings) => settings.map((setting) => {
  controls.follow(`#${new URLSearchParams(setting)}`);
  update();
  const named = [...document.querySelectorAll("[data-name]")].map((card) => [
    card.dataset.name,
    Object.fromEntries([...card.children].map((part, i) => [part.className || i, part.innerText])),
  ]);
  return { ...Object.fromEntries(named), page: document.querySelector("main").innerText };
})"""


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lessons")
    write_site(None, folder)
    return folder


@pytest.fixture
def visit(open_page):
    """Opens a page at a setting, paused, and waits until it is drawn.

    `page.says(method, topic)` is a verdict as it stands two frames later.
    `page.sweep(key=values, ...)` gives each mix of those values with what the page says at it.
    """

    def visit_(path, setting="", **options):
        options = {"reduced_motion": "reduce"} | options
        page = open_page(f"{path.as_uri()}#{setting}", **options)
        page.settle = lambda: page.evaluate(TWO_FRAMES)

        def says(name, topic=None):
            page.settle()
            return page.inner_text(f"[data-name='{name}']" + (f" .{topic}" if topic else ""))

        def sweep(**axes):
            mixes = [dict(zip(axes, mix, strict=True)) for mix in product(*axes.values())]
            return zip(mixes, page.evaluate(SWEEP, mixes), strict=True)

        page.says, page.sweep = says, sweep
        page.settle()
        return page

    return visit_


@pytest.fixture
def case_page(visit, tmp_path):
    """Gives a case and its open page, from a built-in name or the text of a case file."""

    def open_(source, setting="", **options):
        if "\n" in source:
            (tmp_path / "mine.toml").write_text(source, encoding="utf-8")
        case = tb.load(tmp_path / "mine.toml" if "\n" in source else source)
        page = explorer_page(case)
        (tmp_path / "index.html").write_text(render_page(page, [page]), encoding="utf-8")
        return case, visit(tmp_path / "index.html", setting, **options)

    return open_
