import csv

import pytest
from PIL import Image

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure, Table


@pytest.mark.slow
def test_every_figure_and_table_is_exported_in_each_form(results, report):
    forms = {Figure: ("svg", "pdf", "png", "csv"), Table: ("csv", "md", "tex")}
    blocks = [x for x in compose(results).blocks if type(x) in forms and x.caption]
    expected = {f"{x.anchor}.{form}" for x in blocks for form in forms[type(x)]}
    assert {path.name for path in (report / "export").iterdir()} == expected


def test_a_figure_carries_its_legend_and_is_fit_to_print(report, pdf_pages):
    (text,) = pdf_pages(report / "export" / "1-spring-work.pdf")
    assert all(word in text for word in ("euler", "verlet", "rk4", "evaluations", "time(s)"))
    with Image.open(report / "export" / "1-spring-work.png") as picture:
        assert picture.width > 2000


def test_a_table_in_each_form(report):
    def read(suffix):
        return (report / "export" / f"1-spring-runs-2.{suffix}").read_text(encoding="utf-8-sig")

    finest = list(csv.DictReader(read("csv").splitlines()))[-1]
    assert float(finest["Error"]) == 2**-10
    assert "| 0.03125 | 32 | 64 | 32\u00a0µs | 0.000977 | 2.00 | fitted |" in read("md")
    assert r"0.03125 & 32 & 64 & 32~$\mu$s & 0.000977 & 2.00 & fitted \\" in read("tex")
    assert read("tex").isascii()
    heights = (report / "export" / "2-tank-evidence-2.tex").read_text(encoding="utf-8")
    assert r"0.1 & 10$^{-5}$ \\" in heights
