"""The parts of a report on a tank that show its runs: one run, or a ladder."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.exhibits.sph.budget import budget_exhibits
from testbench.exhibits.sph.kernels import kernel_exhibits
from testbench.exhibits.sph.pictures import flow_picture, particle_picture
from testbench.exhibits.sph.tables import Cell, rounded_table
from testbench.exhibits.statements import unfinished_run_statement
from testbench.experiments.sph.scheme import frame_count
from testbench.experiments.sph.units import label_with_unit, with_unit
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.quantities import LOADS
from testbench.results.exhibits import (
    METHOD,
    Chart,
    Exhibit,
    Panel,
    Statement,
    Table,
    remark,
    series,
)
from testbench.results.records import CaseResult
from testbench.sentences import tanks as tank_sentences
from testbench.sentences.phrases import listed
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.solve import simulate


def solve_and_show(settings: Settings, filmed: bool = False) -> CaseResult:
    """Make a run only to show it, and so without its energy budget."""
    run = simulate(settings, threads=1, frames=frame_count(settings, filmed))
    return run_section(settings.case, run, filmed, with_budget=False)


def run_section(case: SphCase, run: SphRun, filmed: bool, with_budget: bool) -> CaseResult:
    """Show one run over all of the span: its flow, its budget, and any water that it lost."""
    exhibits = budget_exhibits(case, run) if with_budget else []
    if run.status != "finished":
        exhibits.append(
            unfinished_run_statement(f"The run of {METHOD}", run.message).of(run.scheme)
        )
    elif run.lost:
        exhibits.append(_lost_particles_remark(case, run))
    solution: list[Exhibit] = [flow_picture(case, run, filmed), _history_chart(case, run)]
    return CaseResult(case.name, solution=solution, exhibits=exhibits)


def ladder_section(case: SphCase, runs: Sequence[SphRun]) -> CaseResult:
    """Show a scheme's runs at each spacing: a table, and the final pressure and speed."""
    exhibits: list[Exhibit] = [_ladder_table(case, runs)]
    frames = []
    for run in runs:
        if run.status == "finished":
            title = f"dx = {with_unit(case, 'spacing', run.spacing)}"
            frames.append((title, run.spacing, run.last))
        else:
            exhibits.append(
                unfinished_run_statement(f"Spacing {run.spacing:.3g} ({METHOD})", run.message)
            )
    if frames:
        when = with_unit(case, "t", case.horizon, 4)
        for field in ("pressure", "speed"):
            caption = f"The {field} by {METHOD} at t = {when}, at each spacing."
            exhibits.append(particle_picture(case, caption, field, frames))
    return CaseResult(case.name, exhibits=[exhibit.of(runs[0].scheme) for exhibit in exhibits])


def kernel_section(case: SphCase) -> CaseResult:
    return CaseResult(case.name, exhibits=kernel_exhibits())


def _history_chart(case: SphCase, run: SphRun) -> Chart:
    """Return the kinetic energy against time, and each quantity that the case names."""
    exact = case.exact.histories(run.t)
    names = ["kinetic_energy", *exact, *(gauge.name for gauge in case.quantities)]
    names += case.file.study.averages
    has_only_energy = len(names) == 1
    names += [measured.quantity for measured in case.measured if measured.t]
    if has_only_energy:
        names.append("max_speed")
    panels = []
    for name in dict.fromkeys(names):
        curves = [series(METHOD, *_history(run, name)).of(run.scheme)]
        if name in exact:
            curves.append(series("exact", run.t, exact[name], "reference"))
        panels.append(Panel(label_with_unit(case, "t"), label_with_unit(case, name), curves))
    caption = f"Quantities by {METHOD}, for a unit of depth."
    if loads := [name for name in LOADS if name in names]:
        caption += f" Each value of the {listed(loads)} is the mean since the one before."
    return Chart(caption, panels + _exact_profile_panels(case, run)).of(run.scheme)


def _history(run: SphRun, name: str) -> tuple[Floats, Floats]:
    """Return the times and the values of a quantity.

    A load is taken from its integral over the steps, as its average is. Its samples miss pressure
    waves, and under leapfrog they do not see the solids where the steps do.
    """
    if name not in LOADS:
        return run.t, run.quantities[name]
    integral = run.impulse if name == "torque" else run.quantities["work"]
    return run.t[1:], np.diff(integral) / np.diff(run.t)


def _exact_profile_panels(case: SphCase, run: SphRun) -> list[Panel]:
    """Return the exact field that varies most along an upright line, and the particles on it."""
    if "velocity_error" in run.errors:
        names = ["u", "v"]
    elif "pressure_error" in run.errors:
        names = ["p"]
    else:
        return []
    frame, box = run.last, case.geometry.fluid_box
    x = box.centre.real + 0.1 * box.width  # off any axis of symmetry
    on_line = np.flatnonzero(np.abs(frame.x - x) <= run.spacing / 2)
    if not len(on_line):
        return []
    on_line = on_line[frame.y[on_line].argsort()]
    y = frame.y[on_line]
    exact = case.exact.fields(frame.x[on_line] + 1j * y, frame.t)
    name = max(names, key=lambda name: np.ptp(exact[name]))
    gaps = np.flatnonzero(np.diff(y) > 5 * run.spacing) + 1  # where the line crosses a body
    broken_y, broken_exact = np.insert(y, gaps, np.nan), np.insert(exact[name], gaps, np.nan)
    curves = [
        series(METHOD, y, getattr(frame, name)[on_line], "marks").of(run.scheme),
        series("exact", broken_y, broken_exact, "reference"),
    ]
    label = label_with_unit(case, name, f"final {name} near x = {x:.3g}")
    return [Panel(label_with_unit(case, "y"), label, curves)]


def _lost_particles_remark(case: SphCase, run: SphRun) -> Statement:
    """Count the lost particles, and blame the open sides unless some may have crossed a wall."""
    walls_held = run.final.get("penetration", 0.0) < run.spacing
    open_sides: list[str] = list(case.file.tank.open) if case.file.tank and walls_held else []
    message = tank_sentences.particles_lost(run.lost, run.particles, open_sides)
    return remark(f"Lost particles ({METHOD})", message).of(run.scheme)


def _ladder_table(case: SphCase, runs: Sequence[SphRun]) -> Table:
    """Return each run's work and its errors, or with no exact solution its final quantities."""
    names = list(dict.fromkeys(name for run in runs for name in run.errors))
    if not names:
        names = ["kinetic_energy", "front"] if case.geometry.free_surface else ["kinetic_energy"]
    columns = ["spacing", "particles", "steps", "pairs", *names, "lost"]
    rows: list[list[Cell]] = []
    for run in runs:
        final = run.final if run.status == "finished" else {}
        work = run.particles, run.steps, run.pairs
        rows.append([run.spacing, *work, *map(final.get, names), run.lost])
    end = with_unit(case, "t", case.horizon, 4)
    caption = f"The runs of {METHOD} to t = {end}. Pairs are neighbours visited."
    return rounded_table(caption, [label_with_unit(case, column) for column in columns], rows)
