"""What a report shows of an ODE case: its definition, and its own solution beside its reference."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from testbench.analysis.outline import outline
from testbench.base.arrays import Floats
from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.exhibits.statements import unfinished_run_statement
from testbench.experiments.ode.comparison import TableRun
from testbench.experiments.ode.experiment import OdeExperiment
from testbench.experiments.ode.method import MethodExperiment
from testbench.experiments.ode.printed import PrintedExperiment
from testbench.experiments.ode.stability_map import StabilityMap
from testbench.experiments.ode.variables import variable_experiments
from testbench.methods.catalogue import METHODS, default_method, why_unsuitable
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.schema import MAX_LISTED_STATES, EventSection
from testbench.results.exhibits import (
    METHOD,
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
from testbench.solvers.ode.reference.reference import MAX_NODE_VALUES, reference_for
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.solution import Solution

MAX_PANELS = 4
"""The most panels in the chart of a run."""
MAX_EVENT_ROWS = 12
"""The most events that the table lists."""
CURVE_POINTS = 1000
"""The points at which the reference is drawn: so many evenly spaced, and so many of its steps."""
PROFILE_COUNT = 4
"""The number of times at which all the states of a large case are drawn."""
MAX_PATH_POINTS = 3000
"""The paths in a plane are thinned to about this many points in all."""
MAX_LINEAR_ERROR = 10
"""An error of more than this many times the solution's size is drawn on a logarithmic axis."""


def exhibit_jobs(subject: Subject) -> list[Job]:
    methods = [item.method for item in subject.experiments if isinstance(item, MethodExperiment)]
    built_in = {method.name for method in methods if method.compiled}
    users_names = sorted({item.name for item in subject.experiments} - built_in)
    return [Job(subject.problem.name, 0.3, describe, (subject.problem, bool(methods), users_names))]


def illustrate_finding(
    experiment: OdeExperiment, finding: Finding, runs: Sequence[Solution]
) -> list[CaseResult]:
    """Return a method's stability map, or the coarsest of a program's tables that was used."""
    case = experiment.problem
    if isinstance(finding, Stability) and isinstance(experiment, MethodExperiment):
        if not experiment.parameter_map:
            return []
        chart = _stability_chart(case, finding.method, experiment.parameter_map)
        return [CaseResult(case.name, exhibits=[chart])]
    if not (isinstance(finding, Convergence) and isinstance(experiment, PrintedExperiment)):
        return []
    if finding.variable and finding.variable != variable_experiments(experiment)[0].label:
        return []  # one chart shows all of a DAE's variables
    readable = [
        (level, run)
        for level, run in zip(finding.levels, runs, strict=False)
        if isinstance(run, TableRun) and run.table
    ]
    if not readable:
        return []
    level, run = next(((level, run) for level, run in readable if level.used), readable[-1])
    label = METHOD
    if len(finding.levels) > 1:
        label += f" with {finding.refined} = {level.h:g}"
    return [CaseResult(case.name, solution=[_table_chart(case, finding.method, label, run)])]


def _stability_chart(case: OdeCase, method: str, stability: StabilityMap) -> Chart:
    dt, value = np.meshgrid(stability.steps, stability.values)
    stable = stability.stable
    limits = np.where(stability.limits > 0, stability.limits, np.nan)
    curves = [
        series(f"{METHOD}: stable", dt[stable], value[stable], "marks").of(method),
        series("unstable", dt[~stable], value[~stable], "marks"),
        series("predicted limit", limits, stability.values, "reference"),
    ]
    unit = case.file.units.get("t")
    panel = Panel(
        f"step dt ({unit})" if unit else "step dt",
        _label(case, stability.parameter),
        curves,
        log_x=True,
        log_y=bool(stability.values[0] > 0),
    )
    caption = (
        f"Stability of {METHOD} over dt and {stability.parameter}. Each point is judged by the "
        "growth of a disturbance in one step, measured from runs. The line is predicted from the "
        "coefficients."
    )
    return Chart(caption, [panel]).of(method)


def describe(case: OdeCase, with_own_run: bool, users_names: Sequence[str] = ()) -> CaseResult:
    """Return the head of a case's section, and if asked a run of the case's own method."""
    method, reference = default_method(case), reference_for(case)
    if not (case.portable or case.method) and reference.numerical.stiff:  # it names none of its own
        method = METHODS["radau5"]
    method = _told_apart(method, users_names)
    run = _solve(case, method) if with_own_run and not why_unsuitable(method, case) else None
    error = history = None
    if run and len(run.t) > 1 and not reference.too_inaccurate:
        with np.errstate(all="ignore"):
            (errors,) = reference.errors_along(run)
            history = _error_panel(case, method.name, run.t, errors)
        error = finite(errors.max()) if run.completed else None
    return CaseResult(
        case.name,
        case.title,
        "ode",
        description=case.description,
        credit=case.file.credit,
        method=method.name if with_own_run else "",
        dt=case.dt if with_own_run else None,
        time_unit=case.file.units.get("t", ""),
        equations=_equations(case),
        parameters=dict(case.parameters),
        units=dict(case.file.units),
        reference=reference.source,
        reference_error=reference.error,
        span=list(case.span),
        error=error,
        error_history=history,
        solution=_own_run_exhibits(case, method, run, users_names) if run else [],
    )


def _told_apart(method: Method, users_names: Sequence[str]) -> Method:
    """Return a built-in method under a name that no user's solver has, as their own `rk4` may."""
    if method.compiled and method.name in users_names:
        return replace(method, name=f"built-in {method.name}")
    return method


def _equations(case: OdeCase) -> list[Equation]:
    """Return the lines that define a case."""
    file = case.file
    lines = [Equation("derivative", *line) for line in file.derivatives.items()]
    for name, text in file.constraints.items():
        note = f"the constraint that determines {name}, in a DAE of index {case.index}"
        lines.append(Equation("other", "0", text, note))
    lines += definitions_and_start(case)
    if reference_for(case).exact and file.exact:
        has_resets = any(event.set for event in file.events)
        note = "between events, where t₀ is the time of the last one" if has_resets else ""
        *others, last = file.exact.items()
        lines += [*(Equation("exact", *line) for line in others), Equation("exact", *last, note)]
    lines += [Equation("invariant", *line) for line in file.invariants.items()]
    for event in file.events:
        lines.append(Equation("event", event.name or event.when, event.when, _event_note(event)))
    if isinstance(case, FormulaCase):
        for name, table in case.equations.tables.items():
            ends = f"from {table.knots[0]:g} to {table.knots[-1]:g}, with between = {table.between}"
            note = f"{len(table.knots):,} samples of {file.tables[name].file}, {ends}"
            lines.append(Equation("other", name, "table", note))
    if file.pair_potential:
        note = f"the potential energy of each pair of the bodies {', '.join(file.bodies)}"
        lines.append(Equation("other", "V", file.pair_potential, note))
    return lines


def definitions_and_start(case: OdeCase) -> list[Equation]:
    """Return a case's definitions, and its initial values with any that the user changed."""
    file = case.file
    derived = {name: text for name, text in file.parameters.items() if name not in case.parameters}
    changed = {name: repr(value) for name, value in case.changes.items() if name in file.initial}
    lines = [Equation("definition", *line) for line in (derived | file.definitions).items()]
    return lines + [Equation("initial", *line) for line in (file.initial | changed).items()]


def _event_note(event: EventSection) -> str:
    crossings = {"either": "crosses", "rising": "rises through", "falling": "falls through"}
    effects = [f"{state} becomes {text}" for state, text in event.set.items()]
    if event.stop:
        effects.append("the run stops")
    effect = ", ".join(effects) or "the time is noted"
    return f"when this {crossings[event.direction]} zero, {effect}"


def _label(case: OdeCase, name: str) -> str:
    unit = case.file.units.get(name)
    return f"{name} ({unit})" if unit else name


def _solve(case: OdeCase, method: Method) -> Solution:
    """Return a run at the case's own setting, which keeps its largest errors if it is thinned."""
    reference = reference_for(case)
    watch = None if reference.too_inaccurate else reference.errors_along
    return integrate(case, method, choose_stepping(case, method), max_rows=2**15, watch=watch)


def _reference_curve(case: OdeCase) -> tuple[Floats, Floats]:
    """Return the reference at even times and at its own steps, which have both sides of resets."""
    reference = reference_for(case)
    if reference.error is None:
        return np.empty(0), np.empty((len(case.states), 0))
    t, y = reference.nodes(CURVE_POINTS)
    count = min(CURVE_POINTS, MAX_NODE_VALUES // len(y))
    even = np.linspace(reference.curve.starts[0], reference.curve.ends[-1], count)
    order = np.argsort(np.append(t, even) * reference.curve.direction, kind="stable")
    return np.append(t, even)[order], np.hstack([y, reference.curve.at(even)])[:, order]


def _own_run_exhibits(
    case: OdeCase, method: Method, run: Solution, users_names: Sequence[str]
) -> list[Exhibit]:
    """Return a chart of the run, any comparisons that the case asks for, and its events."""
    stepping = choose_stepping(case, method)
    t, y = _reference_curve(case)
    setting = f"dt = {stepping.dt:g}" if stepping.dt else f"rtol = {stepping.rtol:g}"
    caption = f"The case's own run, {METHOD} with {setting}, against the reference."
    if len(case.states) > MAX_LISTED_STATES and not case.file.bodies:
        panels = _summary_panels(case, run)
        caption += f" The {len(case.states):,} states are summarised."
    else:
        panels = _path_panels(case, method.name, run, y)
        if not case.file.bodies:
            count = min(len(case.states), MAX_PANELS - len(panels))
            panels += [_history_panel(case, i, method.name, run, t, y) for i in range(count)]
            caption += _states_left_out(count, len(case.states))
    if method.name == "symplectic-euler":  # tutorials call this one "Euler", so show the other too
        euler = _told_apart(METHODS["euler"], users_names)
        panels.append(_history_panel(case, 0, euler.name, _solve(case, euler), t, y))
        caption += " The last panel is forward Euler at the same step, which is a different method."

    exhibits: list[Exhibit] = [Chart(caption, panels)]
    for parameter, values in case.file.compare.items():
        exhibits.append(_parameter_chart(case, method, parameter, values))
    if not run.completed:
        exhibits.append(unfinished_run_statement(f"{METHOD} with {setting}", run.message))
    if run.events or reference_for(case).events:
        exhibits.append(_event_table(case, run))
    return [exhibit.of(method.name) for exhibit in exhibits]


def _table_chart(case: OdeCase, method: str, label: str, run: Solution) -> Chart:
    """Return a chart of the states that a user's table has, beside the reference."""
    present = np.flatnonzero(~np.isnan(run.y).all(axis=1)).tolist()
    caption = f"The run of {label}, against the reference."
    if len(present) == len(case.states) > MAX_LISTED_STATES:
        return Chart(caption, _summary_panels(case, run)).of(method)
    t, y = _reference_curve(case)
    panels = [_history_panel(case, i, method, run, t, y, label) for i in present[:MAX_PANELS]]
    return Chart(caption + _states_left_out(len(panels), len(present)), panels).of(method)


def _states_left_out(drawn: int, total: int) -> str:
    return f" The first {drawn} of the {total} states are drawn." if drawn < total else ""


def _summary_panels(case: OdeCase, run: Solution) -> list[Panel]:
    """Return all the states at a few times, and their extremes and mean at all times."""
    reference = reference_for(case)
    t, y = _reference_curve(case)
    index = np.arange(float(len(case.states)))
    times = np.linspace(*case.span, PROFILE_COUNT)
    profiles = []
    for row in np.unique(np.abs(run.t[:, None] - times).argmin(axis=0)):
        if len(t):
            true = reference.curve.at(run.t[[row]])[:, 0]
            profiles.append(outline("reference", index, true, "reference", 200))
        profiles.append(outline(f"t = {run.t[row]:.3g}", index, run.y[:, row], points=200))
    extremes = []
    for label, reduce in ("largest", np.max), ("mean", np.mean), ("smallest", np.min):
        extremes.append(outline("reference", t, reduce(y, axis=0), "reference", 200))
        extremes.append(outline(label, run.t, reduce(run.y, axis=0), points=200))
    return [
        Panel("index of the state", "value", profiles),
        Panel(_label(case, "t"), "value", extremes),
    ]


def _needs_log_time(case: OdeCase) -> bool:
    """Return whether the solution spends its steps on the first thousandth of the span."""
    nodes = reference_for(case).nodes(64)[0]
    return bool(nodes[0] == 0 and 0 < np.median(nodes) < 1e-3 * nodes[-1])


def _error_panel(case: OdeCase, method: str, t: Floats, errors: Floats) -> Panel:
    """Return a run's error against time, in percent of the solution's size."""
    log_time = _needs_log_time(case)
    diverges = not errors.max() <= MAX_LINEAR_ERROR
    shown = slice(1 if log_time or diverges else 0, None)  # the start has no logarithm
    curve = outline(METHOD, t[shown], 100 * errors[shown]).of(method)
    return Panel(_label(case, "t"), "error (%)", [curve], log_x=log_time, log_y=diverges)


def _history_panel(
    case: OdeCase, state: int, method: str, run: Solution, t: Floats, y: Floats, label: str = METHOD
) -> Panel:
    """Return one state of a run against time, beside the reference's `t` and `y`."""
    log_time = _needs_log_time(case)
    run_t, run_values, true_values = run.t, run.y[state], y[state]
    if log_time:  # which has no place for t = 0
        t, true_values = t[t > 0], true_values[t > 0]
        run_t, run_values = run_t[1:], run_values[1:]
    curves = [
        outline("reference", t, true_values, "reference", 600),
        outline(label, run_t, run_values, points=600).of(method),
    ]
    return Panel(_label(case, "t"), _label(case, case.states[state]), curves, log_x=log_time)


def _path_panels(case: OdeCase, method: str, run: Solution, true_y: Floats) -> list[Panel]:
    """Return the paths in the plane of any states that are named in pairs, as x1 and y1 are."""
    index = {state: i for i, state in enumerate(case.states)}
    x_names = [state for state in index if state[0] == "x" and "y" + state[1:] in index]
    if not x_names:
        return []
    x_rows = [index[state] for state in x_names]
    y_rows = [index["y" + state[1:]] for state in x_names]

    def paths(label: str, states: Floats, role: Literal["reference", "computed"]) -> Series:
        thinned = states[:, :: states.shape[1] * len(x_names) // MAX_PATH_POINTS + 1]
        separated = np.pad(thinned, [(0, 0), (0, 1)], constant_values=np.nan)
        return series(label, separated[x_rows].ravel(), separated[y_rows].ravel(), role)

    curves = [paths("reference", true_y, "reference"), paths(METHOD, run.y, "computed").of(method)]
    return [Panel(_label(case, "x"), _label(case, "y"), curves, equal_axes=True)]


def _parameter_chart(case: OdeCase, method: Method, parameter: str, values: list[float]) -> Chart:
    """Return the first state against time, at each value of a parameter."""
    curves = []
    for value in values:
        variant = case.with_parameters({parameter: value})
        run = _solve(variant, method)
        t, y = _reference_curve(variant)
        curves.append(outline("reference", t, y[0], "reference", 100))
        curves.append(outline(f"{parameter} = {value:g}", run.t, run.y[0], points=200))
    panel = Panel(_label(case, "t"), _label(case, case.states[0]), curves)
    return Chart(f"{METHOD} at {len(values)} values of {parameter}.", [panel])


def _event_table(case: OdeCase, run: Solution) -> Table:
    """Return the times of the reference's events, each beside the run's next of the same name."""
    true_events = reference_for(case).events
    unmatched = {
        event.name: [occurrence.t for occurrence in run.events if occurrence.name == event.name]
        for event in case.equations.events
    }
    rows: list[list[str | int | float | None]] = []
    for event in true_events[:MAX_EVENT_ROWS]:
        if unmatched[event.name]:
            t = unmatched[event.name].pop(0)
            rows.append([event.name, f"{event.t:.12g}", f"{t:.12g}", finite(t - event.t)])
        else:
            rows.append([event.name, f"{event.t:.12g}", "missed", None])
    caption = (
        f"Times of events: {METHOD} finds {len(run.events)}, and the reference has "
        f"{len(true_events)}."
    )
    if len(true_events) > MAX_EVENT_ROWS:
        caption += f" The first {MAX_EVENT_ROWS} are shown."
    return Table(caption, ["event", "reference", METHOD, "difference"], rows, method_column=2)
