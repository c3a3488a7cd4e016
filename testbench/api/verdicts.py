"""`tb.converge`, `tb.stability` and `tb.energy`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from testbench.api.arguments import CaseLike, as_case, refuse_others
from testbench.api.findings import Findings
from testbench.base.progress import Progress, portion, silent
from testbench.methods.catalogue import objection
from testbench.methods.rules import Method
from testbench.problems.catalogue import Case
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Convergence, Drift, Stability
from testbench.studies.choice import MethodLike, methods_for
from testbench.studies.ode import convergence as ode_convergence
from testbench.studies.ode import energy as ode_energy
from testbench.studies.ode import stability as ode_stability
from testbench.studies.ode.timing import retimed
from testbench.studies.sph import verdicts as sph

Methods = MethodLike | Sequence[MethodLike] | None


def converge(
    case: CaseLike,
    method: Methods = None,
    *,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    progress: Progress = silent,
) -> Findings[Convergence]:
    """The observed order of each method, held against the order expected of it on this case.

    With no method, all that suit the case. An SPH scheme gets two findings: in spacing and in dt.
    """
    case = as_case(case, parameters)
    if not isinstance(case, OdeCase):
        refuse_others(case, until=until)
        return _by_scheme(case, method, scheme, sph.converge, progress)
    ode = case.ending_at(until)

    def study(each: Method) -> list[Convergence]:
        return [retimed(ode, each, ode_convergence.converge(ode, each))]

    return _by_method(ode, method, scheme, study, progress)


def stability(
    case: CaseLike,
    method: Methods = None,
    *,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    progress: Progress = silent,
) -> Findings[Stability]:
    """The largest stable step of each method, measured and predicted."""
    ready = as_case(case, parameters)
    if not isinstance(ready, OdeCase):
        return _by_scheme(ready, method, scheme, sph.stability, progress)
    return _by_method(
        ready, method, scheme, lambda m: [ode_stability.stability(ready, m)], progress
    )


def energy(
    case: CaseLike,
    method: Methods = None,
    *,
    dt: float | None = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    spacing: float | None = None,
    progress: Progress = silent,
) -> Findings[Drift]:
    """What each method does to each invariant, once physical gains and losses are taken off."""
    ready = as_case(case, parameters)
    if not isinstance(ready, OdeCase):
        return _by_scheme(
            ready, method, scheme, sph.energy, progress, dt=dt, until=until, spacing=spacing
        )
    refuse_others(ready, spacing=spacing)
    return _by_method(
        ready, method, scheme, lambda m: ode_energy.energy(ready, m, dt, until), progress
    )


def listed(given: Any) -> list[Any]:
    """None, one thing or several, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if several else [] if given is None else [given]


def _by_method(
    case: OdeCase,
    given: Methods,
    scheme: Any,
    study: Callable[[Method], list[Any]],
    progress: Progress,
) -> Findings[Any]:
    refuse_others(case, scheme=scheme or None)
    names = listed(given)
    methods = [each for each in methods_for(case, names) if names or not objection(each, case)]
    found: Findings[Any] = Findings()
    for i, method in enumerate(methods):
        progress(method.name, i / len(methods))
        found += study(method)
    return found


def _by_scheme(
    case: Case,
    method: Methods,
    scheme: Any,
    study: Callable[..., list[Any]],
    progress: Progress,
    **settings: Any,
) -> Findings[Any]:
    names = listed(method) + listed(scheme) or [None]
    found: Findings[Any] = Findings()
    for i, name in enumerate(names):
        share = portion(progress, i / len(names), (i + 1) / len(names))
        found += study(case, None if name is None else str(name), progress=share, **settings)
    return found
