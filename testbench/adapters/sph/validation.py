"""Runs against published measurements, and against the case's own targets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from testbench.adapters.sph.units import labelled
from testbench.base.arrays import Floats
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import Measured
from testbench.results.exhibits import Chart, Exhibit, Panel, Statement, check, remark, series
from testbench.solvers.sph.accuracy import profile
from testbench.solvers.sph.run import SphRun


def _held(case: SphCase, scheme: str, title: str, message: str, holds: bool) -> Statement:
    """A pass or a failure for the scheme that the targets are for; for any other, a remark."""
    if scheme == case.target_scheme:
        return check(f"{title} ({scheme})", message, holds)
    return remark(f"{title} ({scheme})", f"{message} That target is set for {case.target_scheme}.")


def target_findings(
    case: SphCase, run: SphRun, values: Mapping[str, float | None]
) -> list[Exhibit]:
    """For each of the `values` that has a target. None is a value that could not be measured."""
    findings: list[Exhibit] = []
    for name, target in case.targets.items():
        if name in values:
            value, least = values[name], name == "order"
            holds = value is not None and (value >= target if least else abs(value) <= target)
            found = "It could not be measured" if value is None else f"It is {value:.3g}"
            where = "down to" if least else "at"
            bound = f"{'at least' if least else 'at most'} {target:.3g}"
            message = f"{found} {where} spacing {run.spacing:.3g}; the target is {bound}."
            title = name.replace("_", " ").capitalize()
            findings.append(_held(case, run.scheme, title, message, bool(holds)))
    return findings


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


def measured_exhibits(case: SphCase, measured: Measured, runs: Sequence[SphRun]) -> list[Exhibit]:
    """The chart, and the finding on the last run, which is the finest."""
    scheme, name = runs[0].scheme, measured.quantity
    axis, abscissa = "t", np.array(measured.t)
    if measured.points:
        points = np.array(measured.points)
        upright = np.ptp(points.imag) > np.ptp(points.real)
        axis, abscissa = ("y", points.imag) if upright else ("x", points.real)
    curves = []
    compared = [_filled(case, name, run) for run in runs]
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

    aligned = (
        "" if measured.align is None else f", with clocks aligned at {name} = {measured.align:g}"
    )
    figures = ", ".join(
        f"{_worded(measured, deviation(measured, run))} at spacing {run.spacing:.3g}"
        for run in compared
    )
    title, message = f"Published {name}", f"The largest deviation is {figures}{aligned}."
    finding = remark(f"{title} ({scheme})", message)
    if measured.tolerance:
        last = deviation(measured, compared[-1])
        message += f" The target is {_worded(measured, measured.tolerance)}."
        finding = _held(
            case, scheme, title, message, last is not None and last <= measured.tolerance
        )
    caption = f"Values of {name.replace('_', ' ')} by {scheme}, against {measured.source}{aligned}."
    return [Chart(caption, [Panel(labelled(case, axis), labelled(case, name), curves)]), finding]


def _filled(case: SphCase, name: str, run: SphRun) -> SphRun:
    filled = {name: case.filled(name, run.quantities[name])} if name in run.quantities else {}
    return replace(run, quantities=run.quantities | filled)


def _worded(measured: Measured, value: float | None) -> str:
    if value is None:
        return "unknown (the run does not reach every point)"
    return f"{value:.2g}" if measured.points else f"{value:.1%}"


def _passes(t: Floats, values: Floats, level: float) -> float | None:
    """When `values` first rises through `level`."""
    rising = np.flatnonzero((values[:-1] < level) & (values[1:] >= level))
    if not len(rising):
        return None
    around = slice(rising[0], rising[0] + 2)
    return float(np.interp(level, values[around], t[around]))
