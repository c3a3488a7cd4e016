"""`tb.converge`, `tb.stability` and `tb.energy`."""

from collections.abc import Mapping, Sequence
from typing import Any

from testbench.api.arguments import CaseLike, Methods, as_case, listed, refuse_others
from testbench.api.findings import Findings
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_of
from testbench.base.progress import Progress, silent
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import Choices, Request, Setting, Study
from testbench.problems.catalogue import Case
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Convergence, Drift, Stability
from testbench.studies.execute import AFRESH
from testbench.studies.harness import declined, run_studies
from testbench.studies.subjects import subjects_of
from testbench.usercode.program import Command, Program


def converge(
    case: CaseLike,
    method: Methods = None,
    *,
    form: str | None = None,
    order: Orders = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    progress: Progress = silent,
) -> Findings[Convergence]:
    """The observed order of each method, held against the `order` claimed or expected of it.

    With no method, all that suit the case. An SPH scheme gets a finding in spacing and one in dt.
    The tank's checks come last, each with a `title`.
    """
    case = as_case(case, parameters, until)
    return _study(["convergence", "cost"], case, method, scheme, progress, form, order)


def stability(
    case: CaseLike,
    method: Methods = None,
    *,
    form: str | None = None,
    command: Command | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Findings[Stability]:
    """The largest stable step of each method, or of the program that `command` runs."""
    case, program = as_case(case, parameters), Program.of(command, timeout) if command else None
    return _study(
        ["stability"], case, method, scheme, progress, form, program=program, timeout=timeout
    )


def energy(
    case: CaseLike,
    method: Methods = None,
    *,
    form: str | None = None,
    command: Command | None = None,
    dt: float | None = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    spacing: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Findings[Drift]:
    """What each method, or a program, does to each invariant, beyond physical gains and losses."""
    case, program = as_case(case, parameters), Program.of(command, timeout) if command else None
    if isinstance(case, OdeCase):
        refuse_others(case, spacing=spacing)
    own = Setting(dt, spacing=spacing, until=until)
    return _study(
        ["energy"],
        case,
        method,
        scheme,
        progress,
        form,
        program=program,
        own=own,
        timeout=timeout,
        checked=False,
    )


def _study(
    studies: list[Study],
    case: Case,
    method: Methods,
    scheme: Any,
    progress: Progress,
    form: str | None,
    order: Orders = None,
    **request: Any,
) -> Findings[Any]:
    """What a report would list as not run is an error here, if it was asked for."""
    named, choices = listed(method), Choices(studies=studies, order=orders_of(order), form=form)
    if isinstance(case, OdeCase):
        refuse_others(case, scheme=scheme or None)
        choices = choices.model_copy(update={"methods": named})
    else:
        refuse_others(case, form=form)
        named += listed(scheme)
        choices = choices.model_copy(update={"schemes": list(map(str, named))})
    (subject,) = subjects_of([Request(case, choices, **request)])
    for name, why in subject.unsuitable.items() if named else ():
        raise InputError(f"{name} does not suit {case.name}: {why}. Choose another.")
    unable = [why[studies[0]] for why in map(declined, subject.experiments) if studies[0] in why]
    if unable and (named or len(unable) == len(subject.experiments)):
        raise InputError(unable[0])
    (result,) = run_studies([subject], AFRESH, progress)
    return Findings([*getattr(result, studies[0]), *result.checks])
