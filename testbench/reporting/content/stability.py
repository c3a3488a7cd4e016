"""Stability against the step: limits, growth factors, and regions with the case's eigenvalues."""

from collections.abc import Iterator

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.content.subject import Subject, quantity, verdict_of, verdict_table
from testbench.reporting.document import Block, Figure, Heading
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Plot, extent, floats, thinned
from testbench.reporting.style import DOTTED, INK, Style
from testbench.reporting.wording import sentences, with_unit
from testbench.results.exhibits import Series
from testbench.results.records import Stability

FLAT = 1e-6
"""If no growth factor's logarithm is larger than this, there is nothing to see."""
MARKERS = 20
"""More than this on one curve would hide its line."""
REACH = 7.0
"""How much of the plane of λ·dt is shown, at most. It holds every common explicit region."""
_OF_DISTURBANCES = (
    "The factor by which a disturbance grows in one step. Instability is a rise above 1."
)
_OF_PARTICLES = (
    "The factor by which the motion grows in one step, from the energy that each trial made. "
    "Truncation error lifts it a little above 1 even at a stable step. Open markers are trials "
    "that diverged: the limit lies between the last full marker and the first open one."
)


def stability_section(subject: Subject) -> Iterator[Block]:
    studies = subject.case.stability
    if not studies:
        return
    unit = subject.case.time_unit
    yield Heading("Stability", f"{subject.slug}-stability")
    yield from verdict_table(
        subject,
        "limits",
        sentences(
            "The largest stable step, measured from runs"
            + " and predicted from theory" * any(x.predicted_dt for x in studies)
            + ".",
            "An accurate one also keeps the error within 1%."
            if any(x.accurate_dt for x in studies)
            else "A stable step need not be an accurate one.",
        ),
        {
            "Verdict": verdict_of,
            with_unit("Measured", unit): lambda x: quantity(x.critical_dt, 5),
            with_unit("Predicted", unit): lambda x: quantity(x.predicted_dt, 5),
            with_unit("Accurate", unit): lambda x: quantity(x.accurate_dt),
        },
        studies,
        lambda x: (
            0 if x.reason == "nothing-limits" or not (x.critical_dt or x.accurate_dt) else None
        ),
    )
    yield from _growth_figure(subject, [x for x in studies if x.growth])
    yield from _region_figure(subject, [x for x in studies if x.boundary])


def _growth_figure(subject: Subject, studies: list[Stability]) -> Iterator[Figure]:
    low, high = extent([floats(each.y) for x in studies for each in x.growth]) or (0, 0)
    if max(-low, high) <= FLAT:
        if not studies:
            return
        # One flat line makes the point for all.
        studies = subject.own_first(studies)[:1]
    reach = min(max(-low, high, 1e-3), 0.7)
    limits = 10 ** float(np.clip(low, -0.5, -reach / 5)), 10 ** float(np.clip(high, reach / 5, 0.7))
    # A tank's trials all lie near its limit, and may be at another spacing than its own step is.
    own_step = None if subject.case.kind == "sph" else subject.case.dt
    plots = [
        Plot(
            subject.step_label,
            "growth in one step",
            [curve for study in group for curve in _growth(subject, study)],
            title,
            log_x=True,
            log_y=True,
            y_limits=limits,
            x_rule=own_step,
            y_rule=1.0,
        )
        for title, group in subject.panels(studies)
    ]
    predicted = any(each.label == "predicted" for x in studies for each in x.growth)
    caption = sentences(
        _OF_PARTICLES if subject.case.kind == "sph" else _OF_DISTURBANCES,
        "Markers are measured and lines predicted." if predicted else "",
        "It is 1 for every method." if max(-low, high) <= FLAT else "",
        "The upright dotted line is the case's own step." if own_step else "",
    )
    yield Figure(f"{subject.slug}-growth", caption, plots, columns_for(len(plots)))


def _growth(subject: Subject, study: Stability) -> Iterator[Curve]:
    predicted = any(each.label == "predicted" for each in study.growth)
    for each in sorted(study.growth, key=lambda each: each.label == "predicted"):
        dt, factor = floats(each.x), 10 ** np.clip(floats(each.y), -300, 300)
        style, notes = subject.styles[study.method], [each.label] * len(dt)
        if each.label == "predicted":
            yield Curve(study.method, dt, factor, style, "plain", notes=notes)
        elif predicted:
            few = slice(None, None, len(dt) // MARKERS + 1)
            yield Curve(study.method, dt[few], factor[few], style, "points", notes=notes[few])
        else:
            diverged = dt > (study.critical_dt or np.inf)
            hollow = diverged.tolist() if subject.case.kind == "sph" else []
            yield Curve(study.method, dt, factor, style, "joined", hollow, notes)


def _region_figure(subject: Subject, studies: list[Stability]) -> Iterator[Figure]:
    spectrum = next((x.eigenvalues for x in studies if x.eigenvalues), None)
    real, imaginary = _points(spectrum)
    if not np.any(np.hypot(real, imaginary) > 0):
        return
    plots = []
    for title, group in subject.panels(studies):
        edges = [
            Curve(x.method, *thinned(*_points(x.boundary)), subject.styles[x.method], "plain")
            for x in group
        ]
        curves = [*edges, *_eigenvalues(subject, real, imaginary)]
        for study in group:
            if limit := study.linear_dt if study.linear_verdict else study.critical_dt:
                at = real * limit, imaginary * limit
                notes = ["λ·dt at the linear limit"] * len(real)
                curves.append(
                    Curve(study.method, *at, subject.styles[study.method], "points", notes=notes)
                )
        near = [np.maximum(abs(edge.x), abs(edge.y)) <= REACH for edge in edges]
        left, right = extent([e.x[n] for e, n in zip(edges, near, strict=True)]) or (0, 0)
        _, top = extent([abs(e.y[n]) for e, n in zip(edges, near, strict=True)]) or (0, 0)
        plots.append(
            Plot(
                "Re λ·dt",
                "Im λ·dt",
                curves,
                title,
                equal_axes=True,
                x_limits=(min(left, -2), max(right, 1)),
                y_limits=(-max(top, 1.5), max(top, 1.5)),
            )
        )
    caption = sentences(
        "Stability regions. A method is stable on the side of its curve that holds the points "
        "just left of the origin. As dt grows, the case's eigenvalues λ move out along the dotted "
        "rays; a method's marker shows them at its limit with the equations frozen.",
        "Partitioned methods have no such region."
        if len(studies) < len(subject.case.stability) and subject.case.kind == "ode"
        else "",
    )
    yield Figure(f"{subject.slug}-regions", caption, plots, columns_for(len(plots)))


def _points(series: Series | None) -> tuple[Floats, Floats]:
    return (floats(series.x), floats(series.y)) if series else (floats([]), floats([]))


def _eigenvalues(subject: Subject, real: Floats, imaginary: Floats) -> Iterator[Curve]:
    moving = np.hypot(real, imaginary) > 0
    angles = np.unique(np.round(np.arctan2(imaginary[moving], real[moving]), 2))
    angles = angles[:: len(angles) // 12 + 1]
    ray = floats([0, 3 * REACH, None])
    x, y = np.outer(np.cos(angles), ray).ravel(), np.outer(np.sin(angles), ray).ravel()
    yield Curve("", x, y, Style(INK, dashes=DOTTED), "plain")
    if dt := subject.case.dt:
        label = f"λ·dt at dt = {subject.step(dt)}"
        yield Curve(label, real * dt, imaginary * dt, Style(INK, "x"), "points")
