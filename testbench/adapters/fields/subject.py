"""The experiments that a request asks for on a field case, or on a tank with another code."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from testbench.adapters.fields.arrays import arrays_of
from testbench.adapters.fields.codes import function_code, program_code
from testbench.adapters.fields.errors import Error, FieldRun, errors_in, require_fields
from testbench.adapters.fields.experiment import (
    CELLS_IN_TIME,
    CodeExperiment,
    FilesExperiment,
)
from testbench.adapters.fields.reference import Reference, reference_of
from testbench.adapters.request import UNNAMED, Choices, Request, Subject
from testbench.adapters.steppers.loading import is_python
from testbench.analysis.order import Claim
from testbench.base.errors import InputError
from testbench.base.jobs import Job
from testbench.contracts import Experiment, Setting
from testbench.problems.field.case import FieldCase
from testbench.problems.field.cautions import cautions
from testbench.problems.sph.case import SphCase
from testbench.results.records import NORMS, CaseResult, Equation, Refined

REFINED = 1.05
"""The least ratio of two spacings. Less is only another mesh of the same size."""
SAME_TIME = 0.1
"""Of the span: codes that overshoot the end by a step differ by less."""
_UNABLE = dict.fromkeys(("stability", "energy", "cost"), "only the order of a field is studied")


def functions_in(request: Request) -> list[Any]:
    """On a tank, a recipe's methods are the steppers that it lists for its ODE cases."""
    listed = request.choices.methods if isinstance(request.case, FieldCase) else None
    return [*filter(is_python, request.methods)] or [*filter(is_python, listed or ())]


def field_subject(case: FieldCase, request: Request) -> Subject:
    return subject_on(
        case, request, Job(case.name, 0.0, describe, (case,)), request.choices.spacings or ()
    )


def subject_on(
    case: FieldCase | SphCase, request: Request, description: Job, spacings: Sequence[float]
) -> Subject:
    reference, choices = reference_of(case), request.choices
    codes = [function_code(x, reference, request.timeout) for x in functions_in(request)]
    codes += [program_code(request.program, reference)] if request.program else []
    if not (codes or request.tables):
        raise InputError(
            f"{case.name} is a field case, and the testbench solves no PDE itself. Give it your "
            "code or its files, with `testbench verify` or in a recipe."
        )
    if choices.within and len(request.tables) != 1:
        raise InputError("within: is for the error of one saved file. For several, claim an order.")
    if any(name.rpartition(".")[2] == "time" for name in choices.order) and not any(
        x.stepped for x in codes
    ):
        raise InputError(
            "order: is claimed in time, but the step is not refined here. That needs an unsteady "
            "case, and a command with {steps} or {dt}, or a function that takes one."
        )
    warned = cautions_for(case, choices)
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
            "unable": _UNABLE,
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
    return Subject(case, studied, description, [], {}, choices.target_error, parts=[*names, *NORMS])


def _claim(choices: Choices, solver: str, field: str, norm: str, axis: Refined) -> Claim | None:
    if axis == "spacing":
        return choices.claim(f"{field}.space", field, norm, "space", solver, UNNAMED)
    if named := choices.claim(f"{field}.time", "time"):
        return named
    both = choices.claim(solver, UNNAMED)
    return both and replace(both, note="An order with no name is claimed for the step too.")


def cautions_for(case: FieldCase | SphCase, choices: Choices) -> list[str]:
    if not isinstance(case, FieldCase):
        return []
    claims = {name: _claim(choices, "", name, "L2", "spacing") for name in case.fields}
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


def describe(case: FieldCase) -> CaseResult:
    file, whose = case.file, "made up here" if case.made_up else "the case's own"
    ranges = {**case.box, **({"t": case.span} if case.span else {})}
    where = ", ".join(f"{axis} from {low:g} to {high:g}" for axis, (low, high) in ranges.items())
    return CaseResult(
        case.name,
        case.title,
        "external",
        description=case.description,
        credit=file.credit,
        equations=[
            *(Equation("definition", name, text) for name, text in file.definitions.items()),
            *(
                Equation("other", f"S_{name}", text, "the source")
                for name, text in file.equations.items()
            ),
            *(
                Equation("other", name, text, "exact")
                for name, text in (file.exact | case.made_up).items()
            ),
        ],
        parameters=case.parameters,
        span=[end for ends in ranges.values() for end in ends],
        reference=f"A manufactured solution, {whose}, for {where}. The sources make it exact.",
    )
