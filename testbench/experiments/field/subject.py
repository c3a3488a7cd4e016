"""The experiments that a request asks for on a field case, or on a tank with another code."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypedDict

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
from testbench.experiments.field.errors import FieldError, FieldRun, field_errors, require_fields
from testbench.experiments.field.experiment import (
    TIME_STUDY_CELLS,
    CodeExperiment,
    FilesExperiment,
)
from testbench.experiments.field.norms import (
    SEMINORM,
    fields_that_need_seminorm,
    require_known_norms,
)
from testbench.experiments.field.reference import FieldReference, field_reference
from testbench.experiments.field.regions import require_same_region
from testbench.problems.field.case import FieldCase
from testbench.problems.field.cautions import cautions
from testbench.readers.fields.arrays import read_arrays
from testbench.readers.fields.columns import MAX_OVERSHOOT
from testbench.results.records import NORMS, Refined
from testbench.sentences import fields as field_sentences
from testbench.sentences import regions as region_sentences
from testbench.usercode.loading import is_python

MIN_REFINEMENT_RATIO = 1.05
"""The least ratio of two spacings. Less is only another mesh of the same size."""
_DECLINED_STUDIES: dict[Study, str] = {"cost": "only the order of a field is studied"}


class _SharedFields(TypedDict):
    """The fields that are set alike for a code and for files."""

    problem: Problem
    name: str
    reference: FieldReference
    averages: bool
    user_claim: Callable[[str, str, Refined], Claim]
    cautions: Sequence[str]
    chosen_norms: Sequence[str]
    need_seminorm: Sequence[Sequence[str]]
    reads_case: bool


def python_functions(methods: Sequence[object]) -> list[object]:
    """Return those of the methods that are a user's Python, or name it in a file."""
    return [method for method in methods if is_python(method)]


def field_subject(case: FieldCase, request: Request) -> Subject:
    """Return the experiments of the user's codes and files on a field case."""
    choices = request.choices
    functions = python_functions(request.methods) or python_functions(choices.methods or ())
    case_cautions = cautions_for(case, choices)
    request = replace(request, methods=functions)
    return user_code_subject(
        case, field_reference(case), request, choices.spacings or (), case_cautions
    )


def user_code_subject(
    case: Problem,
    reference: FieldReference,
    request: Request,
    spacings: Sequence[float],
    case_cautions: Sequence[str] = (),
) -> Subject:
    """Return the experiments of the user's codes and files, on a field case or on a tank."""
    choices = request.choices
    functions = python_functions(request.methods)
    codes = [function_code(function, reference, request.timeout) for function in functions]
    if request.program:
        codes.append(program_code(request.program, reference))
    if not (codes or request.tables):
        raise InputError(
            f"{case.name} is a field case, and the testbench solves no PDE itself. Give it your "
            "code or its files, with `testbench verify` or in a recipe."
        )
    if choices.skip:
        raise InputError("skip: is for the battery, or for states of an ODE case. Leave it out.")
    if choices.within and len(request.tables) != 1:
        raise InputError("within: is for the error of one saved file. For several, claim an order.")
    claimed_in_time = any(name.rpartition(".")[2] == "time" for name in choices.order)
    if claimed_in_time and not any(code.takes_steps for code in codes):
        raise InputError(
            "order: is claimed in time, but the step is not refined here. That needs an unsteady "
            "case, and a command with {steps} or {dt}, or a function that takes one."
        )
    require_known_norms(choices)
    for caution in case_cautions:
        warnings.warn(caution, stacklevel=1)

    def shared_fields(default_name: str) -> _SharedFields:
        name = request.name or default_name
        return {
            "problem": case,
            "name": name,
            "reference": reference,
            "averages": choices.averages,
            "user_claim": partial(_user_claim, choices, name),
            "cautions": case_cautions,
            "chosen_norms": choices.norm,
            "need_seminorm": fields_that_need_seminorm(choices, reference.fields),
            "reads_case": False,
        }

    coarsest = max(spacings, default=reference.side / TIME_STUDY_CELLS[0])
    experiments: list[Experiment] = [
        CodeExperiment(
            **shared_fields(code.name),
            declined_studies=_DECLINED_STUDIES,
            code=code,
            spacings=sorted(spacings, reverse=True),
            gate_setting=Setting(spacing=coarsest),
        )
        for code in codes
    ]
    if request.tables:
        files = FilesExperiment(
            **shared_fields("files"),
            declined_studies=_DECLINED_STUDIES,
            runs_by_spacing=_read_saved_runs(request.tables, reference, choices.averages),
            within=choices.within,
        )
        experiments.append(files)
    names = [f"{name}{axis}" for name in reference.fields for axis in ("", ".space", ".time")]
    names += [f"{name}.{norm}" for name in reference.fields for norm in NORMS]
    return Subject(case, dict.fromkeys(experiments, choices.chosen_studies), parts=[*names, *NORMS])


def _user_claim(choices: Choices, solver: str, field: str, norm: str, axis: Refined) -> Claim:
    """Return the claim on one ladder. Once anything is claimed, the rest is only measured."""
    claim = _claimed_order(choices, solver, field, norm, axis)
    return claim or (MeasureOnly() if choices.order else None)


def _claimed_order(
    choices: Choices, solver: str, field: str, norm: str, axis: Refined
) -> OrderClaim | None:
    """Return the most specific of the user's orders that applies to one ladder."""
    if axis == "spacing" and norm == SEMINORM:
        return _claimed_seminorm_order(choices, solver, field)
    if axis == "spacing":
        names = (f"{field}.{norm}", f"{field}.space", field, norm, "space", solver, UNNAMED)
        return choices.claim(*names)
    if in_time := choices.claim(f"{field}.time", "time"):
        return in_time
    overall = choices.claim(solver, UNNAMED)
    return overall and replace(overall, note=field_sentences.order_claimed_for_step())


def _claimed_seminorm_order(choices: Choices, solver: str, field: str) -> OrderClaim | None:
    """Return the claim on H1. An order that names no norm is for the values, if any are judged."""
    if named := choices.claim(f"{field}.{SEMINORM}", SEMINORM):
        return named
    general = choices.claim(f"{field}.space", field, "space", solver, UNNAMED)
    if not general or SEMINORM not in choices.norm:
        return None
    if set(choices.norm) == {SEMINORM}:
        return general
    if general.order <= 1:
        return None
    return OrderClaim(general.order - 1, note=region_sentences.claimed_for_seminorm())


def cautions_for(case: FieldCase, choices: Choices) -> list[str]:
    """Return warnings about what the case's solution could not show at the claimed orders."""
    claims = {name: _claimed_order(choices, "", name, "L2", "spacing") for name in case.fields}
    in_space = {name: claim.order for name, claim in claims.items() if claim}
    in_time = choices.claim("time", UNNAMED)
    return cautions(case, in_space, in_time.order if in_time else None)


def _read_saved_runs(
    tables: Sequence[object], reference: FieldReference, averages: bool
) -> dict[float, FieldRun]:
    """Return a run for each spacing, from the coarsest. A grid's fields may be in several files."""
    ladders: dict[str, list[FieldError]] = {}
    last_file_without = {}
    for number, table in enumerate(tables, 1):
        array_sets = read_arrays(table, f"table {number}", reference.axes, reference.fields)
        errors = field_errors(array_sets, reference, averages)
        if not errors:
            require_fields(errors, array_sets, reference.required_fields)
        for name in reference.fields:
            if name in errors:
                ladders.setdefault(name, []).append(errors[name])
            else:
                last_file_without[name] = errors, array_sets
    grid_count = max(map(len, ladders.values()))
    for name, (errors, array_sets) in last_file_without.items():
        is_expected = name in ladders or name in reference.required_fields
        if is_expected and len(ladders.get(name, ())) < grid_count:
            require_fields(errors, array_sets, [name])

    by_spacing: dict[float, dict[str, FieldError]] = {}
    for name, ladder in ladders.items():
        ladder.sort(key=lambda error: -error.mesh.h)
        require_same_region(ladder, reference.axes)
        _require_refined(ladder, reference)
        for error in ladder:
            by_spacing.setdefault(float(f"{error.mesh.h:.12g}"), {})[name] = error
    return {h: FieldRun(by_spacing[h]) for h in sorted(by_spacing, reverse=True)}


def _require_refined(ladder: Sequence[FieldError], reference: FieldReference) -> None:
    """Refuse files that are not at one time, or not refined along every axis that matters."""
    for coarse, fine in pairwise(ladder):
        both = f"{coarse.source} and {fine.source}"
        if coarse.mesh.h < MIN_REFINEMENT_RATIO * fine.mesh.h:
            raise InputError(
                f"{both} have the same spacing, about {fine.mesh.h:.3g}, so the grid is not "
                "refined. Give one file for each grid. To refine the time step, use a command with "
                "{steps}."
            )
        if abs((coarse.t or 0) - (fine.t or 0)) > MAX_OVERSHOOT * reference.duration:
            raise InputError(
                f"{both} are at t = {coarse.t:g} and {fine.t:g}. Take every run to the same time."
            )
    first, last = ladder[0].mesh.grid, ladder[-1].mesh.grid
    if not (first and last) or first is last:
        return
    for i in np.flatnonzero(np.less_equal(last.cells, first.cells)):
        if any(size.slopes[i] for size in reference.sizes.values()):
            raise InputError(
                f"{ladder[0].source} and {ladder[-1].source} are not refined along "
                f"{reference.axes[int(i)]}, so the error from there would never fall. Refine every "
                "axis."
            )
