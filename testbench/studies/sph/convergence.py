"""Observed orders, with space and time refined apart."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np

from testbench.analysis.order import MIN_POINTS, OrderFit, Sample, judge_order
from testbench.base.progress import Progress, portion, silent
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import finite
from testbench.results.records import Convergence, Level
from testbench.solvers.sph.accuracy import exact_errors, interpolate
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import simulate
from testbench.studies.sph.ladders import has_exact, quick_spacing, seconds_for
from testbench.studies.sph.units import amount

TOLERANCE = 0.3
"""On an order. Wider than for an ODE, since disorder among the particles scatters the errors."""
FLOOR = 1e-11
TIME_STEPS = 20
"""Of the coarsest run when dt is refined."""
TIME_RUNS = 6
FRAMES = 11
"""Errors are taken along the run: at one instant, a passing sound wave can hide or swell them."""
REPEATS, REPEAT_SECONDS = 3, 0.3
"""A run is timed this many times if it is shorter than this."""
SHAPE = ("centre_x", "centre_y", "front")

Timed = tuple[SphRun, list[float]]
Refined = Literal["dt", "spacing"]


def run_ladder(
    ladder: Sequence[Settings], progress: Progress = silent, clocked: bool = True
) -> list[Timed]:
    """Each run and, if `clocked`, the seconds that it and its repeats took."""
    edges = np.cumsum([0, *map(seconds_for, ladder)])
    timed = []
    for settings, (start, end) in zip(ladder, pairwise(edges / edges[-1]), strict=True):
        part, frames = portion(progress, start, end), FRAMES * has_exact(settings.case)
        run = simulate(settings, threads=1, samples=50, frames=frames, progress=part)
        repeats = REPEATS - 1 if clocked and run.seconds < REPEAT_SECONDS else 0
        again = [simulate(settings, threads=1, samples=1).seconds for _ in range(repeats)]
        timed.append((run, [run.seconds, *again] if clocked else []))
    return timed


def space_ladder(case: SphCase, scheme: str, spacings: Sequence[float]) -> list[Settings]:
    return [choose(case, scheme, spacing=spacing, until=case.horizon) for spacing in spacings]


def time_ladder(case: SphCase, scheme: str) -> list[Settings]:
    usual = choose(case, scheme, spacing=quick_spacing(case, scheme))
    until = min(case.horizon, TIME_STEPS * usual.dt)
    first = choose(case, scheme, spacing=usual.spacing, until=until)
    return [replace(first, dt=min(first.dt, until) / 2**n) for n in range(TIME_RUNS)]


def space_convergence(settings: Settings, timed: Sequence[Timed]) -> Convergence:
    case, expected = settings.case, spatial_order(settings)
    when = f"t = {amount(case, 't', settings.until, 4)}"
    names = [next(iter(run.errors), "") for run, _ in timed]
    if name := next((name for name in names if name.endswith("_error")), ""):
        samples = [_sample(each, each[0].spacing, _along(case, each[0], name)) for each in timed]
        what = name.removesuffix("_error")
        norm = f"Relative error of the {what} up to {when}, against the exact solution."
        fit = judge_order(samples, expected, TOLERANCE)
    elif case.geometry.free_surface:
        fit = self_convergence(timed, "spacing", expected, lambda a, b: _histories(case, a, b))
        norm = (
            f"Relative RMS change in the kinetic energy, the centre of mass and the front up to "
            f"{when}, from one spacing to the next (self-convergence: there is no exact solution)."
        )
    else:
        fit = self_convergence(timed, "spacing", expected, _fields)
        norm = f"Relative RMS change in the velocity at {when}, from one spacing to the next."
    return _record(settings, fit, expected, "spacing", norm)


def time_convergence(settings: Settings, timed: Sequence[Timed]) -> Convergence:
    stepper, speed = settings.stepper, settings.case.fluid.speed
    fit = self_convergence(timed, "dt", stepper.order, lambda a, b: _particles(a, b, speed))
    norm = (
        f"Relative RMS change in the particles' velocities at t = {settings.until:.3g} when the "
        f"step of {stepper.name} is halved, at spacing {settings.spacing:g}."
    )
    return _record(settings, fit, stepper.order, "dt", norm)


def spatial_order(settings: Settings) -> float:
    return settings.case.file.study.order or settings.scheme.order


def self_convergence(
    timed: Sequence[Timed],
    refined: Refined,
    expected: float,
    gap: Callable[[SphRun, SphRun], float],
) -> OrderFit:
    """Each run's error is estimated from the next finer, as if the expected order held.

    On an even ladder that scales all errors alike, so it can't bend the order that is observed.
    """
    samples = []
    for coarse, (fine, _) in pairwise(timed):
        h = getattr(coarse[0], refined)
        if coarse[0].status == fine.status == "finished":
            error = gap(coarse[0], fine) / (1 - (getattr(fine, refined) / h) ** expected)
            samples.append(_sample(coarse, h, error))
        else:
            sample = _sample(coarse, h, None)
            samples.append(
                replace(sample, unusable=sample.unusable or f"the next run {fine.status}")
            )
    fit = judge_order(samples, expected, TOLERANCE)
    if len(samples) < MIN_POINTS:
        needed = f"{MIN_POINTS + 1} runs, and there are {len(timed)}"
        return replace(fit, message=f"Without an exact solution an order needs {needed}.")
    return fit


def history_gap(coarse: SphRun, fine: SphRun, name: str) -> float:
    """The RMS difference in one quantity over time."""
    from scipy.interpolate import CubicSpline  # slow to import

    there = CubicSpline(fine.t, fine.quantities[name])(coarse.t)
    return float(np.sqrt(np.mean((coarse.quantities[name] - there) ** 2)))


def _along(case: SphCase, run: SphRun, name: str) -> float | None:
    if run.status != "finished":
        return None
    return exact_errors(case, run.frames, run.t, run.quantities).get(name)


def _histories(case: SphCase, coarse: SphRun, fine: SphRun) -> float:
    box, mass = case.geometry.fluid_box, fine.last.mass.sum()
    gaps = [history_gap(coarse, fine, name) / max(box.width, box.height) for name in SHAPE]
    energy = max(fine.quantities["kinetic_energy"].max(), 0.01 * mass * case.fluid.speed**2 / 2)
    gaps.append(history_gap(coarse, fine, "kinetic_energy") / energy)
    return float(np.sqrt(np.mean(np.square(gaps))))


def _fields(coarse: SphRun, fine: SphRun) -> float:
    a, b = coarse.last, fine.last
    there = interpolate(b, b.u + 1j * b.v, a.x + 1j * a.y)
    return float(np.linalg.norm(a.u + 1j * a.v - there) / (np.linalg.norm(there) or 1.0))


def _particles(coarse: SphRun, fine: SphRun, speed: float) -> float:
    """Over the particles that both still have. A fluid nearly at rest is measured by `speed`."""
    a, b = coarse.last, fine.last
    _, i, j = np.intersect1d(a.ids, b.ids, return_indices=True)
    size = max(np.linalg.norm([b.u[j], b.v[j]]), 0.01 * speed * np.sqrt(max(len(j), 1)))
    return float(np.linalg.norm([a.u[i] - b.u[j], a.v[i] - b.v[j]]) / size)


def _sample(timed: Timed, h: float, error: float | None) -> Sample:
    run, seconds = timed
    level = Level(
        h,
        finite(error),
        steps=run.steps,
        evaluations=run.evaluations,
        seconds=statistics.median(seconds) if seconds else None,
        spread=(max(seconds) - min(seconds)) / 2 if len(seconds) > 1 else None,
    )
    return Sample(
        level, FLOOR, unusable="" if run.status == "finished" else f"the run {run.status}"
    )


def _record(
    settings: Settings, fit: OrderFit, expected: float, refined: Refined, norm: str
) -> Convergence:
    return Convergence(
        settings.case.name,
        settings.scheme.name,
        fit.verdict,
        fit.order,
        expected,
        fit.message,
        fit.levels,
        fit.uncertainty,
        refined,
        norm,
    )
