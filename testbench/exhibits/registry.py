"""What a report shows of each kind of problem, besides its findings."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from testbench.base.jobs import Job
from testbench.contracts import Problem, Subject
from testbench.exhibits import field, ode
from testbench.exhibits.sph import jobs as sph
from testbench.problems.field.case import FieldCase
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.results.findings import Finding
from testbench.results.records import CaseResult


class Illustrator(NamedTuple):
    jobs: Callable[[Subject], list[Job]]
    """The first describes the problem, and any others add evidence."""
    of_finding: Callable[[Any, Finding, Sequence[Any]], list[CaseResult]]
    """What to show of the runs behind one of an experiment's findings."""


_KINDS = {
    OdeCase: Illustrator(ode.jobs, ode.of_finding),
    SphCase: Illustrator(sph.jobs, sph.of_finding),
    FieldCase: Illustrator(field.jobs, field.of_finding),
}
_PLAIN = Illustrator(
    lambda subject: [Job(subject.problem.name, 0, CaseResult, (subject.problem.name,))],
    lambda experiment, finding, runs: [],
)


def illustrator_of(problem: Problem) -> Illustrator:
    """A kind that has none is reported with its findings alone."""
    return next((each for kind, each in _KINDS.items() if isinstance(problem, kind)), _PLAIN)
