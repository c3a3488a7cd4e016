"""A table as CSV, Markdown and LaTeX."""

import re

from testbench.reporting.document import Paragraph, Table, Text
from testbench.reporting.maths import GREEK
from testbench.reporting.wording import SUPERSCRIPTS
from testbench.results.tables import to_csv

_FROM_SUPERSCRIPTS = {above: plain for plain, above in SUPERSCRIPTS.items()}
_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},
    **{letter: f"$\\{name}$" for name, letter in GREEK.items() if name.islower()},
    **{
        GREEK[name]: f"$\\{name}$"
        for name in ("Gamma", "Delta", "Theta", "Lambda", "Sigma", "Phi", "Omega")
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\u00a0": "~",
    "\n": " ",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "·": r"$\cdot$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "∝": r"$\propto$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "µ": r"$\mu$",
    "→": r"$\to$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "↗": r"$\nearrow$",
    "↘": r"$\searrow$",
    "✓": r"$\surd$",
    "✗": r"$\times$",
    **{chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)},
}


def as_csv(table: Table) -> str:
    """Numbers at full precision, with no unit or sign of a verdict in their cells."""
    rows = [[_datum(cell) for cell in row.cells] for row in table.rows]
    notes = [[_flat(note), *[None] * (len(table.columns) - 1)] for note in table.notes]
    return to_csv(
        table.columns, [*rows, *notes] if table.columns else [[_flat(x)] for x in table.notes]
    )


def _datum(cell: Text) -> object:
    return cell.text.replace("\u00a0", " ") if cell.value is None else cell.value


def _flat(note: Paragraph) -> str:
    return "".join(run.text for run in note.runs)


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rules = ["---:" if each == "number" else "---" for each in table.alignments()]
    rows = [line([_markdown(cell.text) for cell in row.cells]) for row in table.rows]
    grid = "\n".join([line([*map(_markdown, table.columns)]), line(rules), *rows]) if rows else ""
    parts = [
        f"Table: {_markdown(table.caption)}",
        grid,
        *(_markdown(_flat(x)) for x in table.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&#!])", r"\\\1", text).replace("\n", " ")


def as_latex(table: Table) -> str:
    """A float that needs only the booktabs and tabularx packages."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    kinds = {"name": "l", "number": "r", "prose": r">{\raggedright\arraybackslash}X"}
    columns = "".join(kinds[each] for each in table.alignments())
    if table.matrix:
        columns = "l" + r">{\centering\arraybackslash}X" * (len(table.columns) - 1)
    name, width = ("tabularx", r"{\linewidth}") if "X" in columns else ("tabular", "")
    grid = [
        rf"\begin{{{name}}}{width}{{{columns}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *(line([cell.text for cell in row.cells]) for row in table.rows),
        r"\bottomrule",
        rf"\end{{{name}}}",
    ]
    lines = [
        r"% Needs \usepackage{booktabs,tabularx}",
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_latex(table.caption)}}}",
        rf"\label{{tab:{table.anchor}}}",
        *(grid if table.rows else []),
        *(rf"\par {_latex(_flat(note))}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in text)
    escaped = re.sub(r"-(?=-)", "-{}", escaped)
    return re.sub(
        "[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda x: f"$^{{{x[0].translate(_FROM_SUPERSCRIPTS)}}}$", escaped
    )
