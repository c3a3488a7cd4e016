"""The largest stable step: found by trial, and set beside the acoustic and viscous limits."""

import math
from dataclasses import replace

from testbench.base.progress import Progress, silent
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import finite, series
from testbench.results.records import Stability
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import simulate
from testbench.solvers.sph.theory import stable_dt
from testbench.studies.sph.budget import energy_scale
from testbench.studies.sph.ladders import quick_spacing

TRIAL_STEPS = 300
STRIDE = 1.5
MAX_STRIDES = 8
PRECISION = 1.03
AGREEMENT = 2.0
"""Theory knows nothing of walls, disorder or flow, so it is right only to about this factor."""


def measure_stability(case: SphCase, scheme: str, progress: Progress = silent) -> Stability:
    settings = choose(case, scheme, spacing=quick_spacing(case, scheme))
    predicted = stable_dt(settings)
    trials: dict[float, float] = {}
    stable, unstable, dt = 0.0, math.inf, predicted or settings.dt
    while unstable > PRECISION * stable:
        bracketed = stable > 0 and unstable < math.inf
        if not bracketed and len(trials) == MAX_STRIDES:
            break
        progress(f"{case.name}: {scheme}, trying dt = {dt:.3g}", min(len(trials) / 7, 0.95))
        holds, trials[dt] = _trial(settings, dt)
        stable, unstable = (dt, unstable) if holds else (stable, dt)
        if stable > 0 and unstable < math.inf:
            dt = math.sqrt(stable * unstable)
        else:
            dt *= STRIDE if holds else 1 / STRIDE

    growth = [series("measured", sorted(trials), (trials[dt] for dt in sorted(trials)))]
    theory = _theory(settings, predicted)
    if stable == 0 or unstable == math.inf:
        outcome = "diverged" if stable == 0 else "held"
        message = (
            f"Every step tried, from {min(trials):.3g} to {max(trials):.3g}, {outcome}. {theory}"
        )
        return Stability(
            case.name, scheme, "unresolved", None, finite(predicted), False, message, growth
        )
    agrees = predicted / AGREEMENT <= stable <= predicted * AGREEMENT
    message = (
        f"At spacing {settings.spacing:g}, {settings.stepper.name} holds for {TRIAL_STEPS} steps "
        f"of {stable:.3g} and diverges at {unstable:.3g}. {theory} "
        f"The usual step is {settings.dt:.3g}."
    )
    if not agrees:
        message += f" Measurement and theory differ by more than a factor of {AGREEMENT:g}."
    found = Stability(case.name, scheme, "conditional", stable, predicted, agrees, message, growth)
    return found if settings.spacing == case.spacing else replace(found, spacing=settings.spacing)


def _trial(settings: Settings, dt: float) -> tuple[bool, float]:
    """Whether the run held, and log10 of what a step multiplied the size of the motion by."""
    run = simulate(replace(settings, dt=dt, until=TRIAL_STEPS * dt), threads=1, samples=30)
    made = max(0.0, float(run.quantities["residual"].max())) / energy_scale(settings, run)[0]
    holds = run.status != "diverged"
    # A blow-up between two samples has at least doubled the energy.
    return holds, math.log10(1 + max(made, not holds)) / 2 / max(run.steps, 1)


def _theory(settings: Settings, predicted: float) -> str:
    acoustic, viscous = stable_dt(settings, viscosity=False), stable_dt(settings, sound=False)
    if viscous == math.inf:
        return f"The acoustic limit is {acoustic:.3g}, and there is no viscous one."
    return (
        f"The acoustic limit is {acoustic:.3g} and the viscous limit {viscous:.3g}; "
        f"together they allow {predicted:.3g}."
    )
