"""The section on stability: limits on the step, growth factors, and stability regions."""

from collections.abc import Iterator

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.content.case_view import CaseView
from testbench.reporting.content.cells import number_cell, verdict_cell
from testbench.reporting.content.verdict_table import verdict_table
from testbench.reporting.document import Block, Figure, Heading
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import (
    Curve,
    Limits,
    Plot,
    downsample,
    finite_range,
    to_floats,
)
from testbench.reporting.style import DOTTED, INK, Style
from testbench.reporting.wording import join_sentences, with_unit
from testbench.results.exhibits import Series
from testbench.results.records import Stability

MAX_FLAT_LOG_GROWTH = 1e-6
"""If no growth factor's log10 is larger than this in magnitude, every curve is a flat line."""
MAX_MARKERS = 20
"""More markers than this on one curve would hide its line."""
MAX_REGION_EXTENT = 7.0
"""The largest Re or Im of λ·dt that sets a plot's limits. Every common explicit region fits."""
MAX_EIGENVALUE_RAYS = 12
"""The directions of the eigenvalues are thinned to at most this many rays."""
_ODE_GROWTH_CAPTION = (
    "The factor by which a disturbance grows in one step. A factor above 1 is unstable."
)
_SPH_GROWTH_CAPTION = (
    "The factor by which the motion grows in one step, from the energy that each trial gained. "
    "Truncation error lifts it a little above 1 even at a stable step. Open markers are trials "
    "that diverged: the limit lies between the last filled marker and the first open one."
)
_REGION_CAPTION = (
    "Stability regions. A method is stable on the side of its curve that holds the points just "
    "left of the origin. As dt grows, λ·dt moves out along a dotted ray for each eigenvalue λ of "
    "the case. A method's markers show λ·dt at its linear limit, with the Jacobian frozen."
)


def stability_section(view: CaseView) -> Iterator[Block]:
    """Yield the section, or nothing if stability was not studied."""
    findings = view.case.stability
    if not findings:
        return
    yield Heading("Stability", f"{view.slug}-stability")
    yield from _limits_table(view, findings)
    yield from _growth_figure(view, [finding for finding in findings if finding.growth])
    yield from _region_figure(view, [finding for finding in findings if finding.boundary])


def _limits_table(view: CaseView, findings: list[Stability]) -> Iterator[Block]:
    caption = "The step below which each method is stable, measured from runs"
    if any(finding.predicted_dt for finding in findings):
        caption += " and predicted from theory"
    if any(finding.accurate_dt for finding in findings):
        caption += ". An accurate step also keeps the error within 1%."
    else:
        caption += ". A stable step need not be an accurate one."
    unit = view.case.time_unit
    return verdict_table(
        view,
        "limits",
        caption,
        {
            "Verdict": verdict_cell,
            with_unit("Measured", unit): lambda finding: number_cell(finding.critical_dt, 5),
            with_unit("Predicted", unit): lambda finding: number_cell(finding.predicted_dt, 5),
            with_unit("Accurate", unit): lambda finding: number_cell(finding.accurate_dt),
        },
        findings,
        can_merge=_has_no_limit_to_show,
    )


def _has_no_limit_to_show(finding: Stability) -> bool:
    return finding.reason == "nothing-limits" or not (finding.critical_dt or finding.accurate_dt)


def _growth_figure(view: CaseView, findings: list[Stability]) -> Iterator[Figure]:
    """Yield the figure of the growth factor of one step against dt."""
    if not findings:
        return
    log_growths = [to_floats(series.y) for finding in findings for series in finding.growth]
    low, high = finite_range(log_growths) or (0, 0)
    is_flat = max(-low, high) <= MAX_FLAT_LOG_GROWTH
    if is_flat:  # one flat line makes the point for all
        findings = view.own_method_first(findings)[:1]
    is_tank = view.case.kind == "sph"
    # A tank's trials all lie near its limit, and may be at another spacing than its own step is.
    own_step = None if is_tank else view.case.dt
    plots = [
        Plot(
            view.step_label,
            "growth in one step",
            [curve for finding in group for curve in _growth_curves(view, finding)],
            title,
            log_x=True,
            log_y=True,
            y_limits=_growth_axis_limits(low, high),
            x_rule=own_step,
            y_rule=1.0,
        )
        for title, group in view.split_into_panels(findings)
    ]
    caption = [_SPH_GROWTH_CAPTION if is_tank else _ODE_GROWTH_CAPTION]
    if any(_is_predicted(series) for finding in findings for series in finding.growth):
        caption.append("Markers are measured and lines are predicted.")
    if is_flat:
        caption.append("The factor is 1 for every method.")
    if own_step:
        caption.append("The vertical dotted line is the case's own step.")
    yield Figure(f"{view.slug}-growth", join_sentences(*caption), plots, columns_for(len(plots)))


def _growth_axis_limits(low: float, high: float) -> Limits:
    """Return limits on both sides of 1 and within about 0.3 to 5, given the range of log10."""
    min_half_range = min(max(-low, high, 1e-3), 0.7) / 5
    bottom = float(np.clip(low, -0.5, -min_half_range))
    top = float(np.clip(high, min_half_range, 0.7))
    return 10**bottom, 10**top


def _is_predicted(series: Series) -> bool:
    return series.label == "predicted"


def _growth_curves(view: CaseView, finding: Stability) -> Iterator[Curve]:
    """Yield a method's measured growth, and then its predicted growth if there is any."""
    method = finding.method
    style = view.styles[method]
    has_prediction = any(map(_is_predicted, finding.growth))
    for series in sorted(finding.growth, key=_is_predicted):
        dt = to_floats(series.x)
        factor = 10 ** np.clip(to_floats(series.y), -300, 300)
        notes = [series.label] * len(dt)
        if _is_predicted(series):
            yield Curve(method, dt, factor, style, "line", notes=notes, method=method)
        elif has_prediction:
            kept = slice(None, None, len(dt) // MAX_MARKERS + 1)
            yield Curve(
                method, dt[kept], factor[kept], style, "markers", notes=notes[kept], method=method
            )
        else:
            diverged = dt > (finding.critical_dt or np.inf)
            hollow = diverged.tolist() if view.case.kind == "sph" else []
            yield Curve(method, dt, factor, style, "line-and-markers", hollow, notes, method=method)


def _region_figure(view: CaseView, findings: list[Stability]) -> Iterator[Figure]:
    """Yield the figure of stability regions, unless the case has no eigenvalue other than 0."""
    eigenvalues = next((finding.eigenvalues for finding in findings if finding.eigenvalues), None)
    real, imaginary = _coordinates(eigenvalues)
    if not np.any(np.hypot(real, imaginary) > 0):
        return
    plots = [
        _region_plot(view, title, group, real, imaginary)
        for title, group in view.split_into_panels(findings)
    ]
    caption = _REGION_CAPTION
    if len(findings) < len(view.case.stability) and view.case.kind == "ode":
        caption += " Partitioned methods have no such region."
    yield Figure(f"{view.slug}-regions", caption, plots, columns_for(len(plots)))


def _region_plot(
    view: CaseView, title: str, findings: list[Stability], real: Floats, imaginary: Floats
) -> Plot:
    """Return one panel of regions, given the real and imaginary parts of the eigenvalues."""
    boundaries = []
    markers = []
    for finding in findings:
        method = finding.method
        style = view.styles[method]
        x, y = downsample(*_coordinates(finding.boundary))
        boundaries.append(Curve(method, x, y, style, "line", method=method))
        limit = finding.linear_dt if finding.linear_verdict else finding.critical_dt
        if limit:
            x, y = real * limit, imaginary * limit
            notes = ["λ·dt at the linear limit"] * len(real)
            markers.append(Curve(method, x, y, style, "markers", notes=notes, method=method))

    x = np.concatenate([boundary.x for boundary in boundaries])
    y = np.concatenate([boundary.y for boundary in boundaries])
    is_near = np.maximum(abs(x), abs(y)) <= MAX_REGION_EXTENT
    left, right = finite_range([x[is_near]]) or (0, 0)
    _, top = finite_range([abs(y[is_near])]) or (0, 0)
    top = max(top, 1.5)
    return Plot(
        "Re λ·dt",
        "Im λ·dt",
        [*boundaries, *_eigenvalue_curves(view, real, imaginary), *markers],
        title,
        equal_axes=True,
        x_limits=(min(left, -2), max(right, 1)),
        y_limits=(-top, top),
    )


def _coordinates(series: Series | None) -> tuple[Floats, Floats]:
    if series is None:
        return to_floats([]), to_floats([])
    return to_floats(series.x), to_floats(series.y)


def _eigenvalue_curves(view: CaseView, real: Floats, imaginary: Floats) -> Iterator[Curve]:
    """Yield dotted rays through the eigenvalues, and markers for λ·dt at the case's own step."""
    is_nonzero = np.hypot(real, imaginary) > 0
    angles = np.unique(np.round(np.arctan2(imaginary[is_nonzero], real[is_nonzero]), 2))
    angles = angles[:: len(angles) // MAX_EIGENVALUE_RAYS + 1]
    radii = to_floats([0, 3 * MAX_REGION_EXTENT, None])  # the gap separates one ray from the next
    x = np.outer(np.cos(angles), radii).ravel()
    y = np.outer(np.sin(angles), radii).ravel()
    yield Curve("", x, y, Style(INK, dashes=DOTTED), "line")
    if dt := view.case.dt:
        label = f"λ·dt at dt = {view.format_step(dt)}"
        yield Curve(label, real * dt, imaginary * dt, Style(INK, "x"), "markers")
