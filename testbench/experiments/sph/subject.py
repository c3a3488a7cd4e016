"""The experiments that a request asks for on a tank."""

from dataclasses import replace

from testbench.base.cache import digest
from testbench.base.errors import InputError, suggest
from testbench.base.orders import UNNAMED
from testbench.contracts import FallingError, OrderClaim, Request, Setting, Subject
from testbench.experiments.field.reference import flow_reference
from testbench.experiments.field.subject import functions_in, subject_on
from testbench.experiments.sph.averages import sampling
from testbench.experiments.sph.scheme import SchemeExperiment
from testbench.experiments.sph.spacings import has_exact, seconds_for, spacing_ladder
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.lattice import kernel_sums
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import Settings, choose

PUBLISHED_SPACINGS = 3
"""The coarsest of a case's own, which are held against a published series."""
_NO_THEORY = (
    "A scheme's order is that of smooth flows with an exact solution, and nothing shows that this "
    "flow is smooth."
)


def sph_subject(case: SphCase, request: Request) -> Subject:
    """With no scheme named: the case's own, or if `full` all that suit it."""
    if request.program or request.tables or functions_in(request.methods):
        spacings = spacing_ladder(case, case.scheme, request.choices.spacings or ())
        return subject_on(case, flow_reference(case), request, spacings)
    choices, unsuitable = request.choices, {}
    named = [name for name in request.methods if name in SCHEMES] or choices.schemes or []
    names = dict.fromkeys(named or [case.scheme, *(SCHEMES if choices.full else ())])
    for name in names:
        if name not in SCHEMES:
            raise InputError(f"unknown scheme '{name}'. {suggest(name, SCHEMES)}")
        # One that is asked for by name is run if it can be at all: its failure is a finding.
        wanted = name in named or name == case.scheme
        possible = SCHEMES[name].free_surface or not case.geometry.free_surface
        if (objection := SCHEMES[name].objection(case)) and not (wanted and possible):
            unsuitable[name] = objection
    chosen = [name for name in names if name not in unsuitable]
    # A film is large, so there is one a case, and only where a surface has a shape to change.
    films = chosen[: case.geometry.free_surface]
    compared = len(chosen) > 1
    experiments = [_experiment(case, request, name, name in films, compared) for name in chosen]
    return Subject(case, dict.fromkeys(experiments, choices.chosen), unsuitable)


def _experiment(
    case: SphCase, request: Request, scheme: str, filmed: bool, compared: bool
) -> SchemeExperiment:
    choices, own = request.choices, request.own or Setting()
    settings = choose(case, scheme, dt=own.dt, until=own.until, spacing=own.spacing)
    hurried = compared and scheme != case.scheme and not (choices.full or choices.spacings)
    quick = case.quick_spacings if hurried else ()
    spacings = spacing_ladder(case, scheme, choices.spacings or quick)
    ladder = [choose(case, scheme, spacing=dx, until=case.horizon) for dx in spacings]
    order = case.file.study.order or SCHEMES[scheme].order
    claimed = choices.claim(scheme, "space", UNNAMED)
    without_order = "" if claimed else _without_order(settings, ladder[0] if quick else None)
    if order and not (claimed or without_order):
        claimed = OrderClaim(order, "catalogue")
    averaged = None
    if case.file.study.averages and "convergence" in choices.chosen:
        most = claimed.order if claimed else order
        averaged = sampling(case, scheme, most, choices.spacings or (), choices.full)
    runs = [settings, *ladder, *(x for x, _ in (averaged.runs if averaged else ()))]
    return SchemeExperiment(
        problem=case,
        name=scheme,
        family="",
        own=replace(own, dt=settings.dt, keep="invariants"),
        usual=Setting(spacing=spacings[0] if choices.spacings else None, until=case.horizon),
        fingerprint=digest(case.fingerprint, choices, own, filmed, spacings, request.checked),
        seconds=sum(map(seconds_for, runs)) / 3,
        spacings=spacings,
        published_spacings=spacings if choices.spacings else spacings[:PUBLISHED_SPACINGS],
        in_space=claimed or FallingError(),
        in_time=choices.claim("time"),
        without_order=without_order,
        checked=request.checked,
        filmed=filmed,
        averaged=averaged,
    )


def _without_order(settings: Settings, hurried: Settings | None) -> str:
    """Why theory gives no order in space; empty if it gives one. `hurried` is a quick first run."""
    case = settings.case
    if not (case.file.study.order or settings.scheme.order):
        return _lectures(settings)
    if thin := _too_thin(hurried) if hurried else "":
        return thin
    return "" if case.file.study.order or has_exact(case) else _NO_THEORY


def _lectures(settings: Settings) -> str:
    packing, reach = kernel_sums(settings).packing, settings.support / settings.spacing
    return (
        "Nobody claims an order for the lecture's scheme. Its "
        f"kernel reaches {reach:g} spacings however fine they are, so its sums never gain "
        f"neighbours: the density starts {abs(packing - 1):.1%} {'low' if packing < 1 else 'high'} "
        "at every spacing, and the pressure stays noisy."
    )


def _too_thin(coarsest: Settings) -> str:
    """The two faces of such a body feel each other, which no order allows for."""
    for solid in coarsest.case.geometry.solids:
        if solid.shape.thickness < coarsest.support:
            return (
                f"These spacings are for a quick comparison. At the first, {solid.key} is thinner "
                "than the kernel reaches, so they are not held to an order; --full has finer ones."
            )
    return ""
