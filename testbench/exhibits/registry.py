"""What a report shows of each kind of problem, besides its findings."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from testbench.base.jobs import Job
from testbench.contracts import Problem, Subject
from testbench.exhibits import ode, sde, shocks
from testbench.exhibits.sph import jobs as sph
from testbench.exhibits.sph import side_by_side
from testbench.problems.field.case import FieldCase
from testbench.problems.ode.case import OdeCase
from testbench.problems.sde.case import SdeCase
from testbench.problems.sph.case import SphCase
from testbench.results.findings import Finding
from testbench.results.records import CaseResult


class Illustrator(NamedTuple):
    """The functions that make the exhibits of one kind of problem."""

    jobs: Callable[[Subject], list[Job]]
    """Returns a job that describes the problem, and then any that add further exhibits."""
    illustrate_finding: Callable[[Any, Finding, Sequence[Any]], list[CaseResult]]
    """Returns what to show of a finding, given this kind's experiment, the finding and its runs."""
    assemble: Callable[[CaseResult], CaseResult] = lambda result: result
    """Returns a case's result with the exhibits joined that several jobs gave parts of."""


_ILLUSTRATORS = {
    OdeCase: Illustrator(ode.exhibit_jobs, ode.illustrate_finding),
    SphCase: Illustrator(sph.exhibit_jobs, sph.illustrate_finding, side_by_side.join_rows),
    FieldCase: Illustrator(shocks.exhibit_jobs, shocks.illustrate_finding),
    SdeCase: Illustrator(sde.exhibit_jobs, lambda experiment, finding, runs: []),
}
_NO_EXHIBITS = Illustrator(
    lambda subject: [Job(subject.problem.name, 0, CaseResult, (subject.problem.name,))],
    lambda experiment, finding, runs: [],
)


def illustrator_of(problem: Problem) -> Illustrator:
    """Return a problem's illustrator. A kind that has none is reported with its findings alone."""
    for kind, illustrator in _ILLUSTRATORS.items():
        if isinstance(problem, kind):
            return illustrator
    return _NO_EXHIBITS
