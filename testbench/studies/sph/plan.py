"""The jobs that study an SPH case."""

from collections.abc import Collection, Sequence
from typing import get_args

from testbench.base.errors import InputError, suggest
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import Settings, choose
from testbench.studies.jobs import Job
from testbench.studies.recipe import Study
from testbench.studies.sph import parts
from testbench.studies.sph.averages import RUNS
from testbench.studies.sph.budget import HALVING_STEPS
from testbench.studies.sph.convergence import space_ladder, time_ladder
from testbench.studies.sph.ladders import resolves, seconds_for, spacing_ladder
from testbench.studies.sph.stability import TRIAL_STEPS
from testbench.studies.sph.summary import describe

AVERAGED = (2, 4 / 3, 1)
FULLY_AVERAGED = (2, 1, 2 / 3)
"""Spacings for the averages, in the case's own: so many long runs can't be halved twice."""
OVERRUN = 1.25
"""Runs go this far past an experiment's last point, so that the clocks can be aligned."""


def plan(
    case: SphCase,
    schemes: Sequence[str],
    full: bool,
    spacings: Sequence[float] = (),
    *,
    studies: Collection[str] = get_args(Study),
) -> list[Job]:
    """With no `schemes`: the case's own, or if `full` all that suit it."""
    for name in schemes:
        if name not in SCHEMES:
            raise InputError(f"unknown scheme '{name}'. {suggest(name, SCHEMES)}")
    names = dict.fromkeys(schemes or [case.scheme, *(SCHEMES if full else ())])
    unsuitable = {}
    for name in names:
        # One that is asked for by name is run if it can be at all: its failure is a finding.
        wanted = name in schemes or name == case.scheme
        possible = SCHEMES[name].free_surface or not case.geometry.free_surface
        if (objection := SCHEMES[name].objection(case)) and not (wanted and possible):
            unsuitable[name] = objection
    chosen = [name for name in names if name not in unsuitable]
    jobs = [Job(case.name, 0.0, describe, (case, chosen, unsuitable))]
    for scheme in chosen:
        # A film is large, so there is one a case, and only where a surface has a shape to change.
        filmed = scheme == chosen[0] and case.geometry.free_surface
        jobs += _jobs(case, scheme, spacings, studies, filmed)
        if "convergence" in studies:
            jobs += _comparisons(case, scheme, full, spacings)
    unbounded = all(case.geometry.periodic) and not case.geometry.solids
    if "convergence" in studies and "u" in case.exact.entries and unbounded:
        # With no boundary, the kernel's own errors are what such a case shows.
        jobs.append(Job(f"{case.name}: kernels", 1.0, parts.kernels_part, (case,)))
    return jobs


def _jobs(
    case: SphCase, scheme: str, given: Sequence[float], studies: Collection[str], filmed: bool
) -> list[Job]:
    own, label = choose(case, scheme), f"{case.name}: {scheme}"
    time, energy, cost = time_ladder(case, scheme), "energy" in studies, "cost" in studies
    solving = seconds_for(own, own.steps + 3 * min(own.steps, HALVING_STEPS) * energy)
    jobs = [Job(f"{label}, solution", solving, parts.solution_part, (own, energy, filmed))]
    if cost or "convergence" in studies:
        # Cost is read from this ladder, so it alone may need the machine to itself.
        space = space_ladder(case, scheme, spacing_ladder(case, scheme, given))
        jobs.append(
            Job(f"{label}, spacings", _seconds(space), parts.space_part, (space, cost), timed=cost)
        )
    if "convergence" in studies:
        jobs.append(Job(f"{label}, steps", _seconds(time), parts.time_part, (time,)))
    if "stability" in studies:
        trials = seconds_for(time[0], 5 * TRIAL_STEPS)
        jobs.append(Job(f"{label}, stability", trials, parts.stability_part, (case, scheme)))
    return jobs


def _comparisons(case: SphCase, scheme: str, full: bool, given: Sequence[float]) -> list[Job]:
    """Across spacings: with experiments, and of averages."""
    spacings, label = spacing_ladder(case, scheme, given), f"{case.name}: {scheme}"
    jobs = []
    for measured in (measured for measured in case.measured if measured.t):
        until = min(case.until, OVERRUN * measured.t[-1])
        ladder = [
            choose(case, scheme, spacing=dx, until=until) for dx in spacings[: len(given) or 3]
        ]
        jobs.append(
            Job(f"{label}, experiment", _seconds(ladder), parts.experiment_part, (ladder, measured))
        )
    if case.file.study.averages:
        usual = [case.spacing * factor for factor in (FULLY_AVERAGED if full else AVERAGED)]
        if not resolves(case, scheme, usual[0]):
            usual = [dx / 2 for dx in usual]
        ladder = [choose(case, scheme, spacing=dx) for dx in (spacings if given else usual)]
        jobs.append(
            Job(f"{label}, averages", RUNS * _seconds(ladder), parts.averages_part, (ladder,))
        )
    return jobs


def _seconds(ladder: Sequence[Settings]) -> float:
    return sum(map(seconds_for, ladder))
