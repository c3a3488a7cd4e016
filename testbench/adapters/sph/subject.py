"""The experiments that a request asks for on a tank, and what else a report shows of it."""

from collections.abc import Sequence
from dataclasses import replace

from testbench.adapters.fields.subject import functions_in, subject_on
from testbench.adapters.request import UNNAMED, Request, Subject
from testbench.adapters.sph import sections
from testbench.adapters.sph.averages import averages, sampling
from testbench.adapters.sph.description import describe, describe_flow
from testbench.adapters.sph.scheme import SchemeExperiment
from testbench.adapters.sph.spacings import seconds_for, spacing_ladder
from testbench.analysis.order import Claim
from testbench.base.cache import digest
from testbench.base.errors import InputError, suggest
from testbench.base.jobs import Job
from testbench.contracts import Setting
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.lattice import kernel_sums
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import Settings, choose

SHOWN = 3
"""The coarsest spacings, at which schemes are drawn side by side."""
OVERRUN = 1.25
"""Runs go this far past an experiment's last point, so that the clocks can be aligned."""


def sph_subject(case: SphCase, request: Request) -> Subject:
    """With no scheme named: the case's own, or if `full` all that suit it."""
    if request.program or request.tables or functions_in(request):
        spacings = spacing_ladder(case, case.scheme, request.choices.spacings or ())
        return subject_on(case, request, Job(case.name, 0.0, describe_flow, (case,)), spacings)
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

    jobs = [job for each in experiments for job in _evidence(each, request)]
    if compared and "convergence" in choices.chosen:
        shown = max((each.spacings[:SHOWN] for each in experiments), key=min)
        runs = [choose(case, x, spacing=dx, until=case.horizon) for x in chosen for dx in shown]
        jobs.append(
            Job(f"{case.name}: side by side", _seconds(runs), sections.side_by_side, (runs,))
        )
    unbounded = all(case.geometry.periodic) and not case.geometry.solids
    if "convergence" in choices.chosen and "u" in case.exact.entries and unbounded:
        # With no boundary, the kernel's own errors are what such a case shows.
        jobs.append(Job(f"{case.name}: kernels", 1.0, sections.kernels, (case,)))
    description = Job(case.name, 0.0, describe, (case, chosen))
    studied = dict.fromkeys(experiments, choices.chosen)
    return Subject(case, studied, description, jobs, unsuitable, choices.target_error)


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
    claim = choices.claim(scheme, "space", UNNAMED) or (
        Claim(order, "catalogue") if order else None
    )
    unsteady = _lectures(settings) if not order else _too_thin(ladder[0]) if quick else ""
    averaged = None
    if case.file.study.averages and "convergence" in choices.chosen:
        averaged = sampling(case, scheme, claim, choices.spacings or (), choices.full)
    runs = [settings, *ladder, *(x for x, _ in (averaged.runs if averaged else ()))]
    return SchemeExperiment(
        problem=case,
        name=scheme,
        family="",
        own=replace(own, dt=settings.dt, keep="invariants"),
        usual=Setting(spacing=spacings[0] if choices.spacings else None, until=case.horizon),
        fingerprint=digest(case.fingerprint, choices, own, filmed, spacings),
        seconds=_seconds(runs) / 3,
        spacings=spacings,
        in_space=None if unsteady and claim and claim.by == "catalogue" else claim,
        in_time=choices.claim("time"),
        unsteady=unsteady,
        filmed=filmed,
        averaged=averaged,
    )


def _lectures(settings: Settings) -> str:
    packing, reach = kernel_sums(settings).packing, settings.support / settings.spacing
    return (
        "The lecture's scheme does not converge steadily, and nobody claims an order for it. Its "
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


def _evidence(each: SchemeExperiment, request: Request) -> list[Job]:
    case, scheme, choices = each.problem, each.name, request.choices
    label, given, jobs = f"{case.name}: {scheme}", choices.spacings or (), []
    if "energy" not in choices.chosen:  # whose run would do
        own = choose(case, scheme)
        jobs.append(Job(f"{label}, solution", _seconds([own]), sections.solved, (own, each.filmed)))
        if plan := each.averaged:
            seconds = _seconds([settings for settings, _ in plan.runs])
            jobs.append(Job(f"{label}, averages", seconds, averages, (plan,)))
    if "convergence" not in choices.chosen:
        return jobs
    for measured in (measured for measured in case.measured if measured.t):
        until = min(case.until, OVERRUN * measured.t[-1])
        spacings = each.spacings[: len(given) or 3]
        ladder = [choose(case, scheme, spacing=dx, until=until) for dx in spacings]
        arguments = ladder, measured
        jobs.append(Job(f"{label}, experiment", _seconds(ladder), sections.experiment, arguments))
    return jobs


def _seconds(ladder: Sequence[Settings]) -> float:
    return sum(map(seconds_for, ladder))
