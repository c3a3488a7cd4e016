"""Runs beside the published measurements that they are compared with."""

from collections.abc import Sequence

import numpy as np

from testbench.experiments.sph.units import label_with_unit
from testbench.experiments.sph.validation import clock_shift, fill_dry_gauge, largest_deviation
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.quantities import Measured
from testbench.results.exhibits import METHOD, Chart, Panel, series
from testbench.solvers.sph.accuracy import profile
from testbench.solvers.sph.run import SphRun


def published_chart(case: SphCase, measured: Measured, runs: Sequence[SphRun]) -> Chart:
    """Return a curve for each finished run, and the published points. A dry gauge is a gap."""
    scheme, name = runs[0].scheme, measured.quantity
    if measured.points:
        points = np.array(measured.points)
        is_upright = np.ptp(points.imag) > np.ptp(points.real)
        axis, abscissa = ("y", points.imag) if is_upright else ("x", points.real)
    else:
        axis, abscissa = "t", np.array(measured.t)
    curves, deviations = [], []
    for run in runs:
        if run.status != "finished":
            continue
        wet_run = fill_dry_gauge(case, name, run)
        label = f"spacing {run.spacing:.3g}"
        if measured.points:
            curves.append(series(label, abscissa, profile(measured, run.last)))
        else:
            t = run.t + (clock_shift(measured, wet_run) or 0.0)
            in_range = t <= 1.1 * abscissa[-1]
            curves.append(series(label, t[in_range], run.quantities[name][in_range]))
        deviation = largest_deviation(measured, wet_run)
        if deviation is not None:
            deviations.append(f"{deviation:.2g} at {label}")
    curves.append(series("published", abscissa, measured.values, "measured"))

    caption = f"Values of {name.replace('_', ' ')} by {METHOD}, against {measured.source}"
    if measured.align is not None:
        caption += f", with clocks aligned at {name} = {measured.align:g}"
    if len(deviations) > 1:
        caption += f". The largest deviation is {', '.join(deviations)}"
    panel = Panel(label_with_unit(case, axis), label_with_unit(case, name), curves)
    return Chart(f"{caption}.", [panel]).of(scheme)
