"""An SPH scheme on a tank, with space and time refined separately."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from testbench.analysis.distances import ladder_samples
from testbench.analysis.floor import round_off
from testbench.analysis.scatter import MAX_NORM_SCATTER, irregularity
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
    Study,
    Theory,
)
from testbench.experiments.sph import distances
from testbench.experiments.sph.averages import AveragingPlan
from testbench.experiments.sph.budget import energy_deviation
from testbench.experiments.sph.checks import TankChecks
from testbench.experiments.sph.spacings import estimated_seconds, has_exact_solution, quick_spacing
from testbench.experiments.sph.units import with_unit
from testbench.problems.sph.case import SphCase
from testbench.sentences import tanks as tank_sentences
from testbench.sentences.phrases import paragraph
from testbench.solvers.sph.accuracy import exact_errors
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose_settings
from testbench.solvers.sph.solve import RECORD_INTERVALS, simulate
from testbench.solvers.sph.theory import stable_dt

FILM_FRAME_COUNTS = (101, 51, 41, 26, 21, 11)
"""Each falls on rows that a run records anyway, so filming changes none of its figures."""
MAX_FILM_POINTS = 240_000
"""The most particles in all the frames of a film."""
TIME_LADDER_STEPS = 20
"""The steps of the coarsest run when dt is refined, which are few so that chaos can't act."""
TIME_LADDER_RUNS = 6
"""The number of runs when dt is refined."""
ERROR_FRAMES = 11
"""Errors are taken along the run: at one instant, a passing sound wave can hide or swell them."""
KEPT_ROWS = {
    "solution": RECORD_INTERVALS,
    "invariants": RECORD_INTERVALS,
    "errors": 50,
    "nothing": 1,
}
"""The times at which a run records its quantities, by what it is made for."""
TRIAL_STEPS = 300
"""So many steps give sound the time to cross a small tank many times."""
TYPICAL_TRIALS = 6
"""The search for the step limit takes about this many trials."""
STEP_LIMIT_PRECISION = 0.03
"""Nearer to the step limit than this fraction, whether a trial holds is down to chance."""
THEORY_AGREEMENT = 2.0
"""Theory knows nothing of walls, disorder or flow, so it is right only to about this factor."""
MAX_HALVING_EVALUATIONS = 1000
"""The effect of halving dt on the energy budget is measured on a run of at most this many."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SchemeExperiment(Experiment):
    """One of the built-in SPH schemes on a tank."""

    problem: SphCase
    spacings: Sequence[float]
    published_spacings: Sequence[float]
    """The spacings at which the scheme is compared with published series."""
    compared_spacings: Sequence[float] = ()
    """The spacings at which a report draws the scheme beside the others, if there are any."""
    space_claim: OrderClaim | FallingError
    time_claim: OrderClaim | None
    """The user's claim in time. Without one, the stepper's own order is claimed."""
    why_no_order: str | None
    """Why the scheme's own order is not claimed in space, if it is not."""
    drift_setting: Setting
    """The setting of the run in which the energy is followed."""
    includes_checks: bool
    filmed: bool
    averaging_plan: AveragingPlan | None
    """The averages that a report shows. The run that follows the energy is one of theirs."""

    def _solver_settings(self, setting: Setting) -> Settings:
        return choose_settings(
            self.problem, self.name, dt=setting.dt, spacing=setting.spacing, until=setting.until
        )

    @cached_property
    def _quick_settings(self) -> Settings:
        """The settings at the spacing of the studies of dt, which need many runs."""
        return self._solver_settings(Setting(spacing=quick_spacing(self.problem, self.name)))

    @cached_property
    def _space_axis(self) -> Axis:
        case = self.problem
        norm, distance = distances.spacing_norm(case, with_unit(case, "t", case.horizon, 4))
        base = Setting(until=case.horizon, keep="errors")
        return Axis("spacing", self.space_claim, self.spacings, base, norm, distance=distance)

    def axes(self) -> list[Axis]:
        case, quick = self.problem, self._quick_settings
        until = min(case.horizon, TIME_LADDER_STEPS * quick.dt)
        base = Setting(spacing=quick.spacing, until=until, keep="errors")
        coarsest = min(self._solver_settings(base).dt, until)
        steps = [coarsest / 2**n for n in range(TIME_LADDER_RUNS)]
        norm = tank_sentences.norm_in_time(quick.stepper.name, until, quick.spacing)
        claim = self.time_claim or OrderClaim(quick.stepper.order, "catalogue")
        distance = partial(distances.particle_distance, case.fluid.speed)
        return [self._space_axis, Axis("dt", claim, steps, base, norm, distance=distance)]

    def checks(self) -> list[Check]:
        if not self.includes_checks:
            return []
        checks = TankChecks(
            self.problem,
            self.name,
            full_run=Setting(self._solver_settings(Setting()).dt, keep="invariants"),
            ladder=[self._space_axis.at(spacing) for spacing in self.spacings],
            measure_ladder=self._measure_space_ladder,
            ladder_claim=self.space_claim,
            published_spacings=self.published_spacings,
        )
        return list(checks)

    def _measure_space_ladder(self, runs: Sequence[SphRun]) -> list[Sample]:
        samples = [self.measure(run, run.spacing) for run in runs]
        return ladder_samples(self._space_axis, runs, samples)

    def run(self, setting: Setting) -> SphRun:
        settings = self._solver_settings(setting)
        if setting == self.drift_setting:  # a report shows this run as well
            frames = frame_count(settings, self.filmed)
        elif setting.keep == "errors" and has_exact_solution(self.problem):
            frames = ERROR_FRAMES
        else:
            frames = 0
        return simulate(settings, threads=1, samples=KEPT_ROWS[setting.keep], frames=frames)

    def measure(self, run: SphRun, h: float) -> Sample:
        error = run.error
        if run.frames and run.status == "finished":
            errors = exact_errors(self.problem, run.frames, run.t, run.quantities)
            error = next(iter(errors.values()), None)
        sample = Sample.from_run(run, h, error, round_off(run.steps, math.sqrt(run.particles)))
        if h == run.spacing and run.status == "finished":
            return replace(sample, stderr=self._scatter(run))
        return sample

    def _scatter(self, run: SphRun) -> float:
        """Return the error's scatter among like runs, from how rough it is among the particles.

        Another code's particles get the same. With no exact field to tell, the error is taken to be
        rough, as it is once particles have sheared.
        """
        last = run.last
        exact = self.problem.exact.fields(last.x + 1j * last.y, last.t)
        for name in ("u", "p"):
            if name in exact:
                errors = getattr(last, name) - exact[name]
                roughness = irregularity(np.array([last.x, last.y]), run.spacing, errors)
                return MAX_NORM_SCATTER["L2"] * roughness
        return MAX_NORM_SCATTER["L2"]

    def study_seconds(self, study: Study) -> float:
        """Return a rough guess at how long one study takes, with the runs that a report adds."""
        if study == "stability":
            quick = self._quick_settings
            return TYPICAL_TRIALS * estimated_seconds(replace(quick, until=TRIAL_STEPS * quick.dt))
        if study == "convergence":
            settings = [axis.at(h) for axis in self.axes() for h in cast(list[float], axis.ladder)]
            return sum(estimated_seconds(self._solver_settings(each)) for each in settings)
        if self.averaging_plan:
            return sum(estimated_seconds(each) for each, _ in self.averaging_plan.runs)
        return estimated_seconds(self._solver_settings(self.drift_setting))

    def counts(self, run: SphRun) -> tuple[dict[str, int], dict[str, int]]:
        return {"evaluations": run.evaluations, "steps": run.steps}, {"neighbour pairs": run.pairs}

    def diagnose(
        self, axis: Axis, runs: Mapping[float, SphRun], judgement: Judgement
    ) -> list[Evidence]:
        return [Note(self.why_no_order)] if axis.name == "spacing" and self.why_no_order else []

    def theory(self) -> Theory:
        quick = self._quick_settings
        predicted = stable_dt(quick)
        acoustic = stable_dt(quick, viscosity=False)
        viscous = stable_dt(quick, sound=False)
        sentences = [
            tank_sentences.trials(TRIAL_STEPS, quick.stepper.name, quick.spacing, quick.dt),
            tank_sentences.step_limits(acoustic, viscous, predicted),
        ]
        return Theory(
            Scan((predicted or quick.dt) * 1.5 ** np.arange(-7.0, 8), 7, STEP_LIMIT_PRECISION),
            paragraph(sentences),
            Limit("conditional" if predicted else "never", predicted),
            agreement=THEORY_AGREEMENT,
            figure_data={} if quick.spacing == self.problem.spacing else {"spacing": quick.spacing},
        )

    def trial(self, dt: float) -> Growth:
        settings = replace(self._quick_settings, dt=dt, until=TRIAL_STEPS * dt)
        run = simulate(settings, threads=1, samples=30)
        energy_gain = energy_deviation(self.problem, run).values.max()
        diverged = run.status == "diverged"
        # A blow-up between two samples has at least doubled the energy.
        energy_gain = max(energy_gain, 1 if diverged else 0)
        factor = (1 + energy_gain) ** (1 / 2 / max(run.steps, 1))
        return Growth(math.inf if diverged else 0, float(factor))

    def invariants(self) -> list[Invariant]:
        """Return the energy budget, with no order claimed in dt: much of it is the spacing's."""
        settings = self._solver_settings(self.drift_setting)
        steps = MAX_HALVING_EVALUATIONS // max(1, len(settings.stepper.weights))
        short_run = self.drift_setting
        if steps < settings.steps:
            short_run = replace(short_run, until=steps * settings.dt)
        halving = Axis("dt", None, [settings.dt, settings.dt / 2], short_run)
        deviation = partial(energy_deviation, self.problem)
        return [Invariant("energy", self.drift_setting, deviation, halving)]


def frame_count(settings: Settings, filmed: bool) -> int:
    """Return how many frames to keep: as many as a film can afford, or else the fewest."""
    if filmed:
        particles = settings.case.geometry.particle_count(settings.spacing, settings.layers)
        for count in FILM_FRAME_COUNTS:
            if count * particles <= MAX_FILM_POINTS:
                return count
    return FILM_FRAME_COUNTS[-1]
