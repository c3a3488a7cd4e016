"""Exported tables, compiled by LaTeX."""

import os
import re
import shutil
import subprocess

import pytest

from testbench.reporting.document import Row, Table, Text
from testbench.reporting.formats.latex import table_to_latex

MESSAGE = "It gains 0.0333 of its starting value; at small steps this goes as dt to the power 2.3. "
NAME = "MY_VERY_LONG_SOLVER_NAME_WITH_NO_BREAK_WWWW.EXE"


def make_table(name, columns, cells, count):
    rows = [Row([Text(f"row{i}x"), *map(Text, cells)]) for i in range(count)]
    return Table(name, "A caption.", ["Method", *columns], rows)


def test_every_table_fits_the_page_and_keeps_its_rows(report, tmp_path, pdf_pages):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not on the PATH")
    tables = [
        make_table("long", ["Verdict", "Finding"], ["↗\u00a0growing", 3 * MESSAGE], 22),
        make_table("tall", ["Error"], ["1.25×10⁻¹²"], 120),
        make_table("wide", ["circular-rotation"] * 14, ["✓\u00a0tolerance"] * 14, 3),
        make_table("names", [NAME] * 3, [NAME] * 3, 2),
    ]
    texts = [path.read_text(encoding="utf-8") for path in (report / "export").glob("*.tex")]
    texts += map(table_to_latex, tables)
    needs = {re.search(r"\\usepackage\S+", text)[0] for text in texts}
    body = "\\clearpage\n".join(texts)
    source = rf"\documentclass{{article}}{''.join(needs)}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall("Overfull.*|Float too large.*", done.stdout) == []
    text = "".join(pdf_pages(tmp_path / "paper.pdf"))
    assert (text.count("row21x"), text.count("row119x")) == (2, 1)
