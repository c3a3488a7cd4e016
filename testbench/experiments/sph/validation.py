"""How far a run is from published measurements."""

from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.names import unique
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import Measured
from testbench.solvers.sph.accuracy import profile
from testbench.solvers.sph.run import SphRun


def clock_shift(measured: Measured, run: SphRun) -> float | None:
    """What to add to the run's time to align it. None if it never gets to the value."""
    if measured.align is None:
        return 0.0
    theirs = _passes(np.array(measured.t), np.array(measured.values), measured.align)
    ours = _passes(run.t, run.quantities[measured.quantity], measured.align)
    return None if theirs is None or ours is None else theirs - ours


def deviation(measured: Measured, run: SphRun) -> float | None:
    """The largest: of a profile in its unit, of a series relative to each value.

    None if the run does not cover all the points.
    """
    values = np.array(measured.values)
    if run.status != "finished":
        return None
    if measured.points:
        return float(np.abs(profile(measured, run.last) - values).max() / measured.unit)
    shift = clock_shift(measured, run)
    if shift is None or run.t[-1] + shift < measured.t[-1] * (1 - 1e-9):
        return None
    computed = np.interp(measured.t, run.t + shift, run.quantities[measured.quantity])
    size = np.where(values != 0, np.abs(values), measured.unit)
    return float((np.abs(computed - values) / size).max())


def published(case: SphCase) -> dict[str, Measured]:
    """The case's published data, by the title of the check on each."""
    titles: dict[str, Measured] = {}
    for measured in case.measured:
        titles[unique(f"Published {measured.quantity}", titles)] = measured
    return titles


def filled(case: SphCase, name: str, run: SphRun) -> SphRun:
    """With a value for each time at which a gauge is dry."""
    values = {name: case.filled(name, run.quantities[name])} if name in run.quantities else {}
    return replace(run, quantities=run.quantities | values)


def _passes(t: Floats, values: Floats, level: float) -> float | None:
    """When `values` first rises through `level`."""
    rising = np.flatnonzero((values[:-1] < level) & (values[1:] >= level))
    if not len(rising):
        return None
    around = slice(rising[0], rising[0] + 2)
    return float(np.interp(level, values[around], t[around]))
