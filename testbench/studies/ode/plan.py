"""The jobs that study one ODE case."""

from collections.abc import Collection
from dataclasses import dataclass

from testbench.base.errors import InputError
from testbench.methods.catalogue import objection, own_method
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.records import CaseResult, Convergence
from testbench.solvers.ode.settings import choose_stepping
from testbench.studies.jobs import Job
from testbench.studies.ode.convergence import converge
from testbench.studies.ode.description import describe
from testbench.studies.ode.energy import energy
from testbench.studies.ode.stability import stability
from testbench.studies.ode.stability_map import has_map, stability_map
from testbench.studies.ode.timing import retimed


@dataclass(frozen=True)
class OdeOptions:
    studies: Collection[str]
    steps: tuple[float, ...] = ()
    tolerances: tuple[float, ...] = ()
    dt: float | None = None
    """For the energy study, like `until`."""
    until: float | None = None


def plan(case: OdeCase, methods: list[Method], options: OdeOptions) -> list[Job]:
    unsuitable = {method.name: why for method in methods if (why := objection(method, case))}
    jobs = [Job(case.name, 0.3, describe, (case, unsuitable))]
    for method in methods:
        if method.name not in unsuitable:
            for dt in options.steps if method.takes_fixed_steps else ():
                choose_stepping(case, method, dt)  # refuses a ladder past the budget up front
            seconds = 0.1 if method.compiled else 1
            jobs.append(
                Job(f"{case.name}: {method.name}", seconds, _study, (case, method, options))
            )
            own = method.name == own_method(case).name
            if own and "stability" in options.studies and has_map(case, method):
                jobs.append(Job(f"{case.name}: stability map", 0.5, stability_map, (case, method)))
    return jobs


def timing_jobs(case: OdeCase, methods: list[Method], ladders: list[Convergence]) -> list[Job]:
    by_name = {method.name: method for method in methods}
    return [
        Job(f"{case.name}: timing", 0.05, _time, (case, by_name[each.method], each), timed=True)
        for each in ladders
    ]


def _study(case: OdeCase, method: Method, options: OdeOptions) -> CaseResult:
    result = CaseResult(case.name, case.title, "ode")
    if "convergence" in options.studies:
        result.convergence.append(converge(case, method, options.steps, options.tolerances))
    if "stability" in options.studies and method.takes_fixed_steps:
        result.stability.append(stability(case, method))
    if "energy" in options.studies and case.invariants:
        try:
            dt = options.dt if method.takes_fixed_steps else None
            result.energy.extend(energy(case, method, dt, options.until))
        except InputError as error:  # such as the case's dt being past a Python stepper's budget
            result.unsuitable[f"{method.name} (energy)"] = str(error)
    return result


def _time(case: OdeCase, method: Method, ladder: Convergence) -> CaseResult:
    return CaseResult(case.name, case.title, "ode", convergence=[retimed(case, method, ladder)])
