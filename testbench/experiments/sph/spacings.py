"""Which spacings a case is studied at, and what the runs may be expected to cost."""

from collections.abc import Sequence

from testbench.base.errors import InputError
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.settings import Settings, choose

LEAST_ACROSS = 8
"""Particles across the fluid, for a run to be worth making."""
QUICK_PARTICLES = 1500
PAIRS_PER_SECOND = 2e8


def spacing_ladder(case: SphCase, scheme: str, given: Sequence[float] = ()) -> list[float]:
    """Coarsest first. Unless the case says, it goes past the case's own only if it must."""
    if chosen := given or case.file.study.spacings:
        return sorted(set(map(float, chosen)), reverse=True)
    count = 3 if has_exact(case) else 4  # without a reference, each error takes two runs
    coarsest = next(
        (
            case.spacing * 2**n
            for n in range(count - 1, 0, -1)
            if resolves(case, scheme, case.spacing * 2**n)
        ),
        case.spacing,
    )
    # Each halving costs eight times as much, so a ladder that starts fine has closer rungs.
    ratio = 2 if coarsest / 2 ** (count - 1) >= case.spacing / 2 else 1.5
    return [coarsest / ratio**n for n in range(count)]


def has_exact(case: SphCase) -> bool:
    return bool(case.exact.entries)


def resolves(case: SphCase, scheme: str, spacing: float) -> bool:
    try:
        choose(case, scheme, spacing=spacing)
    except InputError:
        return False
    return case.geometry.fluid_box.thickness >= LEAST_ACROSS * spacing


def quick_spacing(case: SphCase, scheme: str) -> float:
    """For the studies of dt, which need many runs: the case's own, or coarser if that is large."""
    spacing, area = case.spacing, sum(region.area for region in case.geometry.regions)
    while area > QUICK_PARTICLES * spacing**2 and resolves(case, scheme, 2 * spacing):
        spacing *= 2
    return spacing


def seconds_for(settings: Settings, steps: int | None = None) -> float:
    """A rough guess, for the progress bar."""
    particles = settings.case.geometry.particle_count(settings.spacing, settings.layers)
    evaluations = (steps or settings.steps) * max(1, len(settings.stepper.weights))
    passes = settings.scheme.passes
    return evaluations * passes * particles * settings.neighbours / PAIRS_PER_SECOND
