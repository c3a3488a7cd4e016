"""A single run as Jupyter shows it."""

from typing import Literal

import numpy as np

from testbench.analysis.outline import outline
from testbench.base.arrays import Floats
from testbench.exhibits.sph.pictures import picture
from testbench.exhibits.statements import unfinished
from testbench.experiments.sph.units import labelled
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.reporting.notebook import to_html
from testbench.reporting.wording import count, number
from testbench.results.exhibits import Chart, Panel, Statement, remark, series
from testbench.results.records import COMPLETED
from testbench.solvers.ode.run import Run
from testbench.solvers.sph.run import SphRun
from testbench.teaching.staging import label, staging_of
from testbench.teaching.truth import true_curve

Curve = tuple[str, Literal["computed", "reference"], Floats, Floats]

MOST_PANELS = 3
JUDGED_VALUES = 300_000
"""After more steps times states than this, showing a run does not wait for its reference."""


def ode_html(case: OdeCase, run: Run) -> str:
    judged = run.steps * len(case.states) <= JUDGED_VALUES
    t, y = true_curve(case) if judged else (np.empty(0), run._solution.y[:, :0])
    curves: list[Curve] = [("reference", "reference", t, y)] if len(t) else []
    curves.append((run.method, "computed", run.t, run._solution.y))
    panels = [_plane(case, pair, curves) for pair in staging_of(case).planes[:1]]
    shown = case.states[: MOST_PANELS - len(panels)]
    for i, state in enumerate(shown):
        lines = [outline(name, t, y[i], role, 800) for name, role, t, y in curves]
        panels.append(Panel(label(case, "t"), label(case, state), lines))
    facts = [run.message, f"{count(run.steps, 'step')}, {count(run.evaluations, 'evaluation')}."]
    if judged and run.error is not None:
        facts.append(f"The largest error is {number(run.error)} times the solution's size.")
    heading = _heading(f"{case.title}, by {run.method}", " ".join(facts), run.status)
    caption = "" if shown == case.states else "The first states; to_frame() has them all."
    return to_html([heading, Chart(caption, panels)])


def _plane(case: OdeCase, pair: tuple[int, int], curves: list[Curve]) -> Panel:
    lines = []
    for name, role, t, y in curves:
        few = y[:, :: len(t) // 3000 + 1]
        lines.append(series(name, few[pair[0]], few[pair[1]], role))
    across, up = (label(case, case.states[i]) for i in pair)
    return Panel(across, up, lines, equal_axes=True)


def sph_html(case: SphCase, run: SphRun) -> str:
    facts = f"{run.message} {count(run.particles, 'particle')}, {count(run.steps, 'step')}."
    last = [(f"t = {run.last.t:.4g}", run.spacing, run.last)]
    energy = [series(run.scheme, run.t, run.quantities["kinetic_energy"])]
    return to_html(
        [
            _heading(f"{case.title}, by {run.scheme}", facts, run.status),
            *([picture(case, "The fluid at the end.", "speed", last)] if len(run.last.x) else []),
            Chart("", [Panel(labelled(case, "t"), labelled(case, "kinetic_energy"), energy)]),
        ]
    )


def _heading(title: str, facts: str, status: str) -> Statement:
    return remark(title, facts) if status in COMPLETED else unfinished(title, facts)
