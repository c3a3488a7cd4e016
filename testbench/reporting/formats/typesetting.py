"""Running typst, and using it to typeset a case's equations."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import typst

from testbench.reporting.figures.fonts import BUNDLED_FONT_FOLDER, Fonts
from testbench.reporting.maths import typeset
from testbench.results.records import Equation

MAX_FORMULA_WIDTH = 540.0
"""A formula up to this many points wide is shrunk to fit the page. A wider one is shown as text."""
_SECTION_TITLES = {
    "derivative": "Equations",
    "other": "Model",
    "definition": "where",
    "initial": "Initially",
    "event": "Events",
    "exact": "Exact",
    "invariant": "Invariants",
}
_PLAIN_LEFT_SIDES = {
    "derivative": "d{}/dt = ",
    "initial": "{}(t0) = ",
    "exact": "{}(t) = ",
    "event": "",
}
_ONE_FORMULA_PER_PAGE = """
#set page(width: auto, height: auto, margin: 2pt, fill: none)
#set text(size: 10pt, top-edge: "bounds", bottom-edge: "bounds")
#formulas.map(box).join(pagebreak())
"""


@dataclass(frozen=True)
class EquationLine:
    """One equation as a report shows it."""

    label: str
    """What goes before the formula, which for an event is its name."""
    text: str
    """The formula in plain text, which is shown if there is no `source`."""
    note: str
    source: str | None = None
    """The formula as typst maths, or None if it does not parse or is too wide."""
    svg: str | None = None
    width: float | None = None
    """The width of the typeset formula, in points."""


@dataclass(frozen=True)
class EquationGroup:
    """The equations of one kind, such as the initial values."""

    title: str
    lines: list[EquationLine]


def compile_pdf(template: str, formulas: Sequence[str], data: object, fonts: Fonts) -> bytes:
    """Compile a template, which sees `formulas` and `data`. Users' text travels only in `data`."""
    (pdf,) = _run_typst(template, formulas, data, fonts, "pdf")
    return pdf


def _run_typst(
    template: str,
    formulas: Sequence[str],
    data: object,
    fonts: Fonts,
    output_format: Literal["pdf", "svg"],
) -> list[bytes]:
    """Return the files that typst writes: one PDF, or an SVG for each page."""
    prelude = f"#let formulas = ({''.join(f'$display({formula})$,' for formula in formulas)})\n"
    prelude += "#let data = json(bytes(sys.inputs.data))\n"
    output = typst.compile(  # type: ignore[misc]
        (prelude + template).encode(),
        format=output_format,
        sys_inputs={"data": json.dumps(data)},
        font_paths=[BUNDLED_FONT_FOLDER],
        # The system's fonts are slow to list, and would make the output differ between machines.
        ignore_system_fonts=len(fonts.families) == 1,
    )
    return [output] if isinstance(output, bytes) else output


def typeset_equations(
    blocks: dict[int, list[Equation]], fonts: Fonts
) -> dict[int, list[EquationGroup]]:
    """Group and typeset each block's equations, with a single run of typst for all of them."""
    groups_by_block = {key: _group_equations(equations) for key, equations in blocks.items()}
    all_groups = [group for groups in groups_by_block.values() for group in groups]
    sources = list(
        dict.fromkeys(line.source for group in all_groups for line in group.lines if line.source)
    )
    pages = _run_typst(_ONE_FORMULA_PER_PAGE, sources, None, fonts, "svg") if sources else []
    svgs = {source: page.decode() for source, page in zip(sources, pages, strict=True)}
    for group in all_groups:
        for i, line in enumerate(group.lines):
            if line.source:
                group.lines[i] = _attach_svg(line, svgs[line.source])
    return groups_by_block


def _group_equations(equations: list[Equation]) -> list[EquationGroup]:
    states = {
        equation.name for equation in equations if equation.section in ("derivative", "initial")
    }
    groups = []
    for section, title in _SECTION_TITLES.items():
        lines = [
            _equation_line(equation, states)
            for equation in equations
            if equation.section == section
        ]
        if lines:
            groups.append(EquationGroup(title, lines))
    return groups


def _equation_line(equation: Equation, states: set[str]) -> EquationLine:
    text = equation.formula
    if equation.name:
        text = _PLAIN_LEFT_SIDES.get(equation.section, "{} = ").format(equation.name) + text
    label = f"{equation.name}:" if equation.section == "event" and equation.name else ""
    return EquationLine(label, text, equation.note, typeset(equation, states))


def _attach_svg(line: EquationLine, svg: str) -> EquationLine:
    """Return the line with its typeset form or, if that is too wide, as plain text only."""
    match = re.search(r'<svg[^>]* width="([\d.]+)', svg)
    if not match or float(match[1]) > MAX_FORMULA_WIDTH:
        return replace(line, source=None)
    return replace(line, svg=svg, width=float(match[1]))
