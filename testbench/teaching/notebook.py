"""A single run as HTML for a Jupyter notebook."""

from typing import Literal, NamedTuple

from testbench.analysis.outline import outline
from testbench.base.arrays import Floats
from testbench.exhibits.sph.pictures import particle_picture
from testbench.exhibits.statements import unfinished_run_statement
from testbench.experiments.sph.units import label_with_unit
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.reporting.notebook import to_html
from testbench.reporting.wording import format_number
from testbench.results.exhibits import Chart, Exhibit, Panel, Statement, remark, series
from testbench.results.records import COMPLETED
from testbench.sentences.phrases import counted
from testbench.solvers.ode.run import Run
from testbench.solvers.sph.run import SphRun
from testbench.teaching.presentation import axis_label, presentation_of
from testbench.teaching.reference_curve import reference_curve

MAX_NOTEBOOK_PANELS = 3
"""A run is shown in at most this many panels, so further states are left out."""
MAX_VALUES_FOR_REFERENCE = 300_000
"""A run with more steps times states than this is shown without waiting for its reference."""
MAX_PLANE_POINTS = 3000
"""A path in a plane is thinned to at most this many points."""


class _Trajectory(NamedTuple):
    """A solution to draw. `y` has a row for each state."""

    label: str
    role: Literal["computed", "reference"]
    t: Floats
    y: Floats


def ode_html(case: OdeCase, run: Run) -> str:
    """Return a summary of the run, and plots of its first states beside the reference."""
    uses_reference = run.steps * len(case.states) <= MAX_VALUES_FOR_REFERENCE
    trajectories = []
    if uses_reference:
        t, y = reference_curve(case)
        if len(t):
            trajectories.append(_Trajectory("reference", "reference", t, y))
    trajectories.append(_Trajectory(run.method, "computed", run.t, run._solution.y))

    panels = [_plane_panel(case, pair, trajectories) for pair in presentation_of(case).planes[:1]]
    shown_states = case.states[: MAX_NOTEBOOK_PANELS - len(panels)]
    for i, state in enumerate(shown_states):
        curves = [outline(label, t, y[i], role, 800) for label, role, t, y in trajectories]
        panels.append(Panel(axis_label(case, "t"), axis_label(case, state), curves))
    caption = ""
    if shown_states != case.states:
        caption = "Only the first states are shown; to_frame() has them all."

    summary = (
        f"{run.message} {counted(run.steps, 'step')}, {counted(run.evaluations, 'evaluation')}."
    )
    if uses_reference and run.error is not None:
        summary += f" The largest error is {format_number(run.error)} times the solution's size."
    heading = _run_statement(f"{case.title}, by {run.method}", summary, run.status)
    return to_html([heading, Chart(caption, panels)])


def _plane_panel(case: OdeCase, pair: tuple[int, int], trajectories: list[_Trajectory]) -> Panel:
    """Return a panel of one state against another, with equal axes."""
    i, j = pair
    curves = []
    for label, role, t, y in trajectories:
        stride = len(t) // MAX_PLANE_POINTS + 1
        curves.append(series(label, y[i, ::stride], y[j, ::stride], role))
    x_label, y_label = axis_label(case, case.states[i]), axis_label(case, case.states[j])
    return Panel(x_label, y_label, curves, equal_axes=True)


def sph_html(case: SphCase, run: SphRun) -> str:
    """Return a summary of the run, a picture of its last frame, and its kinetic energy."""
    summary = f"{run.message} {counted(run.particles, 'particle')}, {counted(run.steps, 'step')}."
    exhibits: list[Exhibit] = [
        _run_statement(f"{case.title}, by {run.scheme}", summary, run.status)
    ]
    if len(run.last.x):
        last_frame = (f"t = {run.last.t:.4g}", run.spacing, run.last)
        exhibits.append(particle_picture(case, "The fluid at the end.", "speed", [last_frame]))
    energy = series(run.scheme, run.t, run.quantities["kinetic_energy"])
    panel = Panel(label_with_unit(case, "t"), label_with_unit(case, "kinetic_energy"), [energy])
    return to_html([*exhibits, Chart("", [panel])])


def _run_statement(title: str, summary: str, status: str) -> Statement:
    return (
        remark(title, summary) if status in COMPLETED else unfinished_run_statement(title, summary)
    )
