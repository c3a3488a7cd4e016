"""The experiments that a request asks for on an ODE case."""

import os
from dataclasses import replace
from pathlib import Path

from testbench.adapters.ode.choice import methods_for
from testbench.adapters.ode.description import describe
from testbench.adapters.ode.method import method_experiment
from testbench.adapters.ode.printed import NO_BOUND
from testbench.adapters.ode.programs import program_experiment
from testbench.adapters.ode.saved import tables_experiment
from testbench.adapters.ode.stability_map import has_map, stability_map
from testbench.adapters.program import GRIDS
from testbench.adapters.request import UNNAMED, Request, Subject
from testbench.base.errors import InputError
from testbench.base.jobs import Job
from testbench.contracts import Experiment, Setting
from testbench.methods.catalogue import objection, own_method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.sph.schemes import SCHEMES


def ode_subject(case: OdeCase, request: Request) -> Subject:
    choices, program = request.choices, request.program
    if choices.averages or (program and program.takes(*GRIDS)):
        raise InputError(f"{case.name} is an ODE case, which has no {{n}}, {{h}} or averages.")
    own = request.own or Setting(choices.energy_dt, until=choices.energy_until)
    printed = bool(program or request.tables)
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
        experiments.append(method_experiment(case, method, claim, asked, choices))
    if printed:
        in_files = all(isinstance(each, str | os.PathLike) for each in request.tables)
        name = request.name or (program.name if program else "tables" if in_files else "solution")
        claim = choices.claim(name, "time", UNNAMED)
        if in_files and len(request.tables) == 1 and not (request.name or claim):
            name = Path(str(request.tables[0])).name
        experiments.append(
            program_experiment(case, name, claim, program, own, choices)
            if program
            else tables_experiment(case, name, claim, request.tables, choices.within)
        )
    if choices.within and not any(x.adaptive for x in methods) and not printed:
        raise InputError(NO_BOUND)

    mapped = [x for x in methods if x.name == own_method(case).name and has_map(case, x)]
    return Subject(
        case,
        dict.fromkeys(experiments, choices.chosen),
        Job(case.name, 0.3, describe, (case, bool(methods))),
        [
            Job(f"{case.name}: stability map", 0.5, stability_map, (case, method))
            for method in mapped
            if "stability" in choices.chosen
        ],
        unsuitable,
        choices.target_error,
    )
