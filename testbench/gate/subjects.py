"""Running what a recipe lists. No finished result is ever reused: each run is made afresh."""

from dataclasses import dataclass, replace
from functools import partial

from testbench.adapters.request import Request
from testbench.adapters.subjects import check_claims, subject_of
from testbench.base.errors import InputError, located
from testbench.base.names import unique
from testbench.base.progress import silent
from testbench.gate import measures
from testbench.gate.allocations import with_allocations
from testbench.gate.measures import Measures
from testbench.gate.recipe import GateRecipe, Thresholds
from testbench.studies.execute import AFRESH
from testbench.studies.harness import run_studies


@dataclass(frozen=True)
class Gated:
    """One experiment of a request."""

    request: Request
    position: int
    limits: Thresholds

    def measure(self, ulps: int) -> Measures:
        """From a start that is disturbed by so many ulps."""
        case = self.request.case
        subject = subject_of(replace(self.request, case=case.nudged(ulps) if ulps else case))
        experiment, limits = list(subject.experiments)[self.position], self.limits
        if ulps and not experiment.reads_case:
            return {}
        chosen, usual = subject.experiments[experiment], experiment.usual
        studies = ["convergence" if study == "cost" else study for study in chosen]
        if usual.until:  # its whole span is too long for a gate
            experiment = replace(experiment, own=replace(usual, keep="invariants"))
        run, allocations = with_allocations(partial(experiment.run, usual))
        alone = replace(subject, experiments={experiment: studies})
        (found,) = run_studies([alone], AFRESH, silent)

        values = measures.of_status(run.status, run.message)
        values |= measures.of_error(experiment.measure(run, usual.dt or 0), found, limits)
        values |= measures.of_findings(found, limits)
        exact, inexact = experiment.counts(run)
        steady = not allocations or not inexact
        (exact if steady else inexact)["allocations"] = allocations
        return values | measures.of_counts(exact, inexact, limits)


def gated_by(recipe: GateRecipe) -> dict[str, Gated]:
    named: dict[str, Gated] = {}
    subjects = []
    for count, (request, limits) in enumerate(recipe.entries, 1):
        with located(f"{recipe.path}: cases[{count}]"):
            subjects.append(subject_of(request))
            if not subjects[-1].experiments:
                raise InputError("none of its methods suits the case. Choose others.")
        for i, each in enumerate(subjects[-1].experiments):
            name = unique(f"{request.case.name}: {each.name}", named, "{} ({})")
            named[name] = Gated(request, i, limits)
    with located(recipe.path):
        check_claims([request for request, _ in recipe.entries], subjects)
    return named
