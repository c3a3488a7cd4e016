"""An SPH scheme on a tank, with space and time refined apart."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from testbench.analysis.distances import of_ladder
from testbench.analysis.floor import round_off
from testbench.analysis.scatter import MOST_SCATTER, irregularity
from testbench.contracts import (
    Axis,
    Check,
    Evidence,
    Experiment,
    FallingError,
    Growth,
    Invariant,
    Judgement,
    Limit,
    Note,
    OrderClaim,
    Sample,
    Scan,
    Setting,
    Theory,
)
from testbench.experiments.sph import budget, distances
from testbench.experiments.sph.averages import Sampling
from testbench.experiments.sph.checks import TankChecks
from testbench.experiments.sph.spacings import has_exact, quick_spacing
from testbench.experiments.sph.units import amount
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.accuracy import exact_errors
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import SAMPLES, simulate
from testbench.solvers.sph.theory import stable_dt

FILM_FRAMES = (101, 51, 41, 26, 21, 11)
"""Each falls on rows that a run records anyway, so filming changes none of its figures."""
FILM_POINTS = 240_000
"""Over all the frames."""
TIME_STEPS, TIME_RUNS = 20, 6
"""When dt is refined: the steps of the coarsest run, few so that chaos has no time to act."""
FRAMES = 11
"""Errors are taken along the run: at one instant, a passing sound wave can hide or swell them."""
ROWS = {"solution": SAMPLES, "invariants": SAMPLES, "errors": 50, "nothing": 1}
TRIAL_STEPS = 300
"""Time for sound to cross a small tank many times."""
PRECISION = 0.03
"""Of the step limit. Nearer than this, whether a trial holds is down to chance."""
AGREEMENT = 2.0
"""Theory knows nothing of walls, disorder or flow, so it is right only to about this factor."""
HALVING_EVALUATIONS = 1000
"""The effect of halving dt on the energy budget is measured on a run of at most this many."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SchemeExperiment(Experiment):
    problem: SphCase
    spacings: Sequence[float]
    published_spacings: Sequence[float]
    """Those at which it is held against published series."""
    in_space: OrderClaim | FallingError
    in_time: OrderClaim | None
    without_order: str
    """Why the scheme's own order is not claimed in space, if it is not."""
    own: Setting
    """For following the energy."""
    checked: bool
    filmed: bool
    averaged: Sampling | None
    """The averages that a report shows with its own run, which is one of theirs."""

    def settings(self, setting: Setting) -> Settings:
        given = {"dt": setting.dt, "spacing": setting.spacing, "until": setting.until}
        return choose(self.problem, self.name, **given)  # type: ignore[arg-type]

    @cached_property
    def _quick(self) -> Settings:
        return self.settings(Setting(spacing=quick_spacing(self.problem, self.name)))

    @cached_property
    def _space(self) -> Axis:
        case = self.problem
        norm, distance = distances.in_space(case, f"t = {amount(case, 't', case.horizon, 4)}")
        base = Setting(until=case.horizon, keep="errors")
        return Axis("spacing", self.in_space, self.spacings, base, norm, distance=distance)

    def axes(self) -> list[Axis]:
        case, quick = self.problem, self._quick
        until = min(case.horizon, TIME_STEPS * quick.dt)
        base = Setting(spacing=quick.spacing, until=until, keep="errors")
        steps = [min(self.settings(base).dt, until) / 2**n for n in range(TIME_RUNS)]
        norm = (
            f"Relative RMS change in the particles' velocities at t = {until:.3g} when the step of "
            f"{quick.stepper.name} is halved, at spacing {quick.spacing:g}."
        )
        claim = self.in_time or OrderClaim(quick.stepper.order, "catalogue")
        distance = partial(distances.of_particles, case.fluid.speed)
        return [self._space, Axis("dt", claim, steps, base, norm, distance=distance)]

    def checks(self) -> list[Check]:
        if not self.checked:
            return []
        whole = Setting(self.settings(Setting()).dt, keep="invariants")
        ladder = [self._space.at(spacing) for spacing in self.spacings]
        about = ladder, self._errors_in_space, self.in_space, self.published_spacings
        return list(TankChecks(self.problem, self.name, whole, *about))

    def _errors_in_space(self, runs: Sequence[SphRun]) -> list[Sample]:
        samples = [self.measure(run, run.spacing) for run in runs]
        return of_ladder(self._space, runs, samples)

    def run(self, setting: Setting) -> SphRun:
        settings = self.settings(setting)
        frames = FRAMES * (setting.keep == "errors" and has_exact(self.problem))
        if setting == self.own:  # a report shows this run as well
            frames = frame_count(settings, self.filmed)
        return simulate(settings, threads=1, samples=ROWS[setting.keep], frames=frames)

    def measure(self, run: SphRun, h: float) -> Sample:
        error = run.error
        if run.frames and run.status == "finished":
            along = exact_errors(self.problem, run.frames, run.t, run.quantities)
            error = next(iter(along.values()), None)
        sample = Sample.of(run, h, error, round_off(run.steps, math.sqrt(run.particles)))
        in_space = h == run.spacing and run.status == "finished"
        return replace(sample, stderr=self._scatter(run)) if in_space else sample

    def _scatter(self, run: SphRun) -> float:
        """Just as for another code's particles: from how rough the error is among them.

        With no exact field to tell, it is taken to be rough, as it is once particles have sheared.
        """
        last = run.last
        exact = self.problem.exact.fields(last.x + 1j * last.y, last.t)
        errors = [getattr(last, name) - exact[name] for name in "up" if name in exact][:1]
        shares = (irregularity(np.array([last.x, last.y]), run.spacing, x) for x in errors)
        return MOST_SCATTER["L2"] * max(shares, default=1)

    def counts(self, run: SphRun) -> tuple[dict[str, int], dict[str, int]]:
        return {"evaluations": run.evaluations, "steps": run.steps}, {"neighbour pairs": run.pairs}

    def diagnose(self, axis: Axis, runs: Mapping[float, SphRun], seen: Judgement) -> list[Evidence]:
        return [Note(self.without_order)] if axis.name == "spacing" else []

    def theory(self) -> Theory:
        quick, predicted = self._quick, stable_dt(self._quick)
        acoustic, viscous = stable_dt(quick, viscosity=False), stable_dt(quick, sound=False)
        words = (
            f"Trials are {TRIAL_STEPS} steps of {quick.stepper.name} at spacing {quick.spacing:g}, "
            f"where the usual step is {quick.dt:.3g}. The acoustic limit is {acoustic:.3g}"
        )
        if viscous < math.inf:
            words += f" and the viscous limit {viscous:.3g}; together they allow {predicted:.3g}"
        return Theory(
            Scan((predicted or quick.dt) * 1.5 ** np.arange(-7.0, 8), 7, PRECISION),
            f"{words}.",
            Limit("conditional" if predicted else "never", predicted),
            agreement=AGREEMENT,
            shown={} if quick.spacing == self.problem.spacing else {"spacing": quick.spacing},
        )

    def trial(self, dt: float) -> Growth:
        settings = replace(self._quick, dt=dt, until=TRIAL_STEPS * dt)
        run = simulate(settings, threads=1, samples=30)
        made, diverged = budget.deviation(self.problem, run).values.max(), run.status == "diverged"
        # A blow-up between two samples has at least doubled the energy.
        factor = (1 + max(made, diverged)) ** (1 / 2 / max(run.steps, 1))
        return Growth(math.inf if diverged else 0, float(factor))

    def invariants(self) -> list[Invariant]:
        """No order is promised in dt: much of the budget's residual comes from the spacing."""
        own = self.settings(self.own)
        steps = HALVING_EVALUATIONS // max(1, len(own.stepper.weights))
        short = replace(self.own, until=min(own.until, steps * own.dt))
        halving = Axis("dt", None, [own.dt, own.dt / 2], short)
        return [Invariant("energy", self.own, partial(budget.deviation, self.problem), halving)]


def frame_count(settings: Settings, filmed: bool) -> int:
    particles = settings.case.geometry.particle_count(settings.spacing, settings.layers)
    affordable = (count for count in FILM_FRAMES if filmed and count * particles <= FILM_POINTS)
    return next(affordable, FILM_FRAMES[-1])
