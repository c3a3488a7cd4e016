"""Turns requests into experiments. A new kind of problem is registered here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from testbench.base.names import unique
from testbench.base.orders import orders_by_name, require_known_orders
from testbench.contracts import Request, Subject
from testbench.experiments.field.shocks import any_field_subject
from testbench.experiments.ode.subject import ode_subject
from testbench.experiments.sde.experiment import sde_subject
from testbench.experiments.sph.subject import sph_subject
from testbench.problems.field.case import FieldCase
from testbench.problems.ode.case import OdeCase
from testbench.problems.sde.case import SdeCase
from testbench.problems.sph.case import SphCase

CLAIMABLE_AXES = ("space", "time", "estimate")
"""An order may be claimed under these names on any case."""
KINDS: dict[type, Callable[[Any, Request], Subject]] = {
    OdeCase: ode_subject,
    SphCase: sph_subject,
    FieldCase: any_field_subject,
    SdeCase: sde_subject,
}
"""For each kind of case, the function that builds the subject of a request on it."""


def build_subject(request: Request) -> Subject:
    """Build the experiments of one request."""
    (build,) = (builder for kind, builder in KINDS.items() if isinstance(request.case, kind))
    subject = build(request.case, request)
    return replace(subject, target=request.choices.target_error, scenario=request.scenario)


def build_subjects(requests: Sequence[Request]) -> list[Subject]:
    """Build the subjects of several requests.

    Results are filed by name, so a case that is repeated gets a number. But a request for a single
    solver is added to the subject that its case already has.
    """
    subjects: dict[str, Subject] = {}
    first_requests: dict[str, Request] = {}
    for request in requests:
        first = first_requests.setdefault(request.case.fingerprint, request)
        if first is not request and (first.is_single_solver or request.is_single_solver):
            subjects[first.case.name] = _add_solvers(subjects[first.case.name], first, request)
            continue
        case = replace(request.case, name=unique(request.case.name, subjects))
        subjects[case.name] = build_subject(replace(request, case=case))
        if first is request:
            first_requests[request.case.fingerprint] = replace(request, case=case)
    check_claims(requests, list(subjects.values()))
    return list(subjects.values())


def check_claims(requests: Sequence[Request], subjects: Sequence[Subject]) -> None:
    """Refuse an order that is claimed for an unknown name, since it would never be checked."""
    names = [experiment.name for subject in subjects for experiment in subject.experiments]
    names += [name for subject in subjects for name in (*subject.unsuitable, *subject.parts)]
    for request in requests:
        require_known_orders(
            orders_by_name(request.choices.order), [*dict.fromkeys(names), *CLAIMABLE_AXES]
        )


def _add_solvers(subject: Subject, first: Request, request: Request) -> Subject:
    """Add a request's solvers to the subject that was built for the `first` one on its case."""
    other = build_subject(replace(request, case=first.case))
    experiments = dict(subject.experiments)
    for experiment, studies in other.experiments.items():
        name = unique(experiment.name, [earlier.name for earlier in experiments])
        experiments[replace(experiment, name=name)] = studies
    return replace(
        subject,
        experiments=experiments,
        unsuitable={**subject.unsuitable, **other.unsuitable},
        parts=[*subject.parts, *other.parts],
        scenario=subject.scenario or other.scenario,
    )
