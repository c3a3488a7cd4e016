"""The experiments that a request asks for on a tank."""

from dataclasses import replace

from testbench.base.cache import digest
from testbench.base.errors import InputError, suggest
from testbench.base.orders import UNNAMED
from testbench.contracts import FallingError, OrderClaim, Request, Setting, Subject
from testbench.experiments.field.reference import flow_reference
from testbench.experiments.field.subject import python_functions, user_code_subject
from testbench.experiments.sph.averages import plan_averages
from testbench.experiments.sph.scheme import SchemeExperiment
from testbench.experiments.sph.spacings import has_exact_solution, spacing_ladder
from testbench.problems.sph.case import SphCase
from testbench.sentences import tanks as tank_sentences
from testbench.solvers.sph.lattice import kernel_sums
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import Settings, choose_settings

PUBLISHED_SPACING_COUNT = 3
"""So many of the coarsest of a case's own spacings are compared with a published series."""
COMPARED_SPACING_COUNT = 3
"""Schemes are drawn side by side at so many of the coarsest spacings."""


def sph_subject(case: SphCase, request: Request) -> Subject:
    """Return the experiments of the user's own code, or else of the named schemes.

    If none is named, the case's own scheme is studied, or with `full` every scheme that suits.
    """
    choices = request.choices
    if request.program or request.tables or python_functions(request.methods):
        spacings = spacing_ladder(case, case.scheme, choices.spacings or ())
        return user_code_subject(case, flow_reference(case), request, spacings)
    requested = [name for name in request.methods if isinstance(name, str) and name in SCHEMES]
    named = requested or choices.schemes or []
    by_default = [case.scheme, *SCHEMES] if choices.full else [case.scheme]
    suitable, unsuitable = [], {}
    for name in dict.fromkeys(named or by_default):
        if name not in SCHEMES:
            raise InputError(f"unknown scheme '{name}'. {suggest(name, SCHEMES)}")
        # One that is asked for by name is run if it can be at all: its failure is a finding.
        wanted = name in named or name == case.scheme
        possible = SCHEMES[name].free_surface or not case.geometry.free_surface
        objection = SCHEMES[name].objection(case)
        if objection and not (wanted and possible):
            unsuitable[name] = objection
        else:
            suitable.append(name)
    experiments = []
    for name in suitable:
        # A film is large, so few schemes get one, and only where a surface has a shape to change.
        filmed = name in (suitable[0], case.target_scheme) and bool(case.geometry.free_surface)
        experiments.append(_scheme_experiment(case, request, name, filmed, len(suitable) > 1))
    if len(experiments) > 1:
        experiments = _with_compared_spacings(experiments)
    return Subject(case, dict.fromkeys(experiments, choices.chosen_studies), unsuitable)


def _with_compared_spacings(experiments: list[SchemeExperiment]) -> list[SchemeExperiment]:
    """Give every scheme the spacings at which to be drawn beside the others, which are coarse."""
    spacings = max((each.spacings[:COMPARED_SPACING_COUNT] for each in experiments), key=min)
    return [
        replace(each, compared_spacings=spacings, fingerprint=digest(each.fingerprint, spacings))
        for each in experiments
    ]


def _scheme_experiment(
    case: SphCase, request: Request, scheme: str, filmed: bool, is_compared: bool
) -> SchemeExperiment:
    """Return one scheme's experiment. One that is only there for comparison gets quick spacings."""
    choices = request.choices
    drift = request.drift_setting or Setting()
    settings = choose_settings(case, scheme, dt=drift.dt, until=drift.until, spacing=drift.spacing)
    is_quick = is_compared and scheme != case.scheme and not (choices.full or choices.spacings)
    quick_spacings = case.quick_spacings if is_quick else ()
    spacings = spacing_ladder(case, scheme, choices.spacings or quick_spacings)
    ladder = [choose_settings(case, scheme, spacing=dx, until=case.horizon) for dx in spacings]

    order = case.file.study.order or SCHEMES[scheme].order
    claim = choices.claim(scheme, "space", UNNAMED)
    why_no_order = None if claim else _why_no_order(settings, ladder[0] if quick_spacings else None)
    if order and not (claim or why_no_order):
        claim = OrderClaim(order, "catalogue")

    plan = None
    if case.file.study.averages and "convergence" in choices.chosen_studies:
        assumed_order = claim.order if claim else order
        plan = plan_averages(case, scheme, assumed_order, choices.spacings or (), choices.full)
    return SchemeExperiment(
        problem=case,
        name=scheme,
        family="",
        drift_setting=replace(drift, dt=settings.dt, keep="invariants"),
        gate_setting=Setting(spacing=spacings[0] if choices.spacings else None, until=case.horizon),
        fingerprint=digest(case.fingerprint, choices, drift, filmed, spacings, request.checked),
        spacings=spacings,
        published_spacings=spacings if choices.spacings else spacings[:PUBLISHED_SPACING_COUNT],
        space_claim=claim or FallingError(),
        time_claim=choices.claim("time"),
        why_no_order=why_no_order,
        includes_checks=request.checked,
        filmed=filmed,
        averaging_plan=plan,
    )


def _why_no_order(settings: Settings, first_quick_run: Settings | None) -> str | None:
    """Return why theory gives no order in space, or None if it gives one."""
    case = settings.case
    if not (case.file.study.order or settings.scheme.order):
        reach = settings.support / settings.spacing
        return tank_sentences.scheme_has_no_order(reach, kernel_sums(settings).packing)
    if first_quick_run:
        for solid in first_quick_run.case.geometry.solids:
            # The two faces of such a body feel each other, which no order allows for.
            if solid.shape.thickness < first_quick_run.support:
                return tank_sentences.solid_too_thin(solid.key)
    if case.file.study.order or has_exact_solution(case):
        return None
    return tank_sentences.not_known_to_be_smooth()
