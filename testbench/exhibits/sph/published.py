"""Runs beside the published measurements that they are held against."""

from collections.abc import Sequence

import numpy as np

from testbench.experiments.sph.units import labelled
from testbench.experiments.sph.validation import clock_shift, deviation, filled
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import Measured
from testbench.results.exhibits import Chart, Panel, series
from testbench.solvers.sph.accuracy import profile
from testbench.solvers.sph.run import SphRun


def against_published(case: SphCase, measured: Measured, runs: Sequence[SphRun]) -> Chart:
    scheme, name = runs[0].scheme, measured.quantity
    axis, abscissa = "t", np.array(measured.t)
    if measured.points:
        points = np.array(measured.points)
        upright = np.ptp(points.imag) > np.ptp(points.real)
        axis, abscissa = ("y", points.imag) if upright else ("x", points.real)
    curves = []
    compared = [filled(case, name, run) for run in runs]
    for run, whole in (
        (x, y) for x, y in zip(runs, compared, strict=True) if x.status == "finished"
    ):
        label = f"spacing {run.spacing:.3g}"
        if measured.points:
            curves.append(series(label, abscissa, profile(measured, run.last)))
        else:
            t = run.t + (clock_shift(measured, whole) or 0.0)
            shown = t <= 1.1 * abscissa[-1]
            curves.append(series(label, t[shown], run.quantities[name][shown]))
    curves.append(series("published", abscissa, measured.values, "measured"))

    caption = f"Values of {name.replace('_', ' ')} by {scheme}, against {measured.source}"
    if measured.align is not None:
        caption += f", with clocks aligned at {name} = {measured.align:g}"
    figures = [
        f"{largest:.2g} at spacing {run.spacing:.3g}"
        for run in compared
        if (largest := deviation(measured, run)) is not None
    ]
    if len(figures) > 1:
        caption += f". The largest deviation is {', '.join(figures)}"
    return Chart(f"{caption}.", [Panel(labelled(case, axis), labelled(case, name), curves)])
