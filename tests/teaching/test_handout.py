import io

import pytest
from pypdf import PdfReader

import testbench as tb
from testbench.teaching.comparison import compare_methods
from testbench.teaching.handout import make_handout


@pytest.mark.slow
def test_the_lessons_handout_is_one_page_with_the_code_and_the_table(site):
    (page,) = PdfReader(site / "handout.pdf").pages
    text = page.extract_text()
    for part in ("Euler diverges", "v += dt*a", "20959", "unstable: over 0.2", "Predict"):
        assert part in text


def test_long_and_odd_text_stays_text_on_one_page():
    case, title = tb.load("pendulum"), '#read("x") $a$ *b*'
    pdf, _ = make_handout(case, compare_methods(case), title, "word " * 5000)
    (page,) = PdfReader(io.BytesIO(pdf)).pages
    assert title in page.extract_text()
