"""The one-page handout. The layout is in templates/handout.typ."""

import io
import math
from importlib.resources import files

from matplotlib.figure import Figure

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.reporting.figures.fonts import MAX_NAMED_CHARACTERS, Fonts, choose_fonts
from testbench.reporting.figures.painting import report_style
from testbench.reporting.formats.typesetting import compile_pdf, typeset_equations
from testbench.reporting.style import INK
from testbench.reporting.wording import printable
from testbench.results.records import Equation
from testbench.teaching.comparison import MethodComparison
from testbench.teaching.page import Page, method_title
from testbench.teaching.presentation import axis_label, presentation_of
from testbench.teaching.reference_curve import (
    hide_far_values,
    limits_around_reference,
    reference_curve,
)
from testbench.teaching.update_code import update_code

MAX_EQUATIONS = 4
"""The equations share one line, so they are left out if there are more than this."""
MAX_CODE_LISTINGS = 3
"""The update code of this many methods is shown side by side."""
MAX_PLOTTED_RUNS = 6
"""Of more runs than this, only the last are plotted."""
QUESTIONS = [
    "Halve dt. What happens to forward Euler's error? Does its stability change?",
    "Find a run that is stable but wrong. How would you notice without the true solution?",
    "Which method would you choose for this problem, with what dt, and why?",
]


def make_handout(
    case: OdeCase, comparison: MethodComparison, page: Page, introduction: str
) -> tuple[bytes, list[str]]:
    """Return the PDF that goes with a page, and any warnings about its fonts."""
    parameters = [f"{name} = {value:g}" for name, value in case.parameters.items()]
    initial = [f"{name} = {y:g}" for name, y in zip(case.states, case.initial, strict=True)]
    texts = {
        "title": _shorten(page.title, 90),
        "introduction": _shorten(introduction, 480),
        "parameters": _shorten(f"Parameters: {', '.join(parameters)}.", 160) if parameters else "",
        "initial": _shorten(f"Initial values: {', '.join(initial)}.", 160),
    }
    methods = list(dict.fromkeys(run.method for run in comparison.runs))[:MAX_CODE_LISTINGS]
    code = [[method_title(method.name), printable(update_code(method, case))] for method in methods]
    all_text = "".join([*texts.values(), *case.states, *case.file.units.values(), str(code)])
    fonts = choose_fonts(all_text)
    formulas = _typeset_derivatives(case, fonts)
    colours = {str(method["name"]): str(method["colour"]) for method in page.methods}
    reference = reference_curve(case)
    data = {
        **texts,
        "fonts": fonts.families,
        "code": code,
        "figure": _runs_svg(case, comparison, reference, colours, fonts),
        "hasReference": bool(reference[0].size),
        "columns": comparison.columns,
        "rows": comparison.rows,
        "note": comparison.note,
        "questions": QUESTIONS,
    }
    template = (files(__package__) / "templates" / "handout.typ").read_text(encoding="utf-8")
    warnings = []
    if fonts.missing:
        warnings.append(
            f"No installed font has {fonts.missing[:MAX_NAMED_CHARACTERS]}, so the handout shows "
            "boxes instead. Install a font that has these characters, and run the command again."
        )
    return compile_pdf(template, formulas, data, fonts), warnings


def _typeset_derivatives(case: OdeCase, fonts: Fonts) -> list[str]:
    """Return all the equations as typst maths, or none if they are too many or one is too long."""
    equations = [Equation("derivative", *item) for item in case.file.derivatives.items()]
    if len(equations) > MAX_EQUATIONS:
        return []
    groups = typeset_equations({0: equations}, fonts)[0]
    sources = [line.source for group in groups for line in group.lines if line.source]
    return sources if len(sources) == len(equations) else []


def _shorten(text: str, max_length: int) -> str:
    """Return the text on one line, cut short with an ellipsis if it is too long."""
    text = printable(" ".join(text.split()))
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def _runs_svg(
    case: OdeCase,
    comparison: MethodComparison,
    reference: tuple[Floats, Floats],
    colours: dict[str, str],
    fonts: Fonts,
) -> str:
    """Return a figure with a panel for each run, which shows one state beside the reference."""
    state = presentation_of(case).main_state
    reference_t, reference_y = reference
    runs = comparison.runs[-MAX_PLOTTED_RUNS:]
    columns = 2 if len(runs) in (2, 4) else 3
    rows = math.ceil(len(runs) / columns)
    limits = limits_around_reference(reference_y[state], [run.solution.y[state] for run in runs])
    with report_style(fonts.families):
        figure = Figure((7, 0.35 + 1.3 * rows), layout="constrained")
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, run in zip(panels, runs, strict=False):
            values = hide_far_values(run.solution.y[state], limits)
            axes.plot(run.solution.t, values, color=colours[run.method.name], lw=1)
            axes.plot(reference_t, reference_y[state], color=INK, lw=0.5, dashes=(3, 2))
            axes.set(xlim=case.span, ylim=limits)
            title = f"{method_title(run.method.name)}, dt = {run.dt:g}"
            axes.set_title(_shorten(title, 36), size=8.5)
        for axes in panels[len(runs) :]:
            axes.set_visible(False)
        figure.supxlabel(_shorten(axis_label(case, "t"), 30), size=8)
        figure.supylabel(_shorten(axis_label(case, case.states[state]), 30), size=8)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg")
    return buffer.getvalue()
