"""From requests to experiments. A new kind of problem is registered here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from testbench.base.names import unique
from testbench.base.orders import orders_of, require_known
from testbench.contracts import Request, Subject
from testbench.experiments.field.subject import field_subject
from testbench.experiments.ode.subject import ode_subject
from testbench.experiments.sph.subject import sph_subject
from testbench.problems.field.case import FieldCase
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase

AXES = ("space", "time", "estimate")
KINDS: dict[type, Callable[[Any, Request], Subject]] = {
    OdeCase: ode_subject,
    SphCase: sph_subject,
    FieldCase: field_subject,
}


def subject_of(request: Request) -> Subject:
    (make,) = (each for kind, each in KINDS.items() if isinstance(request.case, kind))
    return replace(
        make(request.case, request), target=request.choices.target_error, scenario=request.scenario
    )


def subjects_of(requests: Sequence[Request]) -> list[Subject]:
    """Results are filed by name, so a repeated case gets a number. But one solver joins it."""
    subjects: dict[str, Subject] = {}
    firsts: dict[str, Request] = {}
    for request in requests:
        first = firsts.setdefault(request.case.fingerprint, request)
        if first is not request and (first.joins or request.joins):
            subjects[first.case.name] = _joined(subjects[first.case.name], first, request)
            continue
        case = replace(request.case, name=unique(request.case.name, subjects))
        subjects[case.name] = subject_of(replace(request, case=case))
        if first is request:
            firsts[request.case.fingerprint] = replace(request, case=case)
    check_claims(requests, list(subjects.values()))
    return list(subjects.values())


def check_claims(requests: Sequence[Request], subjects: Sequence[Subject]) -> None:
    """A claim for something that is not there would never be checked."""
    names = [x.name for each in subjects for x in each.experiments]
    names += [name for each in subjects for name in (*each.unsuitable, *each.parts)]
    for request in requests:
        require_known(orders_of(request.choices.order), [*dict.fromkeys(names), *AXES])


def _joined(subject: Subject, first: Request, request: Request) -> Subject:
    other, experiments = subject_of(replace(request, case=first.case)), dict(subject.experiments)
    for each, studies in other.experiments.items():
        name = unique(each.name, [x.name for x in experiments])
        experiments[replace(each, name=name)] = studies
    return replace(
        subject,
        experiments=experiments,
        unsuitable={**subject.unsuitable, **other.unsuitable},
        parts=[*subject.parts, *other.parts],
        scenario=subject.scenario or other.scenario,
    )
