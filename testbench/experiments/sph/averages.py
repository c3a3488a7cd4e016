"""Which runs sample a chaotic flow's averages, and the average of one run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.experiments.sph.spacings import resolves
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import SAMPLES

QUICK = {2: 4, 4 / 3: 1, 1: 1}
FULL = {2: 4, 4 / 3: 3, 1: 4, 2 / 3: 1, 1 / 2: 3}
"""Spacings, in the case's own, and the runs at each. Chaos is sampled most where it is cheapest."""
GIVEN_RUNS = 3
"""At each spacing of a recipe's own."""


@dataclass(frozen=True)
class Sampling:
    runs: tuple[tuple[Settings, int | None], ...]
    """Coarsest first. All but the first at each spacing have a seed, which perturbs the start."""
    order: float | None
    """The most that is assumed of the spacing's error, if the scheme has an order at all."""


def sampling(
    case: SphCase, scheme: str, order: float | None, given: Sequence[float], full: bool
) -> Sampling:
    unit = case.spacing if resolves(case, scheme, 2 * case.spacing) else case.spacing / 2
    counts = {factor * unit: count for factor, count in (FULL if full else QUICK).items()}
    counts = dict.fromkeys(sorted(given, reverse=True), GIVEN_RUNS) or counts
    chosen = {dx: choose(case, scheme, spacing=dx) for dx in counts}
    return Sampling(
        tuple((chosen[dx], n or None) for dx in counts for n in range(counts[dx])), order
    )


def window(case: SphCase) -> tuple[float, float, str]:
    """Where averages start and end, and that in words. The start-up is left out."""
    for solid in case.geometry.solids:
        rates = solid.motion.poses(np.linspace(0, case.until, 7))[:, 5]
        turns = math.floor(abs(rates[0]) * case.until / (2 * math.pi) + 1e-9)
        if np.ptp(rates) == 0 and 2 <= turns <= SAMPLES / 4:
            period = 2 * math.pi / abs(rates[0])
            return period, turns * period, "the whole turns after the first"
    return case.until / 3, case.until, "the last two thirds of the run"


def mean_between(case: SphCase, run: SphRun, name: str, start: float, end: float) -> float:
    values = case.filled(name, run.quantities[name])
    integral = np.append(0, np.cumsum(np.diff(run.t) * (values[1:] + values[:-1]) / 2))
    if name == "torque":
        integral = run.impulse
    elif name == "power":
        integral = run.quantities["work"]
    return float(np.diff(np.interp([start, end], run.t, integral))[0] / (end - start))
