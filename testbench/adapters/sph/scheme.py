"""An SPH scheme on a tank, with space and time refined apart."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from testbench.adapters.sph import budget, distances, sections
from testbench.adapters.sph.averages import Sampling, averages
from testbench.adapters.sph.pictures import frame_count
from testbench.adapters.sph.spacings import has_exact, quick_spacing
from testbench.adapters.sph.units import amount
from testbench.analysis.floor import round_off
from testbench.analysis.growth import Growth, Limit, Scan
from testbench.analysis.order import Claim, OrderFit, Sample
from testbench.contracts import Axis, Experiment, Invariant, Setting, Theory
from testbench.problems.sph.case import SphCase
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Drift, merge
from testbench.solvers.sph.accuracy import exact_errors
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import SAMPLES, simulate
from testbench.solvers.sph.theory import stable_dt

SCATTER = 0.3
"""Of a slope, from the disorder among the particles."""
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
    in_space: Claim | None
    in_time: Claim | None
    unsteady: str
    """Why no single order is to be expected in the spacing, if none is."""
    filmed: bool
    averaged: Sampling | None
    """The averages that a report shows with its own run, which is one of theirs."""

    def settings(self, setting: Setting) -> Settings:
        given = {"dt": setting.dt, "spacing": setting.spacing, "until": setting.until}
        return choose(self.problem, self.name, **given)  # type: ignore[arg-type]

    @cached_property
    def _quick(self) -> Settings:
        return self.settings(Setting(spacing=quick_spacing(self.problem, self.name)))

    def axes(self) -> list[Axis]:
        case, quick = self.problem, self._quick
        when = f"t = {amount(case, 't', case.horizon, 4)}"
        norm, distance = distances.in_space(case, when)
        base = Setting(until=case.horizon, keep="errors")
        space = Axis("spacing", self.in_space, self.spacings, base=base, norm=norm)

        until = min(case.horizon, TIME_STEPS * quick.dt)
        base = Setting(spacing=quick.spacing, until=until, keep="errors")
        steps = [min(self.settings(base).dt, until) / 2**n for n in range(TIME_RUNS)]
        norm = (
            f"Relative RMS change in the particles' velocities at t = {until:.3g} when the step of "
            f"{quick.stepper.name} is halved, at spacing {quick.spacing:g}."
        )
        claim = self.in_time or Claim(quick.stepper.order, "catalogue")
        time = Axis("dt", claim, steps, base=base, norm=norm, scatter=SCATTER)
        return [
            replace(space, distance=distance, scatter=SCATTER, steady=not self.unsteady),
            replace(time, distance=partial(distances.of_particles, case.fluid.speed)),
        ]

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
        return Sample.of(run, h, error, round_off(run.steps, math.sqrt(run.particles)))

    def counts(self, run: SphRun) -> tuple[dict[str, int], dict[str, int]]:
        return super().counts(run)[0], {"neighbour pairs": run.pairs}

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, SphRun]) -> OrderFit:
        scattered = fit.verdict == "unresolved" and fit.passed
        if axis.steady or not (scattered or fit.verdict in ("erratic", "stalled")):
            return fit
        return fit.noted(self.unsteady)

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
        halving = Axis("dt", None, [own.dt, own.dt / 2], base=short)
        return [Invariant("energy", partial(budget.deviation, self.problem), halving)]

    def evidence(self, finding: Finding, runs: Sequence[SphRun]) -> CaseResult | None:
        if isinstance(finding, Drift):
            shown = sections.own_run(self.problem, runs[0], self.filmed, energy=True)
            return merge([shown, averages(self.averaged, runs[0])]) if self.averaged else shown
        if isinstance(finding, Convergence) and finding.refined == "spacing":
            return sections.spacings(self.problem, runs, finding, self.in_space, SCATTER)
        return None
