"""Running typst, and using it to set a case's equations."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import typst

from testbench.reporting.figures.fonts import FOLDER, Fonts
from testbench.reporting.maths import typeset
from testbench.results.records import Equation

WIDEST = 540.0
"""In points. A formula up to this is shrunk to fit the page; a wider one is shown as text."""
_TITLES = {
    "derivative": "Equations",
    "other": "Model",
    "definition": "where",
    "initial": "Initially",
    "event": "Events",
    "exact": "Exact",
    "invariant": "Invariants",
}
_PLAIN = {"derivative": "d{}/dt = ", "initial": "{}(t0) = ", "exact": "{}(t) = ", "event": ""}
_A_PAGE_EACH = """
#set page(width: auto, height: auto, margin: 2pt, fill: none)
#set text(size: 10pt, top-edge: "bounds", bottom-edge: "bounds")
#formulas.map(box).join(pagebreak())
"""


@dataclass(frozen=True)
class Line:
    before: str
    text: str
    """The formula in plain text, which is shown if `source` is empty."""
    note: str
    source: str = ""
    svg: str = ""
    width: float = 0.0


@dataclass(frozen=True)
class Group:
    title: str
    lines: list[Line]


def run_typst(
    body: str, formulas: Sequence[str], data: object, fonts: Fonts, form: Literal["pdf", "svg"]
) -> Any:
    """Compile `body`, which sees `formulas` and `data`. Users' text travels only in `data`."""
    prelude = f"#let formulas = ({''.join(f'$display({each})$,' for each in formulas)})\n"
    prelude += "#let data = json(bytes(sys.inputs.data))\n"
    return typst.compile(  # type: ignore[misc]
        (prelude + body).encode(),
        format=form,
        sys_inputs={"data": json.dumps(data)},
        font_paths=[FOLDER],
        # The system's fonts are slow to list, and would make the output differ between machines.
        ignore_system_fonts=len(fonts.families) == 1,
    )


def set_equations(blocks: dict[int, list[Equation]], fonts: Fonts) -> dict[int, list[Group]]:
    groups = {key: _groups(equations) for key, equations in blocks.items()}
    every = [group for each in groups.values() for group in each]
    sources = list(dict.fromkeys(line.source for g in every for line in g.lines if line.source))
    pages = run_typst(_A_PAGE_EACH, sources, None, fonts, "svg") if sources else []
    drawn = dict(zip(sources, [pages] if isinstance(pages, bytes) else pages, strict=True))
    for group in every:
        group.lines[:] = [_fitted(x, drawn.get(x.source, b"").decode()) for x in group.lines]
    return groups


def _groups(equations: list[Equation]) -> list[Group]:
    states = {equation.name for equation in equations if equation.section == "derivative"}
    groups = [
        Group(title, [_line(each, states) for each in equations if each.section == section])
        for section, title in _TITLES.items()
    ]
    return [group for group in groups if group.lines]


def _line(equation: Equation, states: set[str]) -> Line:
    left = _PLAIN.get(equation.section, "{} = ").format(equation.name) if equation.name else ""
    before = f"{equation.name}:" if equation.section == "event" and equation.name else ""
    return Line(before, left + equation.formula, equation.note, typeset(equation, states) or "")


def _fitted(line: Line, svg: str) -> Line:
    found = re.search(r'<svg[^>]* width="([\d.]+)', svg)
    if not found or float(found[1]) > WIDEST:
        return replace(line, source="")
    return replace(line, svg=svg, width=float(found[1]))
