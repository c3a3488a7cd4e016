import io
from dataclasses import replace

import pytest
from pypdf import PdfReader

import testbench as tb
from testbench.teaching.comparison import compare_methods
from testbench.teaching.explorer import explorer_page
from testbench.teaching.handout import make_handout


@pytest.mark.slow
def test_the_lessons_handout_is_one_page_with_the_code_and_the_table(site):
    (page,) = PdfReader(site / "handout.pdf").pages
    text = page.extract_text()
    for part in ("Euler diverges", "v += dt*a", "20959", "unstable: over 0.2", "Predict"):
        assert part in text


def test_the_handout_draws_each_method_in_its_pages_colour(monkeypatch, make_case):
    monkeypatch.setattr("testbench.teaching.handout.compile_pdf", lambda _, __, data, ___: data)
    case = make_case((0, 4), top='method = "heun"\ndt = 0.1', y=("-y", 1))
    lesson, comparison = explorer_page(case), compare_methods(case)
    data, _ = make_handout(case, comparison, lesson, "")
    colours = {method["name"]: method["colour"] for method in lesson.methods}
    assert len(set(colours.values())) == len(colours)
    for name in ("backward-euler", "heun"):
        assert f"stroke: {colours[name]}" in data["figure"]


def test_long_and_odd_text_stays_text_on_one_page():
    case, title = tb.load("pendulum"), '#read("x") $a$ *b*'
    lesson = replace(explorer_page(case), title=title)
    pdf, _ = make_handout(case, compare_methods(case), lesson, "word " * 5000)
    (page,) = PdfReader(io.BytesIO(pdf)).pages
    assert title in page.extract_text()
