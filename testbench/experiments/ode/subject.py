"""The experiments that a request asks for on an ODE case."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from testbench.base.errors import InputError, suggest
from testbench.base.names import unique
from testbench.base.orders import UNNAMED
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import Experiment, Request, Setting, Subject
from testbench.experiments.ode.choice import (
    MethodLike,
    methods_for,
    require_python_for_form,
    resolve_method,
)
from testbench.experiments.ode.codes import ode_code
from testbench.experiments.ode.method import method_experiment
from testbench.experiments.ode.printed import MISPLACED_WITHIN_MESSAGE
from testbench.experiments.ode.programs import program_experiment
from testbench.experiments.ode.saved import tables_experiment
from testbench.experiments.ode.variables import fitted_to_dae, variable_groups
from testbench.methods.catalogue import default_method, why_unsuitable
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.precision import with_usable_jacobian
from testbench.solvers.sph.schemes import SCHEMES
from testbench.usercode.program import GRID_PLACEHOLDERS, Program
from testbench.usercode.run_function import (
    NotARunFunction,
    RunFunction,
    UnreadableStepper,
    load_run_function,
)


def ode_subject(case: OdeCase, request: Request) -> Subject:
    """Return an experiment for each suitable method, and one for any user's code or tables."""
    choices, program = request.choices, request.program
    if choices.averages or (program and program.takes(*GRID_PLACEHOLDERS)):
        raise InputError(f"{case.name} is an ODE case, which has no {{n}}, {{h}} or averages.")
    named = _named_solvers(request)
    codes: list[Program | RunFunction] = [each for each in named if isinstance(each, RunFunction)]
    if program:
        codes.append(program)
    has_tables = bool(codes or request.tables)
    for name in choices.skip:
        if not has_tables:
            raise InputError("skip: is for the battery, or for states of a program or a table.")
        if name not in case.states:
            raise InputError(f"skip: unknown state '{name}'. {suggest(name, case.states)}")

    methods = _requested_methods(case, request, named, has_tables)
    unsuitable = {method.name: why for method in methods if (why := why_unsuitable(method, case))}
    methods = [method for method in methods if method.name not in unsuitable]
    has_user_solver = has_tables or any(method.family == "user" for method in methods)
    drift = request.drift_setting or Setting(choices.energy_dt, until=choices.energy_until)
    experiments: list[Experiment] = []
    for method in methods:
        # An order without a name is for the user's own solvers, if there are any.
        if method.family == "user" or not has_user_solver:
            claim = choices.claim(method.name, "time", UNNAMED)
        else:
            claim = choices.claim(method.name)
        setting = (
            drift if method.takes_fixed_steps or request.drift_setting else replace(drift, dt=None)
        )
        problem = with_usable_jacobian(case) if method.implicit else case
        experiment = method_experiment(problem, method, claim, setting, choices)
        experiments.append(
            replace(experiment, maps_stability=method.name == default_method(case).name)
        )
    for code in codes:
        name = unique(request.name or code.name, [each.name for each in experiments])
        claim = choices.claim(name, "time", UNNAMED)
        experiments.append(program_experiment(case, name, claim, ode_code(code), drift, choices))
    if request.tables:
        experiments.append(_saved_experiment(case, request))
    if not has_tables and choices.within and not any(method.adaptive for method in methods):
        raise InputError(MISPLACED_WITHIN_MESSAGE)
    experiments = [fitted_to_dae(experiment, choices) for experiment in experiments]
    studies = dict.fromkeys(experiments, choices.chosen_studies)
    return Subject(case, studies, unsuitable, list(variable_groups(case)))


def resolve_solver(
    given: MethodLike | RunFunction, form: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Method | RunFunction:
    """Return what a user gave as a method. Python that is no stepper may be a run function."""
    if isinstance(given, RunFunction):
        return given
    try:
        return resolve_method(given, form, timeout)
    except UnreadableStepper as error:
        if form:
            raise
        try:
            return load_run_function(given, timeout)
        except NotARunFunction:
            raise error from None


def _named_solvers(request: Request) -> list[Method | RunFunction]:
    """Return the methods and the run functions that a request names."""
    choices = request.choices
    # Whatever is not a method is refused when it is resolved.
    given = [cast(MethodLike, method) for method in request.methods if method not in SCHEMES]
    named = given or choices.methods or []
    if named or not (request.program or request.tables):
        require_python_for_form(named, choices.form)
    return [resolve_solver(each, choices.form, request.timeout) for each in named]


def _requested_methods(
    case: OdeCase, request: Request, named: Sequence[Method | RunFunction], has_tables: bool
) -> list[Method]:
    """Return the methods to study. Beside a user's code or tables, there are none by default."""
    chosen = [solver for solver in named if isinstance(solver, Method)]
    if has_tables and not chosen:
        return []
    methods = methods_for(case, chosen, request.choices.full)
    if has_tables or not request.name:
        return methods
    if len(methods) != 1:
        raise InputError("name: is for one solver. Put it in an entry that has only one.")
    return [replace(methods[0], name=request.name)]


def _saved_experiment(case: OdeCase, request: Request) -> Experiment:
    """Return the experiment of the request's tables."""
    choices = request.choices
    in_files = all(isinstance(table, str | os.PathLike) for table in request.tables)
    name = request.name or ("tables" if in_files else "solution")
    claim = choices.claim(name, "time", UNNAMED)
    if in_files and len(request.tables) == 1 and not (request.name or claim):
        name = Path(str(request.tables[0])).name
    return tables_experiment(case, name, claim, request.tables, choices)
