"""How far a run is from published measurements."""

from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.names import unique
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.quantities import Measured
from testbench.solvers.sph.accuracy import profile
from testbench.solvers.sph.run import SphRun


def clock_shift(measured: Measured, run: SphRun) -> float | None:
    """Return what to add to the run's time to align it, or None if it never gets to the value."""
    if measured.align is None:
        return 0.0
    published = _first_rise(np.array(measured.t), np.array(measured.values), measured.align)
    computed = _first_rise(run.t, run.quantities[measured.quantity], measured.align)
    return None if published is None or computed is None else published - computed


def largest_deviation(measured: Measured, run: SphRun) -> float | None:
    """Return the largest deviation from the data, or None if the run does not cover them all.

    That of a profile is in the profile's unit, and that of a series is relative to each value.
    """
    if run.status != "finished":
        return None
    values = np.array(measured.values)
    if measured.points:
        return float(np.abs(profile(measured, run.last) - values).max() / measured.unit)
    shift = clock_shift(measured, run)
    if shift is None or run.t[-1] + shift < measured.t[-1] * (1 - 1e-9):
        return None
    computed = np.interp(measured.t, run.t + shift, run.quantities[measured.quantity])
    size = np.where(values != 0, np.abs(values), measured.unit)
    return float((np.abs(computed - values) / size).max())


def published_by_title(case: SphCase) -> dict[str, Measured]:
    """Return the case's published data, by the title of the check on each."""
    by_title: dict[str, Measured] = {}
    for measured in case.measured:
        by_title[unique(f"Published {measured.quantity}", by_title)] = measured
    return by_title


def fill_dry_gauge(case: SphCase, name: str, run: SphRun) -> SphRun:
    """Return the run with a value for each time at which the named gauge is dry."""
    if name not in run.quantities:
        return run
    return replace(
        run, quantities=run.quantities | {name: case.fill_dry_readings(name, run.quantities[name])}
    )


def _first_rise(t: Floats, values: Floats, level: float) -> float | None:
    """Return the time at which `values` first rises through `level`, if it does."""
    rising = np.flatnonzero((values[:-1] < level) & (values[1:] >= level))
    if not len(rising):
        return None
    step = slice(rising[0], rising[0] + 2)
    return float(np.interp(level, values[step], t[step]))
