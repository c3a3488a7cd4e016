"""What a report shows of a tank, besides its findings."""

from collections.abc import Sequence

import numpy as np

from testbench.exhibits.sph.budget import budget_exhibits
from testbench.exhibits.sph.kernels import kernel_exhibits
from testbench.exhibits.sph.pictures import flow_picture, picture
from testbench.exhibits.sph.tables import Cell, table
from testbench.exhibits.statements import unfinished
from testbench.experiments.sph.scheme import frame_count
from testbench.experiments.sph.units import amount, labelled
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Chart, Exhibit, Panel, Statement, Table, remark, series
from testbench.results.records import CaseResult
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.solve import simulate


def solved(settings: Settings, filmed: bool = False) -> CaseResult:
    run = simulate(settings, threads=1, frames=frame_count(settings, filmed))
    return own_run(settings.case, run, filmed, energy=False)


def own_run(case: SphCase, run: SphRun, filmed: bool, energy: bool) -> CaseResult:
    """One run over the whole span: its looks, its budget, and any water that it lost."""
    exhibits = budget_exhibits(case, run) if energy else []
    if run.status != "finished":
        exhibits.append(unfinished(f"The run of {run.scheme}", run.message))
    elif run.lost:
        exhibits.append(_lost(case, run))
    solution: list[Exhibit] = [flow_picture(case, run, filmed), _histories(case, run)]
    return CaseResult(case.name, solution=solution, exhibits=exhibits)


def spacings(case: SphCase, runs: Sequence[SphRun]) -> CaseResult:
    scheme, finished = runs[0].scheme, [run for run in runs if run.status == "finished"]
    exhibits: list[Exhibit] = [_ladder_table(case, runs)]
    exhibits += [
        unfinished(f"Spacing {run.spacing:.3g} ({scheme})", run.message)
        for run in runs
        if run.status != "finished"
    ]
    shots = [
        (f"dx = {amount(case, 'spacing', run.spacing)}", run.spacing, run.last) for run in finished
    ]
    when = amount(case, "t", case.horizon, 4)
    for field in ("pressure", "speed") if shots else ():
        caption = f"The {field} by {scheme} at t = {when}, at each spacing."
        exhibits.append(picture(case, caption, field, shots))
    return CaseResult(case.name, exhibits=exhibits)


def side_by_side(chosen: Sequence[Settings]) -> CaseResult:
    """Runs of several schemes at the same spacings, on one colour scale."""
    case, runs = chosen[0].case, [simulate(each, threads=1, samples=1) for each in chosen]
    shots = [
        (f"{run.scheme}, dx = {amount(case, 'spacing', run.spacing)}", run.spacing, run.last)
        for run in runs
        if run.status == "finished"
    ]
    caption = f"The pressure by each scheme at t = {amount(case, 't', case.horizon, 4)}."
    return CaseResult(case.name, solution=[picture(case, caption, "pressure", shots)])


def kernels(case: SphCase) -> CaseResult:
    return CaseResult(case.name, exhibits=kernel_exhibits())


def _histories(case: SphCase, run: SphRun) -> Chart:
    exact = case.exact.histories(run.t)
    names = [
        "kinetic_energy",
        *exact,
        *(q.name for q in case.quantities),
        *case.file.study.averages,
    ]
    names += [m.quantity for m in case.measured if m.t] + ["max_speed"] * (len(names) < 2)
    panels = []
    for name in dict.fromkeys(names):
        curves = [series(run.scheme, run.t, run.quantities[name])]
        if name in exact:
            curves.append(series("exact", run.t, exact[name], "reference"))
        panels.append(Panel(labelled(case, "t"), labelled(case, name), curves))
    exhibit = f"Quantities by {run.scheme}, for a unit of depth."
    return Chart(exhibit, panels + _against_exact(case, run))


def _against_exact(case: SphCase, run: SphRun) -> list[Panel]:
    """The exact field that varies most along a line through the fluid, and the particles on it."""
    frame, box = run.last, case.geometry.fluid_box
    names = "uv" if "velocity_error" in run.errors else "p" * ("pressure_error" in run.errors)
    x = box.centre.real + 0.1 * box.width  # off any axis of symmetry
    on_line = np.flatnonzero(np.abs(frame.x - x) <= run.spacing / 2)
    if not names or not len(on_line):
        return []
    on_line = on_line[frame.y[on_line].argsort()]
    y = frame.y[on_line]
    exact = case.exact.fields(frame.x[on_line] + 1j * y, frame.t)
    name = max(names, key=lambda name: np.ptp(exact[name]))
    gaps = np.flatnonzero(np.diff(y) > 5 * run.spacing) + 1  # where the line crosses a body
    curves = [
        series(run.scheme, y, getattr(frame, name)[on_line], "marks"),
        series(
            "exact", np.insert(y, gaps, np.nan), np.insert(exact[name], gaps, np.nan), "reference"
        ),
    ]
    return [
        Panel(labelled(case, "y"), labelled(case, name, f"final {name} near x = {x:.3g}"), curves)
    ]


def _lost(case: SphCase, run: SphRun) -> Statement:
    held = run.final.get("penetration", 0.0) < run.spacing
    sides = " or ".join(case.file.tank.open) if case.file.tank and held else ""
    way = f"splashed over the open {sides} and out of" if sides else "left"
    said = f"{run.lost} of {run.particles} particles {way} the bounds."
    return remark(f"Lost particles ({run.scheme})", said)


def _ladder_table(case: SphCase, runs: Sequence[SphRun]) -> Table:
    names = list(dict.fromkeys(name for run in runs for name in run.errors))
    names = names or ["kinetic_energy", *["front"] * case.geometry.free_surface]
    columns = ["spacing", "particles", "steps", "pairs", *names, "lost"]
    rows: list[list[Cell]] = []
    for run in runs:
        final = run.final if run.status == "finished" else {}
        work = run.particles, run.steps, run.pairs
        rows.append([run.spacing, *work, *map(final.get, names), run.lost])
    end = amount(case, "t", case.horizon, 4)
    caption = f"The runs of {runs[0].scheme} to t = {end}. Pairs are neighbours visited."
    return table(caption, [labelled(case, column) for column in columns], rows)
