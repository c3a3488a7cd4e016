"""An ODE case's definition, and its own solution against its reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from testbench.analysis.outline import outline
from testbench.base.arrays import Floats
from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.exhibits.statements import unfinished
from testbench.experiments.ode.experiment import OdeExperiment
from testbench.experiments.ode.method import MethodExperiment
from testbench.experiments.ode.printed import PrintedExperiment
from testbench.experiments.ode.stability_map import StabilityMap
from testbench.methods.catalogue import METHODS, objection, own_method
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.schema import MANY, EventSection
from testbench.results.exhibits import (
    Chart,
    Exhibit,
    Panel,
    Series,
    Table,
    finite,
    series,
)
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Equation, Stability
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import MOST_NODE_VALUES, reference_for
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.solution import Solution

MOST_PANELS = 4
MOST_ROWS = 12
CURVE_POINTS = 1000
PROFILES = 4


def jobs(subject: Subject) -> list[Job]:
    solved = any(isinstance(each, MethodExperiment) for each in subject.experiments)
    return [Job(subject.problem.name, 0.3, describe, (subject.problem, solved))]


def of_finding(
    experiment: OdeExperiment, finding: Finding, runs: Sequence[Any]
) -> list[CaseResult]:
    case = experiment.problem
    if isinstance(finding, Stability) and isinstance(experiment, MethodExperiment):
        found = experiment.map
        return (
            [CaseResult(case.name, exhibits=[_map(case, finding.method, found)])] if found else []
        )
    if not (isinstance(finding, Convergence) and isinstance(experiment, PrintedExperiment)):
        return []
    pairs = [(level, run) for level, run in zip(finding.levels, runs, strict=False) if run.table]
    if not pairs:
        return []
    level, run = next((pair for pair in pairs if pair[0].used), pairs[-1])
    setting = f" with {finding.refined} = {level.h:g}" if len(finding.levels) > 1 else ""
    return [
        CaseResult(case.name, solution=[against_reference(case, finding.method + setting, run)])
    ]


def _map(case: OdeCase, method: str, found: StabilityMap) -> Chart:
    (dt, value), stable = np.meshgrid(found.steps, found.values), found.stable
    limits = np.where(found.limits > 0, found.limits, np.nan)
    curves = [
        series(f"{method}: stable", dt[stable], value[stable], "marks"),
        series("unstable", dt[~stable], value[~stable], "marks"),
        series("predicted limit", limits, found.values, "reference"),
    ]
    unit = case.file.units.get("t")
    labels = f"step dt ({unit})" if unit else "step dt", _label(case, found.parameter)
    caption = (
        f"Stability of {method} over dt and {found.parameter}. Each point is judged by the growth "
        "of a disturbance in one step, measured from runs. The line is predicted from the "
        "coefficients."
    )
    return Chart(caption, [Panel(*labels, curves, log_x=True, log_y=bool(found.values[0] > 0))])


def describe(case: OdeCase, solved: bool) -> CaseResult:
    """If `solved`, with a run of the case's own method."""
    method, reference = own_method(case), reference_for(case)
    if not (case.portable or case.method) and reference.solved.stiff:  # it names none of its own
        method = METHODS["radau5"]
    run = _run(case, method) if solved and not objection(method, case) else None
    return CaseResult(
        case.name,
        case.title,
        "ode",
        description=case.description,
        credit=case.file.credit,
        method=method.name if solved else "",
        dt=case.dt if solved else None,
        time_unit=case.file.units.get("t", ""),
        equations=_equations(case),
        parameters=dict(case.parameters),
        units=dict(case.file.units),
        reference=reference.source,
        reference_error=reference.error,
        span=list(case.span),
        error=finite(reference.error_of(run))
        if run and run.completed and not reference.blind
        else None,
        solution=_own_run(case, method, run) if run else [],
    )


def _equations(case: OdeCase) -> list[Equation]:
    file = case.file
    derived = {name: text for name, text in file.parameters.items() if name not in case.parameters}
    initial = file.initial | {
        name: repr(v) for name, v in case.changes.items() if name in file.initial
    }
    lines = [Equation("derivative", *line) for line in file.derivatives.items()]
    lines += [Equation("definition", *line) for line in (derived | file.definitions).items()]
    lines += [Equation("initial", *line) for line in initial.items()]
    lines += [Equation("exact", *line) for line in file.exact.items() if reference_for(case).exact]
    lines += [Equation("invariant", *line) for line in file.invariants.items()]
    lines += [Equation("event", e.name or e.when, e.when, _effect(e)) for e in file.events]
    for name, table in case.equations.tables.items() if isinstance(case, FormulaCase) else ():
        ends = f"from {table.knots[0]:g} to {table.knots[-1]:g}, with between = {table.between}"
        note = f"{len(table.knots):,} samples of {file.tables[name].file}, {ends}"
        lines.append(Equation("other", name, "table", note))
    if file.pair_potential:
        note = f"the potential energy of each pair of the bodies {', '.join(file.bodies)}"
        lines.append(Equation("other", "V", file.pair_potential, note))
    return lines


def _effect(event: EventSection) -> str:
    crossing = {"either": "crosses", "rising": "rises through", "falling": "falls through"}
    effects = [f"{state} becomes {text}" for state, text in event.set.items()]
    effects += ["the run stops"] * event.stop
    return (
        f"when this {crossing[event.direction]} zero, {', '.join(effects) or 'the time is noted'}"
    )


def _label(case: OdeCase, name: str) -> str:
    unit = case.file.units.get(name)
    return f"{name} ({unit})" if unit else name


def _run(case: OdeCase, method: Method) -> Solution:
    reference = reference_for(case)
    watch = None if reference.blind else reference.errors_along
    return integrate(case, method, choose_stepping(case, method), max_rows=2**15, watch=watch)


def _true_curve(case: OdeCase) -> tuple[Floats, Floats]:
    """Evenly spaced, plus the reference's own steps, which have both sides of every reset."""
    reference = reference_for(case)
    if reference.error is None:
        return np.empty(0), np.empty((len(case.states), 0))
    t, y = reference.nodes(CURVE_POINTS)
    count = min(CURVE_POINTS, MOST_NODE_VALUES // len(y))
    even = np.linspace(reference.curve.starts[0], reference.curve.ends[-1], count)
    order = np.argsort(np.append(t, even) * reference.curve.direction, kind="stable")
    return np.append(t, even)[order], np.hstack([y, reference.curve.at(even)])[:, order]


def _own_run(case: OdeCase, method: Method, run: Solution) -> list[Exhibit]:
    stepping, (t, y) = choose_stepping(case, method), _true_curve(case)
    setting = f"dt = {stepping.dt:g}" if stepping.dt else f"rtol = {stepping.rtol:g}"
    many = len(case.states) > MANY and not case.file.bodies
    panels = _summary(case, run) if many else _planes(case, method.name, run, y)
    shown = range(
        0 if case.file.bodies or many else min(len(case.states), MOST_PANELS - len(panels))
    )
    panels += [_history(case, i, method.name, run, t, y) for i in shown]
    caption = f"The case's own run, {method.name} with {setting}, against the reference."
    caption += f" Its {len(case.states):,} states are summarised." * many
    if method.name == "symplectic-euler":  # tutorials call this one "Euler", so show the other too
        panels.append(_history(case, 0, "euler", _run(case, METHODS["euler"]), t, y))
        caption += " The last panel is forward Euler at the same step, which is a different method."

    exhibits: list[Exhibit] = [Chart(caption, panels)]
    exhibits += [_comparison(case, method, *choice) for choice in case.file.compare.items()]
    if not run.completed:
        exhibits.append(unfinished(f"{method.name} with {setting}", run.message))
    if run.events or reference_for(case).events:
        exhibits.append(_events(case, method.name, run))
    return exhibits


def against_reference(case: OdeCase, label: str, run: Solution) -> Chart:
    shown = np.flatnonzero(~np.isnan(run.y).all(axis=1)).tolist()
    if len(shown) == len(case.states) > MANY:
        panels = _summary(case, run)
    else:
        panels = [_history(case, i, label, run, *_true_curve(case)) for i in shown[:MOST_PANELS]]
    return Chart(f"The run of {label}, against the reference.", panels)


def _summary(case: OdeCase, run: Solution) -> list[Panel]:
    """All the states at a few times, and their extremes at all times."""
    reference, (t, y) = reference_for(case), _true_curve(case)
    index, profiles = np.arange(float(len(case.states))), []
    for row in np.unique(np.abs(run.t[:, None] - np.linspace(*case.span, PROFILES)).argmin(axis=0)):
        if len(t):
            true = reference.curve.at(run.t[[row]])[:, 0]
            profiles.append(outline("reference", index, true, "reference", 200))
        profiles.append(outline(f"t = {run.t[row]:.3g}", index, run.y[:, row], points=200))
    extremes = []
    for word, reduced in ("largest", np.max), ("mean", np.mean), ("smallest", np.min):
        extremes.append(outline("reference", t, reduced(y, axis=0), "reference", 200))
        extremes.append(outline(word, run.t, reduced(run.y, axis=0), points=200))
    return [
        Panel("index of the state", "value", profiles),
        Panel(_label(case, "t"), "value", extremes),
    ]


def _history(case: OdeCase, i: int, name: str, run: Solution, t: Floats, y: Floats) -> Panel:
    # A solution that spends its steps on the first thousandth of the span needs a logarithmic axis.
    nodes = reference_for(case).nodes(64)[0]
    early = bool(nodes[0] == 0 and 0 < np.median(nodes) < 1e-3 * nodes[-1])
    curves = [
        outline(
            "reference", t[t > 0] if early else t, y[i, t > 0] if early else y[i], "reference", 600
        ),
        outline(name, run.t[early:], run.y[i, early:], points=600),
    ]
    return Panel(_label(case, "t"), _label(case, case.states[i]), curves, log_x=early)


def _planes(case: OdeCase, name: str, run: Solution, y: Floats) -> list[Panel]:
    """Paths in the plane, for states that are named as x and y are."""
    index = {state: i for i, state in enumerate(case.states)}
    pairs = [
        (i, index["y" + s[1:]]) for s, i in index.items() if s[0] == "x" and "y" + s[1:] in index
    ]
    if not pairs:
        return []

    def tracks(label: str, states: Floats, role: str) -> Series:
        few = states[:, :: states.shape[1] * len(pairs) // 3000 + 1]
        gapped = np.pad(few, [(0, 0), (0, 1)], constant_values=np.nan)
        across, up = (gapped[list(rows)].ravel() for rows in zip(*pairs, strict=True))
        return series(label, across, up, "reference" if role == "reference" else "computed")

    curves = [tracks("reference", y, "reference"), tracks(name, run.y, "computed")]
    return [Panel(_label(case, "x"), _label(case, "y"), curves, equal_axes=True)]


def _comparison(case: OdeCase, method: Method, parameter: str, values: list[float]) -> Chart:
    curves = []
    for value in values:
        variant = case.with_parameters({parameter: value})
        run, (t, y) = _run(variant, method), _true_curve(variant)
        curves.append(outline("reference", t, y[0], "reference", 100))
        curves.append(outline(f"{parameter} = {value:g}", run.t, run.y[0], points=200))
    panel = Panel(_label(case, "t"), _label(case, case.states[0]), curves)
    return Chart(f"{method.name} at {len(values)} values of {parameter}.", [panel])


def _events(case: OdeCase, name: str, run: Solution) -> Table:
    true = reference_for(case).events
    unmatched = {
        e.name: [o.t for o in run.events if o.name == e.name] for e in case.equations.events
    }
    rows: list[list[str | int | float | None]] = []
    for event in true[:MOST_ROWS]:
        found = unmatched[event.name].pop(0) if unmatched[event.name] else None
        gap = None if found is None else finite(found - event.t)
        rows.append(
            [event.name, f"{event.t:.12g}", "missed" if found is None else f"{found:.12g}", gap]
        )
    caption = f"Times of events: {name} finds {len(run.events)}, and the reference has {len(true)}."
    caption += f" The first {MOST_ROWS} are shown." * (len(true) > MOST_ROWS)
    return Table(caption, ["event", "reference", name, "difference"], rows)
