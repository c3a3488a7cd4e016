"""The experiments that a request asks for on an ODE case."""

import os
from dataclasses import replace
from pathlib import Path
from typing import cast

from testbench.base.errors import InputError, suggest
from testbench.base.orders import UNNAMED
from testbench.contracts import Experiment, Request, Setting, Subject
from testbench.experiments.ode.choice import MethodLike, methods_for
from testbench.experiments.ode.method import method_experiment
from testbench.experiments.ode.printed import MISPLACED_WITHIN_MESSAGE
from testbench.experiments.ode.programs import program_experiment
from testbench.experiments.ode.saved import tables_experiment
from testbench.experiments.ode.variables import fitted_to_dae, variable_groups
from testbench.methods.catalogue import default_method, why_unsuitable
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.sph.schemes import SCHEMES
from testbench.usercode.program import GRID_PLACEHOLDERS


def ode_subject(case: OdeCase, request: Request) -> Subject:
    """Return an experiment for each suitable method, and one for any program or tables."""
    choices, program = request.choices, request.program
    if choices.averages or (program and program.takes(*GRID_PLACEHOLDERS)):
        raise InputError(f"{case.name} is an ODE case, which has no {{n}}, {{h}} or averages.")
    has_tables = bool(program or request.tables)
    for name in choices.skip:
        if not has_tables:
            raise InputError("skip: is for the battery, or for states of a program or a table.")
        if name not in case.states:
            raise InputError(f"skip: unknown state '{name}'. {suggest(name, case.states)}")

    methods = _requested_methods(case, request, has_tables)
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
        experiment = method_experiment(case, method, claim, setting, choices)
        experiments.append(
            replace(experiment, maps_stability=method.name == default_method(case).name)
        )
    if has_tables:
        experiments.append(_printed_experiment(case, request, drift))
    elif choices.within and not any(method.adaptive for method in methods):
        raise InputError(MISPLACED_WITHIN_MESSAGE)
    experiments = [fitted_to_dae(experiment, choices) for experiment in experiments]
    studies = dict.fromkeys(experiments, choices.chosen_studies)
    return Subject(case, studies, unsuitable, list(variable_groups(case)))


def _requested_methods(case: OdeCase, request: Request, has_tables: bool) -> list[Method]:
    """Return the methods to study. Beside a program or tables, there are none by default."""
    choices = request.choices
    # Whatever is not a method is refused when it is resolved.
    given = [cast(MethodLike, method) for method in request.methods if method not in SCHEMES]
    named = given or choices.methods or []
    if has_tables and not named:
        return []
    methods = methods_for(case, named, choices.full, choices.form, request.timeout)
    if has_tables or not request.name:
        return methods
    if len(methods) != 1:
        raise InputError("name: is for one solver. Put it in an entry that has only one.")
    return [replace(methods[0], name=request.name)]


def _printed_experiment(case: OdeCase, request: Request, drift: Setting) -> Experiment:
    """Return the experiment of the request's program, or else of its tables."""
    choices, program = request.choices, request.program
    in_files = all(isinstance(table, str | os.PathLike) for table in request.tables)
    if program:
        name = request.name or program.name
    else:
        name = request.name or ("tables" if in_files else "solution")
    claim = choices.claim(name, "time", UNNAMED)
    if in_files and len(request.tables) == 1 and not (request.name or claim):
        name = Path(str(request.tables[0])).name
    if program:
        return program_experiment(case, name, claim, program, drift, choices)
    return tables_experiment(case, name, claim, request.tables, choices)
