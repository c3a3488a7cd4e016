"""The one-page handout. The layout is in templates/handout.typ."""

import io
from importlib.resources import files

from matplotlib.figure import Figure

from testbench.problems.ode.case import OdeCase
from testbench.reporting.figures.fonts import Fonts, choose
from testbench.reporting.figures.painting import settings
from testbench.reporting.formats.typesetting import run_typst, set_equations
from testbench.reporting.style import INK, style_of
from testbench.reporting.wording import printable
from testbench.results.records import Equation
from testbench.teaching.comparison import Comparison
from testbench.teaching.page import title_of
from testbench.teaching.staging import label, staging_of
from testbench.teaching.truth import bounded, true_curve, view
from testbench.teaching.update_code import update_code

MOST_EQUATIONS = 4
MOST_PANELS = 6
QUESTIONS = [
    "Halve dt. What happens to forward Euler's error? Does its stability change?",
    "Find a run that is stable and wrong. How would you notice without the true solution?",
    "Which method would you choose for this problem, with what dt, and why?",
]


def handout(
    case: OdeCase, comparison: Comparison, title: str, lead: str
) -> tuple[bytes, list[str]]:
    """The PDF, and warnings about it."""
    methods = list(dict.fromkeys(trial.method for trial in comparison.trials))[:3]
    values = [f"{name} = {value:g}" for name, value in case.parameters.items()]
    starts = [f"{name} = {y:g}" for name, y in zip(case.states, case.initial, strict=True)]
    texts = {
        "title": _short(title, 90),
        "lead": _short(lead, 480),
        "given": _short(f"With {', '.join(values)}.", 160) if values else "",
        "start": _short(f"Starts from {', '.join(starts)}.", 160),
    }
    code = [[title_of(each.name), printable(update_code(each, case))] for each in methods]
    fonts = choose("".join([*texts.values(), *case.states, *case.file.units.values(), str(code)]))
    equations = [Equation("derivative", *line) for line in case.file.derivatives.items()]
    groups = set_equations({0: equations}, fonts)[0] if len(equations) <= MOST_EQUATIONS else []
    lines = [line for group in groups for line in group.lines]
    formulas = [line.source for line in lines] if all(line.source for line in lines) else []
    data = {
        **texts,
        "fonts": fonts.families,
        "code": code,
        "figure": _figure(case, comparison, fonts),
        "columns": comparison.columns,
        "rows": comparison.rows,
        "note": comparison.note,
        "questions": QUESTIONS,
    }
    template = (files(__package__) / "templates" / "handout.typ").read_text(encoding="utf-8")
    warnings = [f"No installed font has {fonts.missing[:5]}, so the handout shows boxes instead."]
    return run_typst(template, formulas, data, fonts, "pdf"), warnings if fonts.missing else []


def _short(text: str, most: int) -> str:
    text = printable(" ".join(text.split()))
    return text if len(text) <= most else text[: most - 1] + "…"


def _figure(case: OdeCase, comparison: Comparison, fonts: Fonts) -> str:
    i, (t, y) = staging_of(case).state, true_curve(case)
    trials = (
        comparison.trials[-MOST_PANELS:]
        if len(comparison.trials) > MOST_PANELS
        else comparison.trials
    )
    columns = 2 if len(trials) in (2, 4) else 3
    rows = -(-len(trials) // columns)
    limits = view(y[i], [trial.solution.y[i] for trial in trials], room=1.5)
    with settings(fonts.families):
        sheet = Figure((7, 0.35 + 1.3 * rows), layout="constrained")
        grid = sheet.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, trial in zip(grid, trials, strict=False):
            name, solution = trial.method.name, trial.solution
            axes.plot(solution.t, bounded(solution.y[i], limits), color=style_of(name).colour, lw=1)
            axes.plot(t, y[i], color=INK, lw=0.5, dashes=(3, 2))
            axes.set(xlim=case.span, ylim=limits)
            axes.set_title(_short(f"{title_of(name)}, dt = {trial.dt:g}", 36), size=8.5)
        for axes in grid[len(trials) :]:
            axes.set_visible(False)
        sheet.supxlabel(_short(label(case, "t"), 30), size=8)
        sheet.supylabel(_short(label(case, case.states[i]), 30), size=8)
        sheet.savefig(drawing := io.StringIO(), format="svg")
    return drawing.getvalue()
