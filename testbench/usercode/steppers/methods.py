"""A user's Python solver as a `Method`, to stand wherever a built-in one can."""

from dataclasses import replace
from functools import partial
from typing import Any

from testbench.base.errors import InputError
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.diagnosis.implicit.budget import within_budget
from testbench.diagnosis.implicit.iterations import with_iteration_tolerance
from testbench.diagnosis.pairs import recover_pair
from testbench.diagnosis.probing import (
    malformed_stages,
    probe_arithmetic,
    recognise_implicit,
    recover_tableau,
)
from testbench.diagnosis.recurrences import RecoveredMultistep, recover_recurrence
from testbench.diagnosis.splittings import KicksAndDrifts, recover_kicks
from testbench.diagnosis.tableaus import RecoveredTableau
from testbench.methods.known import KnownMethod
from testbench.methods.multistep import MultistepScheme
from testbench.methods.rules import Control, Method, ScipySolver, SolverRequirements
from testbench.methods.user_rules import AdaptiveLoop, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.sentences import reading as reading_sentences
from testbench.sentences.phrases import paragraph
from testbench.sentences.stochastic import not_an_ode_solver
from testbench.solvers.ode.user_code import SteppedSolver, guarding_user_code, named_options
from testbench.usercode.loading import load_object
from testbench.usercode.run_function import offering_run_function
from testbench.usercode.steppers import scipy_solvers
from testbench.usercode.steppers.calling import ITERATION_TOLERANCES, Caller
from testbench.usercode.steppers.checkpoint import Checkpoint
from testbench.usercode.steppers.derivatives import JACOBIAN_ERROR
from testbench.usercode.steppers.entry import entry_points
from testbench.usercode.steppers.estimates import recover_pair_from_loop, recover_pair_from_step
from testbench.usercode.steppers.form import Form, StatedForm
from testbench.usercode.steppers.form_probe import FormProbe, chooses_own_steps, obeys_step
from testbench.usercode.steppers.memory import probe_memory
from testbench.usercode.steppers.reading import read_solver
from testbench.usercode.steppers.roles import (
    PART_JACOBIAN_ROLES,
    STEP_ROLES,
    TOLERANCE_ROLES,
    roles_for,
)
from testbench.usercode.steppers.runner import FormRunner
from testbench.usercode.stochastic.signature import needs_noise

ACCEPT_ALL_TOLERANCES = 1e6, 1e6
"""No step fails this rtol and atol, so an adaptive step takes the size that it is given."""
CONVERGED_TOLERANCE = 1.5e-8
"""An iteration customarily counts as converged at √ε, so a default up to this is no fault.

Such a tolerance is tightened, because the battery's finest steps are smaller than any in real use.
"""


def user_method(given: Any, form: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> Method:
    """Return a user's solver as a method, with all that probing can find out about it.

    `given` is the solver or its FILE.py:NAME, and `form` says how to call it if that is stated.
    """
    name, solver = load_object(given, timeout)
    if isinstance(solver, OdeCase):
        raise InputError(f"{name} is a case, not a solver. Give it a run or a command to verify.")
    if not form and needs_noise(solver):
        raise InputError(not_an_ode_solver(name))
    if scipy_solvers.is_scipy_solver(solver):
        if form:
            raise InputError(f"form: {name} is an OdeSolver, which has only one. Leave it out.")
        with guarding_user_code(name, timeout):
            return _scipy_method(name, solver, timeout)
    with guarding_user_code(name, timeout):
        checkpoint = Checkpoint(solver)
        with offering_run_function(name):
            probe = read_solver(name, solver, StatedForm.parse(form) if form else None, checkpoint)
        takes_tolerance = probe.form.has(*TOLERANCE_ROLES)
        adaptive = chooses_own_steps(probe, checkpoint) or (
            takes_tolerance and not probe.form.has(*STEP_ROLES)
        )
        if not takes_tolerance and not obeys_step(probe, checkpoint):
            raise InputError(
                f"{probe.entry} chooses its own steps, or ignores the one that it is given, and "
                "has no tolerance to tighten. Let it take a step or a tolerance."
            )
    with guarding_user_code(name, timeout):
        called_as = probe.form if adaptive or form else _with_own_tolerances(probe)
        caller = Caller(probe.entry, called_as, checkpoint)
        if adaptive and caller.runs_as_loop:
            return _adaptive_loop_method(caller, timeout)
        return _fixed_step_method(caller, adaptive, timeout)


def _with_own_tolerances(probe: FormProbe) -> Form:
    """Return the form in which an iteration's loose tolerances keep their defaults."""
    form, entry = probe.form, probe.entry
    defaults = {
        name: entry.parameters[name].default
        for name, role in form.roles.items()
        if role in TOLERANCE_ROLES and name in entry.parameters and name not in entry.required
    }
    if all(type(value) is float and value <= CONVERGED_TOLERANCE for value in defaults.values()):
        return form
    roles = {name: role for name, role in form.roles.items() if name not in defaults}
    # A number is shown in the reading, and anything else is left for Python to fill in.
    numbers = {name: value for name, value in defaults.items() if type(value) is float}
    return replace(form, roles=roles, constants={**form.constants, **numbers})


def _tolerance_parameters(caller: Caller, rule: StepFunction) -> tuple[str, ...]:
    """Return the parameters named like tolerances, if they can make a loose iteration tight."""
    names = tuple(
        name
        for name in caller.entry.parameters
        if name not in caller.form.roles and set(roles_for(name)) & set(TOLERANCE_ROLES)
    )
    if not (names and rule.iteration_tolerance) or rule.iteration_error:
        return ()
    tight = caller.with_constants(dict.fromkeys(names, ITERATION_TOLERANCES[0]))
    loop = tight.loop if tight.runs_as_loop else None
    tightened = replace(rule, step=tight.step, reset=tight.reset, loop=loop)
    return names if with_iteration_tolerance(tightened).iteration_error else ()


def _scipy_method(name: str, solver: type, timeout: float) -> Method:
    """Return the method of an `OdeSolver`, which takes fixed steps too if it can be made to."""
    checkpoint = Checkpoint(solver)
    options = named_options(solver)
    step = scipy_solvers.as_step(solver)
    checkpoint.restore()
    method = None
    try:
        if function := step or scipy_solvers.as_loop(solver):
            probe = read_solver(name, function, None, checkpoint)
            if step or not chooses_own_steps(probe, checkpoint):
                caller = Caller(probe.entry, probe.form, checkpoint)
                method = _fixed_step_method(caller, adaptive=False, timeout=timeout)
    except InputError:
        # If it takes tolerances, what is wrong with it shows when it runs with those.
        if "rtol" not in options:
            raise
    if not method:
        runner = _scipy_runner(name, solver, checkpoint, adaptive=True)
        adaptive_rule = ScipySolver(solver, "jac" in options, timeout, runner)
        return Method(name, "user", None, adaptive_rule, "a SciPy solver", Control())
    assert isinstance(method.rule, StepFunction)
    is_also_adaptive = bool(step) and "rtol" in options
    runner = _scipy_runner(name, solver, checkpoint, is_also_adaptive)
    rule = replace(method.rule, reading="", runner=runner)
    if not is_also_adaptive:
        return replace(method, rule=rule)
    pair = recover_pair(partial(scipy_solvers.run_pair_probe, solver))
    stepped = SteppedSolver(**vars(replace(rule, pair=pair)), solver=solver)
    return replace(method, rule=stepped, control=Control())


def _scipy_runner(name: str, solver: type, checkpoint: Checkpoint, adaptive: bool) -> FormRunner:
    solve, form = scipy_solvers.as_solve_ivp(solver, adaptive)
    return FormRunner(Caller(next(entry_points(name, solve)), form, checkpoint), adaptive)


def _needs_of(caller: Caller) -> SolverRequirements:
    """Return what a solver's form shows that it takes for granted about a problem."""
    form = caller.form
    is_scalar = form.container == "float"
    is_autonomous = not form.passes_to_rhs("t")
    is_undamped = form.mechanical and not form.passes_to_rhs("v")
    return SolverRequirements(is_scalar, is_autonomous, form.mechanical, is_undamped)


def _can_probe_pair(needs: SolverRequirements) -> bool:
    """Return whether a pair can be sought, which takes one state and the times of the calls."""
    return not (needs.mechanical or needs.autonomous)


def _adaptive_loop_method(caller: Caller, timeout: float) -> Method:
    """Return the method of a loop that chooses its own steps."""
    form = caller.form
    needs = _needs_of(caller)
    reading = _describe_reading(caller, adaptive=True)
    runner = FormRunner(caller, True)
    pair = recover_pair_from_loop(caller) if _can_probe_pair(needs) and not form.parts else None
    recovered = RecoveredTableau(pair) if pair else None
    rule = AdaptiveLoop(
        loop=caller.loop,
        returns_every_step=not (
            form.has("times") or (form.layout and form.layout.final_state_only)
        ),
        recovered=recovered,
        pair=pair,
        needs=needs,
        reading=reading,
        timeout=timeout,
        runner=runner,
    )
    return _as_method(caller, rule, recovered.intended if recovered else None, Control())


def _fixed_step_method(caller: Caller, adaptive: bool, timeout: float) -> Method:
    """Return the method of a step or a loop that takes, or can be made to take, fixed steps."""
    needs = _needs_of(caller)
    rule = StepFunction(
        caller.step,
        caller.reset,
        caller.loop if caller.runs_as_loop else None,
        overwrites_y=caller.overwrites_y,
        needs=needs,
        reading=_describe_reading(caller, adaptive),
        timeout=timeout,
        runner=FormRunner(caller, adaptive),
        takes_jacobian=caller.form.has("jac"),
        jacobian_error=JACOBIAN_ERROR if caller.form.has("jac", *PART_JACOBIAN_ROLES) else 0,
        parts=caller.form.parts,
        parts_with_jacobian=tuple(
            part
            for part, role in zip(caller.form.parts, PART_JACOBIAN_ROLES, strict=False)
            if caller.form.has(role)
        ),
    )
    if adaptive:
        caller.tolerances = ACCEPT_ALL_TOLERANCES
    rule, known = _identify(probe_memory(caller, rule))
    if rule.tableau and _can_probe_pair(needs) and not caller.runs_as_loop:
        rule = replace(rule, pair=recover_pair_from_step(caller, adaptive))
    if not (rule.tableau or needs.mechanical):
        rule = with_iteration_tolerance(rule)
        rule = replace(rule, tolerance_parameters=_tolerance_parameters(caller, rule))
    return _as_method(caller, rule, known)


def _as_method(
    caller: Caller,
    rule: StepFunction | AdaptiveLoop,
    known: KnownMethod | None,
    control: Control | None = None,
) -> Method:
    """Return the method, with the order and the title of the known one that it is meant to be."""
    order = known.order if known else None
    summary = f"{known.title}. {known.remark}".rstrip(". ") if known else ""
    return Method(caller.entry.name, "user", order, rule, summary, control)


def _identify(rule: StepFunction) -> tuple[StepFunction, KnownMethod | None]:
    """Return the rule with its own coefficients, and the method that it is evidently meant as."""
    needs = rule.needs
    if rule.parts:  # no one set of coefficients describes it
        return _with_arithmetic(rule), None
    recovered: RecoveredMultistep | RecoveredTableau | KicksAndDrifts | None = None
    if rule.remembers:
        recovered = recover_recurrence(rule)
    elif tableau := recover_tableau(rule.independent_step, needs):
        rule = replace(rule, tableau=tableau)
        recovered = RecoveredTableau(tableau)
    elif needs.mechanical or not (needs.scalar or malformed_stages(rule.independent_step, needs)):
        recovered = recover_kicks(rule.independent_step, uses_time=not needs.autonomous)
    if not (recovered and (rule.tableau or rule.remembers)):
        rule = _with_arithmetic(rule)
    known = None
    if recovered:
        known = recovered.intended
    elif not rule.remembers:
        known = recognise_implicit(rule.independent_step, needs)
    intended_rule = known.rule if known and not isinstance(known.rule, MultistepScheme) else None
    return replace(rule, recovered=recovered, intended_method=intended_rule), known


def _with_arithmetic(rule: StepFunction) -> StepFunction:
    """Return the rule, marked with what limits the precision of its results."""
    arithmetic = probe_arithmetic(within_budget(rule).independent_step, rule.needs)
    increment = arithmetic.increment or 0.0
    return replace(rule, single_precision=arithmetic.is_single, difference_step=increment)


def _describe_reading(caller: Caller, adaptive: bool) -> str:
    """Return the sentences that say how the solver's arguments and result were understood."""
    entry, form = caller.entry, caller.form
    layout = form.layout
    assert layout
    sentences = [
        reading_sentences.read_as(
            str(entry),
            form.as_text(entry.required),
            loop=caller.runs_as_loop and not caller.holds_state,
            adaptive=adaptive and caller.runs_as_loop,
            mechanical=form.mechanical,
        )
    ]
    if form.parts:
        sentences.append(reading_sentences.split_into(form.parts))
    if entry.global_rhs:
        sentences.append(reading_sentences.global_rhs_replaced(entry.global_rhs))
    if layout.source == "arguments":
        sentences.append(reading_sentences.works_in_place())
    if layout.source == "fields":
        sentences.append(reading_sentences.result_fields([str(part.key) for part in layout.blocks]))
    if adaptive and not caller.runs_as_loop:
        sentences.append(reading_sentences.control_disabled())
    if form.has(*TOLERANCE_ROLES) and not adaptive:
        sentences.append(reading_sentences.iteration_tolerance(caller.tolerances[0]))
    return paragraph(sentences)
