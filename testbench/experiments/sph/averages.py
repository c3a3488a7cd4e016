"""Which runs sample a chaotic flow's averages, and the average of one run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testbench.experiments.sph.spacings import resolves
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose_settings
from testbench.solvers.sph.solve import RECORD_INTERVALS

QUICK_RUN_COUNTS = {2: 4, 4 / 3: 1, 1: 1}
"""The runs at each multiple of the case's spacing. Chaos is sampled most where it is cheapest."""
FULL_RUN_COUNTS = {2: 4, 4 / 3: 3, 1: 4, 2 / 3: 1, 1 / 2: 3}
"""The same for a full study."""
RUNS_PER_GIVEN_SPACING = 3
"""The runs at each spacing that a recipe gives."""


@dataclass(frozen=True)
class AveragingPlan:
    """The runs from which a flow's averages are estimated."""

    runs: tuple[tuple[Settings, int | None], ...]
    """Settings and seeds, coarsest first. A seed perturbs all but the first run at a spacing."""
    order: float | None
    """The highest order that is assumed of the spacing's error, if the scheme has one at all."""


class AveragingWindow(NamedTuple):
    """The times between which a run is averaged."""

    start: float
    end: float
    over_turns: bool
    """Whether they are a whole number of a solid's turns apart."""


def plan_averages(
    case: SphCase, scheme: str, order: float | None, given: Sequence[float], full: bool
) -> AveragingPlan:
    """Plan runs at the `given` spacings, or if there are none, round the case's own."""
    if given:
        counts = dict.fromkeys(sorted(given, reverse=True), RUNS_PER_GIVEN_SPACING)
    else:
        unit = case.spacing if resolves(case, scheme, 2 * case.spacing) else case.spacing / 2
        by_factor = FULL_RUN_COUNTS if full else QUICK_RUN_COUNTS
        counts = {factor * unit: count for factor, count in by_factor.items()}
    runs: list[tuple[Settings, int | None]] = []
    for spacing, count in counts.items():
        settings = choose_settings(case, scheme, spacing=spacing)
        runs += [(settings, seed) for seed in (None, *range(1, count))]
    return AveragingPlan(tuple(runs), order)


def averaging_window(case: SphCase) -> AveragingWindow:
    """Return the whole turns of a steadily turning solid, or else the last two thirds of the run.

    Either way the start-up is left out.
    """
    for solid in case.geometry.solids:
        angular_velocities = solid.motion.poses(np.linspace(0, case.until, 7))[:, 5]
        speed = abs(angular_velocities[0])
        turns = math.floor(speed * case.until / (2 * math.pi) + 1e-9)
        if np.ptp(angular_velocities) == 0 and 2 <= turns <= RECORD_INTERVALS / 4:
            period = 2 * math.pi / speed
            return AveragingWindow(period, turns * period, over_turns=True)
    return AveragingWindow(case.until / 3, case.until, over_turns=False)


def mean_between(case: SphCase, run: SphRun, name: str, start: float, end: float) -> float:
    """Return the mean of one of a run's quantities between two times.

    A run records the integrals of torque and power itself. Others come from the trapezoid rule.
    """
    if name == "torque":
        integral = run.impulse
    elif name == "power":
        integral = run.quantities["work"]
    else:
        values = case.fill_dry_readings(name, run.quantities[name])
        integral = np.append(0, np.cumsum(np.diff(run.t) * (values[1:] + values[:-1]) / 2))
    return float(np.diff(np.interp([start, end], run.t, integral))[0] / (end - start))
