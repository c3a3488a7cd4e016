"""A user's Python solver as a `Method`, to stand wherever a built-in one can."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from testbench.base.errors import InputError
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.diagnosis.pairs import recover_pair
from testbench.diagnosis.probing import (
    arithmetic_of,
    malformations,
    recognise,
    recover_tableau,
)
from testbench.diagnosis.recurrences import Recurrence, recover_recurrence
from testbench.diagnosis.splittings import KicksAndDrifts, recover_kicks
from testbench.diagnosis.tableaus import RungeKutta
from testbench.methods.known import Known
from testbench.methods.multistep import Formulas
from testbench.methods.rules import AdaptiveLoop, Control, Method, Needs, ScipySolver, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.user_code import SteppedSolver, contained, named_options
from testbench.usercode.loading import load_object
from testbench.usercode.steppers import scipy_solvers
from testbench.usercode.steppers.calling import Caller
from testbench.usercode.steppers.entry import entries
from testbench.usercode.steppers.estimates import pair_of_loop, pair_of_step
from testbench.usercode.steppers.form import Statement
from testbench.usercode.steppers.memory import with_memory
from testbench.usercode.steppers.reading import read_solver
from testbench.usercode.steppers.roles import STEPPING, TOLERANCES
from testbench.usercode.steppers.runner import FormRunner
from testbench.usercode.steppers.state import Checkpoint
from testbench.usercode.steppers.trial import adapts, obeys_step

WIDE = 1e6, 1e6
"""Tolerances that no step fails."""


def user_method(given: Any, form: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> Method:
    name, thing = load_object(given, timeout)
    if isinstance(thing, OdeCase):
        raise InputError(f"{name} is a case, not a solver. Give it a run or a command to verify.")
    if scipy_solvers.is_scipy_solver(thing):
        if form:
            raise InputError(f"form: {name} is an OdeSolver, which has only one. Leave it out.")
        with contained(name, timeout):
            return _of_scipy(name, thing, timeout)
    with contained(name, timeout):
        checkpoint = Checkpoint(thing)
        trial = read_solver(name, thing, Statement.of(form) if form else None, checkpoint)
        caller = Caller(trial.entry, trial.form, checkpoint)
        adaptive = adapts(trial, checkpoint) or (
            trial.form.has(*TOLERANCES) and not trial.form.has(*STEPPING)
        )
        if not trial.form.has(*TOLERANCES) and not obeys_step(trial, checkpoint):
            raise InputError(
                f"{trial.entry} chooses its own steps, or ignores the one that it is given, and "
                "has no tolerance to tighten. Let it take a step or a tolerance."
            )
    with contained(name, timeout):
        return _method(caller, adaptive, timeout)


def _of_scipy(name: str, solver: type, timeout: float) -> Method:
    checkpoint, options = Checkpoint(solver), named_options(solver)
    step = scipy_solvers.as_step(solver)
    checkpoint.restore()
    method = None
    # If it takes tolerances, what is wrong with it shows when it runs with those.
    with suppress(*[InputError] * ("rtol" in options)):
        if plain := step or scipy_solvers.as_loop(solver):
            trial = read_solver(name, plain, None, checkpoint)
            if step or not adapts(trial, checkpoint):
                method = _method(Caller(trial.entry, trial.form, checkpoint), False, timeout)
    if not method:
        runner = _runner_of_scipy(name, solver, checkpoint, adaptive=True)
        adaptive = ScipySolver(solver, "jac" in options, timeout, runner)
        return Method(name, "user", None, adaptive, "a SciPy solver", Control())
    assert isinstance(method.rule, StepFunction)
    controlled = bool(step) and "rtol" in options
    runner = _runner_of_scipy(name, solver, checkpoint, controlled)
    rule = replace(method.rule, reading="", runner=runner)
    if not controlled:
        return replace(method, rule=rule)
    pair = recover_pair(partial(scipy_solvers.attempt_of, solver))
    stepped = SteppedSolver(**vars(replace(rule, pair=pair)), solver=solver)
    return replace(method, rule=stepped, control=Control())


def _runner_of_scipy(name: str, solver: type, checkpoint: Checkpoint, adaptive: bool) -> FormRunner:
    whole, form = scipy_solvers.as_solve_ivp(solver, adaptive)
    return FormRunner(Caller(next(entries(name, whole)), form, checkpoint), adaptive)


def _method(caller: Caller, adaptive: bool, timeout: float) -> Method:
    form = caller.form
    needs = Needs(
        form.container == "float",
        not form.gives_f("t"),
        form.mechanical,
        form.mechanical and not form.gives_f("v"),
    )
    shared: Any = {"needs": needs, "reading": _reading(caller, adaptive), "timeout": timeout}
    shared["runner"] = FormRunner(caller, adaptive)
    probed = not (needs.mechanical or needs.autonomous)
    if adaptive and caller.loops:
        pair = pair_of_loop(caller) if probed else None
        found = RungeKutta(pair) if pair else None
        counted = not (form.has("times") or (form.layout and form.layout.final))
        loop = AdaptiveLoop(loop=caller.loop, counted=counted, recovered=found, pair=pair, **shared)
        return _named(caller, loop, found.meant if found else None, Control())
    if adaptive:
        caller.tolerances = WIDE
    rule = with_memory(
        caller,
        StepFunction(
            caller.step,
            caller.reset,
            caller.loop if caller.loops else None,
            spoils_y=caller.spoils_y,
            **shared,
        ),
    )
    rule, known = _identified(rule)
    if rule.tableau and probed and not caller.loops:
        rule = replace(rule, pair=pair_of_step(caller, adaptive))
    return _named(caller, rule, known)


def _named(
    caller: Caller, rule: Any, known: Known | None, control: Control | None = None
) -> Method:
    about = f"{known.title}. {known.remark}".rstrip(". ") if known else ""
    return Method(caller.entry.name, "user", known.order if known else None, rule, about, control)


def _identified(rule: StepFunction) -> tuple[StepFunction, Known | None]:
    """With its own coefficients, and the known method that it is evidently meant to be."""
    needs = rule.needs
    found: Recurrence | RungeKutta | KicksAndDrifts | None = None
    if rule.remembers:
        found = recover_recurrence(rule)
    elif tableau := recover_tableau(rule.afresh, needs):
        rule, found = replace(rule, tableau=tableau), RungeKutta(tableau)
    elif needs.mechanical or not (needs.scalar or malformations(rule.afresh, needs)):
        found = recover_kicks(rule.afresh, not needs.autonomous)
    if not (found and (rule.tableau or rule.remembers)):
        single, increment = arithmetic_of(rule.afresh, needs)
        rule = replace(rule, single_precision=single, difference_step=increment)
    known = found.meant if found else None if rule.remembers else recognise(rule.afresh, needs)
    meant = known.rule if known and not isinstance(known.rule, Formulas) else None
    return replace(rule, recovered=found, meant=meant), known


def _reading(caller: Caller, adaptive: bool) -> str:
    entry, form = caller.entry, caller.form
    kind = "a whole loop" if caller.loops and not caller.driven else "one step"
    kind += " that chooses its own steps" * (adaptive and caller.loops)
    kind += " of a position and a velocity" * form.mechanical
    layout = form.layout
    assert layout
    notes = {
        f"Its file's {entry.outside} is replaced with each problem's.": entry.outside,
        "It changes its arguments in place.": layout.source == "arguments",
        f"Its result is read from {' and '.join(str(x.key) for x in layout.picks)}.": (
            layout.source == "fields"
        ),
        "Its order is measured with a tolerance that no step fails.": (
            adaptive and not caller.loops
        ),
        f"Its steps are fixed, so its tolerance is taken to be an iteration's, and set to "
        f"{caller.tolerances[0]:g}.": form.has(*TOLERANCES) and not adaptive,
    }
    said = f"{entry} was read as {kind}, with the form '{form.written(entry.required)}'."
    return " ".join([said, *(note for note, holds in notes.items() if holds)])
