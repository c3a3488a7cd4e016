"""The experiments that a request asks for on a field case, or on a tank with another code."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from testbench.base.errors import InputError
from testbench.base.orders import UNNAMED
from testbench.contracts import (
    Choices,
    Claim,
    Experiment,
    MeasureOnly,
    OrderClaim,
    Problem,
    Request,
    Setting,
    Study,
    Subject,
)
from testbench.experiments.field.codes import function_code, program_code
from testbench.experiments.field.errors import Error, FieldRun, errors_in, require_fields
from testbench.experiments.field.experiment import (
    CELLS_IN_TIME,
    CodeExperiment,
    FilesExperiment,
)
from testbench.experiments.field.reference import Reference, field_reference
from testbench.problems.field.case import FieldCase
from testbench.problems.field.cautions import cautions
from testbench.readers.fields.arrays import arrays_of
from testbench.results.records import NORMS, Refined
from testbench.usercode.loading import is_python

REFINED = 1.05
"""The least ratio of two spacings. Less is only another mesh of the same size."""
SAME_TIME = 0.1
"""Of the span: codes that overshoot the end by a step differ by less."""
_DECLINES: dict[Study, str] = {"cost": "only the order of a field is studied"}


def functions_in(methods: Sequence[Any]) -> list[Any]:
    return [*filter(is_python, methods)]


def field_subject(case: FieldCase, request: Request) -> Subject:
    functions = functions_in(request.methods) or functions_in(request.choices.methods or ())
    spacings, warned = request.choices.spacings or (), cautions_for(case, request.choices)
    return subject_on(
        case, field_reference(case), replace(request, methods=functions), spacings, warned
    )


def subject_on(
    case: Problem,
    reference: Reference,
    request: Request,
    spacings: Sequence[float],
    warned: Sequence[str] = (),
) -> Subject:
    """The user's code or files, on a field case or on a tank."""
    choices = request.choices
    codes = [function_code(x, reference, request.timeout) for x in functions_in(request.methods)]
    codes += [program_code(request.program, reference)] if request.program else []
    if not (codes or request.tables):
        raise InputError(
            f"{case.name} is a field case, and the testbench solves no PDE itself. Give it your "
            "code or its files, with `testbench verify` or in a recipe."
        )
    if choices.skip:
        raise InputError("skip: is for the battery, or for states of an ODE case. Leave it out.")
    if choices.within and len(request.tables) != 1:
        raise InputError("within: is for the error of one saved file. For several, claim an order.")
    if any(name.rpartition(".")[2] == "time" for name in choices.order) and not any(
        x.stepped for x in codes
    ):
        raise InputError(
            "order: is claimed in time, but the step is not refined here. That needs an unsteady "
            "case, and a command with {steps} or {dt}, or a function that takes one."
        )
    for said in warned:
        warnings.warn(said, stacklevel=1)

    def common(name: str) -> dict[str, Any]:
        return {
            "problem": case,
            "name": request.name or name,
            "reference": reference,
            "averages": choices.averages,
            "claim": lambda *about: _claim(choices, request.name or name, *about),
            "cautions": warned,
            "declines": _DECLINES,
            "reads_case": False,
        }

    usual = Setting(spacing=max(spacings, default=reference.side / CELLS_IN_TIME[0]))
    spacings = sorted(spacings, reverse=True)
    experiments: list[Experiment] = [
        CodeExperiment(**common(x.name), code=x, spacings=spacings, usual=usual) for x in codes
    ]
    if request.tables:
        saved = _saved(request.tables, reference, choices.averages)
        experiments.append(FilesExperiment(**common("files"), saved=saved, within=choices.within))
    studied = dict.fromkeys(experiments, choices.chosen)
    names = [f"{name}{axis}" for name in reference.fields for axis in ("", ".space", ".time")]
    return Subject(case, studied, parts=[*names, *NORMS])


def _claim(choices: Choices, solver: str, field: str, norm: str, axis: Refined) -> Claim:
    """Once anything is claimed, whatever is not is only measured."""
    claim = _order_claimed(choices, solver, field, norm, axis)
    return claim or (MeasureOnly() if choices.order else None)


def _order_claimed(
    choices: Choices, solver: str, field: str, norm: str, axis: Refined
) -> OrderClaim | None:
    if axis == "spacing":
        return choices.claim(f"{field}.space", field, norm, "space", solver, UNNAMED)
    if named := choices.claim(f"{field}.time", "time"):
        return named
    both = choices.claim(solver, UNNAMED)
    return both and replace(both, note="An order with no name is claimed for the step too.")


def cautions_for(case: FieldCase, choices: Choices) -> list[str]:
    claims = {name: _order_claimed(choices, "", name, "L2", "spacing") for name in case.fields}
    in_time = choices.claim("time", UNNAMED)
    in_space = {name: claim.order for name, claim in claims.items() if claim}
    return cautions(case, in_space, in_time.order if in_time else None)


def _saved(tables: Sequence[Any], reference: Reference, averages: bool) -> dict[float, FieldRun]:
    """A grid's fields may be in one file, or in several."""
    ladders: dict[str, list[Error]] = {}
    lacking = {}
    for i, table in enumerate(tables, 1):
        sets = arrays_of(table, f"table {i}", reference.axes, reference.fields)
        errors = errors_in(sets, reference, averages)
        require_fields(errors, sets, [] if errors else reference.required)
        for name in reference.fields:
            if name in errors:
                ladders.setdefault(name, []).append(errors[name])
            else:
                lacking[name] = errors, sets
    grids = max(map(len, ladders.values()))
    for name, (errors, sets) in lacking.items():
        if len(ladders.get(name, ())) < grids and (name in ladders or name in reference.required):
            require_fields(errors, sets, [name])
    saved: dict[float, dict[str, Error]] = {}
    for name, ladder in ladders.items():
        ladder.sort(key=lambda error: -error.mesh.h)
        _require_refined(ladder, reference)
        for error in ladder:
            saved.setdefault(float(f"{error.mesh.h:.12g}"), {})[name] = error
    return {h: FieldRun(saved[h]) for h in sorted(saved, reverse=True)}


def _require_refined(ladder: Sequence[Error], reference: Reference) -> None:
    for coarse, fine in pairwise(ladder):
        both = f"{coarse.source} and {fine.source}"
        if coarse.mesh.h < REFINED * fine.mesh.h:
            raise InputError(
                f"{both} have the same spacing, about {fine.mesh.h:.3g}, so the grid is not "
                "refined. "
                "Give one file for each grid. To refine the time step, use a command with {steps}."
            )
        if abs((coarse.t or 0) - (fine.t or 0)) > SAME_TIME * reference.duration:
            raise InputError(
                f"{both} are at t = {coarse.t:g} and {fine.t:g}. Take every run to the same time."
            )
    first, last = ladder[0].mesh.grid, ladder[-1].mesh.grid
    for i in (
        np.flatnonzero(np.less_equal(last.cells, first.cells))
        if first and last and first is not last
        else ()
    ):
        if any(size.slopes[i] for size in reference.sizes.values()):
            raise InputError(
                f"{ladder[0].source} and {ladder[-1].source} are not refined along "
                f"{reference.axes[int(i)]}, so the error from there would never fall. Refine every "
                "axis."
            )
