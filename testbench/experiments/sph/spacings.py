"""Which spacings a case is studied at, and what the runs may be expected to cost."""

from collections.abc import Sequence

from testbench.base.errors import InputError
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.settings import Settings, choose_settings

MIN_PARTICLES_ACROSS = 8
"""A run with fewer particles across the fluid is not worth making."""
MAX_QUICK_PARTICLES = 1500
"""The studies of dt need many runs, so they coarsen a case that has more particles."""
PAIRS_PER_SECOND = 2e8
"""Roughly how fast the engine visits neighbours, for the progress bar."""


def spacing_ladder(case: SphCase, scheme: str, given: Sequence[float] = ()) -> list[float]:
    """Return the spacings to study, from the coarsest.

    Unless the user or the case gives them, they are finer than the case's own only if they must be.
    """
    if chosen := given or case.file.study.spacings:
        return sorted(set(map(float, chosen)), reverse=True)
    count = 3 if has_exact_solution(case) else 4  # without a reference, each error takes two runs
    candidates = (case.spacing * 2**n for n in range(count - 1, 0, -1))
    coarsest = next((dx for dx in candidates if resolves(case, scheme, dx)), case.spacing)
    # Each halving costs eight times as much, so a ladder that starts fine has closer rungs.
    ratio = 2 if coarsest / 2 ** (count - 1) >= case.spacing / 2 else 1.5
    return [coarsest / ratio**n for n in range(count)]


def has_exact_solution(case: SphCase) -> bool:
    return bool(case.exact.entries)


def resolves(case: SphCase, scheme: str, spacing: float) -> bool:
    """Return whether the scheme can run at this spacing, with enough particles across the fluid."""
    try:
        choose_settings(case, scheme, spacing=spacing)
    except InputError:
        return False
    return case.geometry.fluid_box.thickness >= MIN_PARTICLES_ACROSS * spacing


def quick_spacing(case: SphCase, scheme: str) -> float:
    """Return the spacing for the studies of dt: the case's own, or coarser if the case is large."""
    spacing = case.spacing
    area = sum(region.area for region in case.geometry.regions)
    while area > MAX_QUICK_PARTICLES * spacing**2 and resolves(case, scheme, 2 * spacing):
        spacing *= 2
    return spacing


def estimated_seconds(settings: Settings) -> float:
    """Return a rough guess at the time of a run, for the progress bar."""
    particles = settings.case.geometry.particle_count(settings.spacing, settings.layers)
    evaluations = settings.steps * max(1, len(settings.stepper.weights))
    passes = settings.scheme.passes
    return evaluations * passes * particles * settings.neighbours / PAIRS_PER_SECOND
