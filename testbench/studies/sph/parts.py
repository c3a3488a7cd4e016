"""The parts of an SPH case's section in a report. Each is the work of one job."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import Measured, error_name
from testbench.results.exhibits import Chart, Exhibit, Finding, Panel, Table, series
from testbench.results.records import CaseResult
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.solve import simulate
from testbench.studies.sph import convergence
from testbench.studies.sph.averages import average_exhibits
from testbench.studies.sph.budget import budget_error, budget_exhibits, judge_budget
from testbench.studies.sph.kernels import kernel_exhibits
from testbench.studies.sph.pictures import flow_picture, frame_count, picture
from testbench.studies.sph.stability import measure_stability
from testbench.studies.sph.summary import blank
from testbench.studies.sph.tables import Cell, table
from testbench.studies.sph.units import amount, labelled
from testbench.studies.sph.validation import measured_exhibits, target_findings


def solution_part(settings: Settings, energy: bool = True, filmed: bool = False) -> CaseResult:
    """One run over the whole span: its looks, its budget, and whether it held its water."""
    case, run = settings.case, simulate(settings, threads=1, frames=frame_count(settings, filmed))
    exhibits = budget_exhibits(settings, run) if energy else []
    if run.status != "finished":
        exhibits.append(Finding(f"The run of {run.scheme}", run.message, False))
    elif case.geometry.solids or run.lost:
        exhibits.append(_containment(run))
    values = {name: run.final[name] for name in case.recorded}
    values |= {"budget_error": budget_error(settings, run)} if energy else {}
    exhibits += target_findings(
        case, run, values if run.status == "finished" else dict.fromkeys(values)
    )
    for measured in case.measured:
        if measured.points:
            exhibits += measured_exhibits(case, measured, [run])
    return replace(
        blank(case),
        solution=[flow_picture(case, run, filmed), _histories(case, run)],
        energy=[judge_budget(settings, run)] if energy else [],
        exhibits=exhibits,
    )


def space_part(ladder: Sequence[Settings], clocked: bool) -> CaseResult:
    timed, case = convergence.run_ladder(ladder, clocked=clocked), ladder[0].case
    verdict, runs = convergence.space_convergence(ladder[0], timed), [run for run, _ in timed]
    scheme, finished = runs[0].scheme, [run for run in runs if run.status == "finished"]
    exhibits: list[Exhibit] = [_ladder_table(case, runs, clocked)]
    exhibits += [
        Finding(f"Spacing {run.spacing:.3g} ({scheme})", run.message, False)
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
    errors = {name: runs[-1].errors.get(name) for name in map(error_name, case.exact.entries)}
    exhibits += target_findings(case, runs[-1], {"order": verdict.order, **errors})
    for name in dict.fromkeys(m.quantity for m in case.measured if m.t):
        exhibits.append(_own_convergence(ladder[0], timed, name))
    return replace(blank(case), convergence=[verdict], exhibits=exhibits)


def time_part(ladder: Sequence[Settings]) -> CaseResult:
    verdict = convergence.time_convergence(ladder[0], convergence.run_ladder(ladder, clocked=False))
    return replace(blank(ladder[0].case), convergence=[verdict])


def stability_part(case: SphCase, scheme: str) -> CaseResult:
    return replace(blank(case), stability=[measure_stability(case, scheme)])


def experiment_part(ladder: Sequence[Settings], measured: Measured) -> CaseResult:
    case, runs = ladder[0].case, [simulate(settings, threads=1) for settings in ladder]
    return replace(blank(case), exhibits=measured_exhibits(case, measured, runs))


def averages_part(ladder: Sequence[Settings]) -> CaseResult:
    return replace(blank(ladder[0].case), exhibits=average_exhibits(ladder))


def kernels_part(case: SphCase) -> CaseResult:
    return replace(blank(case), exhibits=kernel_exhibits())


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


def _containment(run: SphRun) -> Finding:
    depth = run.final.get("penetration", 0.0) / run.spacing
    inside = (
        f"The deepest went {depth:.2f} spacings into a solid" if depth else "None entered a solid"
    )
    message = f"{run.lost} of {run.particles} particles left the bounds. {inside}."
    # A solid is at least two spacings thick, so beyond one a particle may be half way through.
    return Finding(f"No particle passes through a solid ({run.scheme})", message, depth < 1)


def _ladder_table(case: SphCase, runs: list[SphRun], clocked: bool) -> Table:
    names = list(dict.fromkeys(name for run in runs for name in run.errors))
    names = names or ["kinetic_energy", *["front"] * case.geometry.free_surface]
    columns = ["spacing", "particles", "steps", "pairs", *["seconds"] * clocked, *names, "lost"]
    rows: list[list[Cell]] = []
    for run in runs:
        final = run.final if run.status == "finished" else {}
        work = run.particles, run.steps, run.pairs, *[run.seconds] * clocked
        rows.append([run.spacing, *work, *map(final.get, names), run.lost])
    end = amount(case, "t", case.horizon, 4)
    caption = f"The runs of {runs[0].scheme} to t = {end}. Pairs are neighbours visited."
    return table(caption, [labelled(case, column) for column in columns], rows)


def _own_convergence(settings: Settings, timed: Sequence[convergence.Timed], name: str) -> Finding:
    def gap(coarse: SphRun, fine: SphRun) -> float:
        size = float(np.abs(fine.quantities[name]).max()) or 1.0
        return convergence.history_gap(coarse, fine, name) / size

    fit = convergence.self_convergence(timed, "spacing", convergence.spatial_order(settings), gap)
    title = f"Self-convergence of {name} ({settings.scheme.name})"
    return Finding(title, f"{fit.verdict.capitalize()}. {fit.message}")
