"""The experiments that a request asks for on an ODE case."""

import os
from dataclasses import replace
from pathlib import Path

from testbench.base.errors import InputError, suggest
from testbench.base.orders import UNNAMED
from testbench.contracts import Experiment, Request, Setting, Subject
from testbench.experiments.ode.choice import methods_for
from testbench.experiments.ode.method import method_experiment
from testbench.experiments.ode.printed import NO_BOUND
from testbench.experiments.ode.programs import program_experiment
from testbench.experiments.ode.saved import tables_experiment
from testbench.methods.catalogue import objection, own_method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.sph.schemes import SCHEMES
from testbench.usercode.program import GRIDS


def ode_subject(case: OdeCase, request: Request) -> Subject:
    choices, program = request.choices, request.program
    if choices.averages or (program and program.takes(*GRIDS)):
        raise InputError(f"{case.name} is an ODE case, which has no {{n}}, {{h}} or averages.")
    own = request.own or Setting(choices.energy_dt, until=choices.energy_until)
    printed = bool(program or request.tables)
    for name in choices.skip:
        if not printed:
            raise InputError("skip: is for the battery, or for states of a program or a table.")
        if name not in case.states:
            raise InputError(f"skip: unknown state '{name}'. {suggest(name, case.states)}")
    named = [x for x in request.methods if x not in SCHEMES] or choices.methods or []
    methods = (
        methods_for(case, named, choices.full, choices.form, request.timeout)
        if named or not printed
        else []
    )
    if request.name and not printed:
        if len(methods) != 1:
            raise InputError("name: is for one solver. Give it such an entry.")
        methods = [replace(methods[0], name=request.name)]

    unsuitable = {method.name: why for method in methods if (why := objection(method, case))}
    methods = [method for method in methods if method.name not in unsuitable]
    # An order without a name is for the user's own solvers, if there are any.
    for_all = not printed and all(method.family != "user" for method in methods)
    experiments: list[Experiment] = []
    for method in methods:
        claim = choices.claim(
            method.name, *["time", UNNAMED] * (for_all or method.family == "user")
        )
        asked = own if method.takes_fixed_steps or request.own else replace(own, dt=None)
        experiment = method_experiment(case, method, claim, asked, choices)
        experiments.append(replace(experiment, mapped=method.name == own_method(case).name))
    if printed:
        in_files = all(isinstance(each, str | os.PathLike) for each in request.tables)
        name = request.name or (program.name if program else "tables" if in_files else "solution")
        claim = choices.claim(name, "time", UNNAMED)
        if in_files and len(request.tables) == 1 and not (request.name or claim):
            name = Path(str(request.tables[0])).name
        experiments.append(
            program_experiment(case, name, claim, program, own, choices)
            if program
            else tables_experiment(case, name, claim, request.tables, choices)
        )
    if choices.within and not any(x.adaptive for x in methods) and not printed:
        raise InputError(NO_BOUND)

    return Subject(case, dict.fromkeys(experiments, choices.chosen), unsuitable)
