"""Running what a recipe lists. No finished result is ever reused: each run is made afresh."""

import re
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from testbench.adapters.program import Program, ProgramFailed
from testbench.base.errors import InputError, located
from testbench.base.progress import silent
from testbench.gate import measures
from testbench.gate.allocations import with_allocations
from testbench.gate.measures import Measures
from testbench.gate.recipe import Entry, GateRecipe
from testbench.methods.catalogue import objection
from testbench.methods.rules import Method, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import choose
from testbench.solvers.sph.solve import simulate
from testbench.studies.choice import methods_for
from testbench.studies.ode.convergence import converge
from testbench.studies.ode.energy import energy
from testbench.studies.ode.stability import stability
from testbench.studies.recipe import Study
from testbench.studies.sph import convergence as sph
from testbench.studies.sph.budget import judge_budget
from testbench.studies.sph.ladders import spacing_ladder
from testbench.studies.sph.stability import PRECISION, measure_stability
from testbench.studies.verify.solver import verify_program

EPSILON = float(np.finfo(float).eps)
PROGRAM_LEVEL = 3
"""A program's error and work are taken at this run of its ladder, the last that it always has."""
_PRINTED_COUNT = re.compile(
    r"^#\s*(evaluations|steps|rejected|jacobians)\s*[:=]\s*(\d+)", re.I | re.M
)
_COUNT_NAMES = {"rejected": "rejected steps", "jacobians": "Jacobians"}


@dataclass(frozen=True)
class Subject:
    """One method, scheme or program on one case."""

    name: str
    measure: Callable[[int], Measures]
    """Called with the number of ulps to disturb the start by."""


def subjects_of(recipe: GateRecipe) -> list[Subject]:
    named: dict[str, Subject] = {}
    for count, entry in enumerate(recipe.entries, 1):
        with located(f"{recipe.path}: cases[{count}]"):
            found = list(_subjects(entry, recipe.path.parent))
            if not found:
                raise InputError("none of its methods suits the case. Choose others.")
        for method, measure in found:
            name = first = f"{entry.subject.case.name}: {method}"
            repeat = 1
            while name in named:
                repeat += 1
                name = f"{first} ({repeat})"
            named[name] = Subject(name, measure)
    return list(named.values())


def _subjects(entry: Entry, folder: Path) -> Iterator[tuple[str, Callable[[int], Measures]]]:
    case, choices = entry.subject.case, entry.subject.choices
    if not isinstance(case, OdeCase):
        suitable = [name for name, each in SCHEMES.items() if not each.objection(case)]
        for scheme in dict.fromkeys(choices.schemes or [case.scheme, *suitable * choices.full]):
            choose(case, scheme)
            yield scheme, partial(_scheme, entry, case, scheme)
    elif entry.program:
        with chdir(folder):
            name = entry.program.name
        yield name, partial(_program, entry, case, entry.program, folder)
    else:
        for method in methods_for(case, choices.methods or [], choices.full):
            if entry.order and isinstance(method.rule, StepFunction):
                method = replace(method, order=round(entry.order))
            if not objection(method, case):
                yield method.name, partial(_method, entry, case, method)


def _studies(entry: Entry) -> set[str]:
    studies = set(entry.subject.choices.studies or get_args(Study))
    return studies | {"convergence"} if "cost" in studies else studies


def _method(entry: Entry, case: OdeCase, method: Method, ulps: int) -> Measures:
    if ulps:
        moved = case.initial * (1 + ulps * EPSILON * np.arange(1, len(case.states) + 1) ** 0.5)
        case = case.with_parameters(dict(zip(case.states, moved.tolist(), strict=True)))
    choices, limits, studies = entry.subject.choices, entry.thresholds, _studies(entry)
    stepping, reference = choose_stepping(case, method), reference_for(case)
    path, allocations = with_allocations(partial(integrate, case, method, stepping))
    found = measures.of_status(path.status, path.message)

    judgeable = path.completed and reference.floor < 1
    floor = max(10 * reference.round_off(path.steps), 3 * reference.floor)
    error = reference.error_of(path) if judgeable else None
    found |= measures.of_error("error", error, floor, limits)
    if "convergence" in studies:
        ladder = converge(case, method, choices.steps or (), choices.tolerances or ())
        found |= measures.of_order(ladder, limits)
    if "stability" in studies and method.takes_fixed_steps:
        found |= measures.of_stability(stability(case, method), limits)
    if "energy" in studies and case.invariants:
        dt = choices.energy_dt if method.takes_fixed_steps else None
        for drift in energy(case, method, dt, choices.energy_until):
            found |= measures.of_drift(drift, limits)

    counts = {"evaluations": path.evaluations, "steps": path.steps}
    counts |= {} if stepping.dt else {"rejected steps": path.rejected}
    counts |= {"Jacobians": path.jacobians} if method.implicit or path.jacobians else {}
    iterates = method.implicit or (isinstance(method.rule, StepFunction) and _uneven(counts))
    exact = bool(stepping.dt) and not (iterates or case.equations.events)
    found |= measures.of_counts(counts, exact, limits)
    return found | measures.of_counts(
        {"allocations": allocations}, exact or not allocations, limits
    )


def _uneven(counts: dict[str, int]) -> bool:
    """Whether some steps took more evaluations than others, as those of an iteration do."""
    return counts["evaluations"] % max(counts["steps"], 1) > 2


def _scheme(entry: Entry, case: SphCase, scheme: str, ulps: int) -> Measures:
    if ulps:
        case = case.with_parameters({"density": case.fluid.density * (1 + ulps * EPSILON)})
    choices, limits, studies = entry.subject.choices, entry.thresholds, _studies(entry)
    spacing = max(choices.spacings) if choices.spacings else None
    settings = choose(case, scheme, spacing=spacing, until=case.horizon)
    run, allocations = with_allocations(partial(simulate, settings, threads=1))
    found = measures.of_status(run.status, run.message)

    if "convergence" in studies:
        space = sph.space_ladder(case, scheme, spacing_ladder(case, scheme, choices.spacings or ()))
        in_space = sph.space_convergence(space[0], sph.run_ladder(space))
        found |= measures.of_error("error", in_space.levels[-1].error, sph.FLOOR, limits)
        found |= measures.of_order(in_space, limits, "order in space")
        time = sph.time_ladder(case, scheme)
        in_time = sph.time_convergence(time[0], sph.run_ladder(time))
        found |= measures.of_order(in_time, limits, "order in time")
    elif run.error is not None:
        found |= measures.of_error("error", run.error, sph.FLOOR, limits)
    if "stability" in studies:
        found |= measures.of_stability(measure_stability(case, scheme), limits, PRECISION - 1)
    if "energy" in studies:
        found |= measures.of_drift(judge_budget(settings, run), limits)

    found |= measures.of_counts({"evaluations": run.evaluations, "steps": run.steps}, True, limits)
    found |= measures.of_counts({"neighbour pairs": run.pairs}, False, limits)
    return found | measures.of_counts({"allocations": allocations}, not allocations, limits)


def _program(entry: Entry, case: OdeCase, program: Program, folder: Path, ulps: int) -> Measures:
    """A program has its own start, which can't be disturbed from here."""
    if ulps:
        return {}
    with chdir(folder):
        ladder = verify_program(case, program, entry.order, silent).convergence[0]
        level = ladder.levels[: PROGRAM_LEVEL + 1][-1]
        steps, printed = round(case.duration / level.h), b""
        with suppress(ProgramFailed):  # the ladder's verdict tells of it
            printed = program.run((case.span[1] - case.span[0]) / steps, steps, case.span[1])
    counts = {"steps": level.steps}
    for name, count in _PRINTED_COUNT.findall(printed.decode(errors="replace")):
        counts[_COUNT_NAMES.get(name.lower(), name.lower())] = int(count)
    return (
        measures.of_error("error", level.error, 3 * (level.floor or 0), entry.thresholds)
        | measures.of_order(ladder, entry.thresholds)
        | measures.of_counts(counts, False, entry.thresholds)
    )
