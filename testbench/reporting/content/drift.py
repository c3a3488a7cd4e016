"""The section on energy and other invariants: verdicts, and deviation against time."""

from collections.abc import Iterator

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.content.case_view import CaseView, group_by
from testbench.reporting.content.cells import number_cell, verdict_cell, verdict_label
from testbench.reporting.content.verdict_table import verdict_table
from testbench.reporting.document import Block, Figure, Heading
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Plot, downsample, finite_range, to_floats
from testbench.reporting.wording import with_unit
from testbench.results.records import Drift

MAX_SIGNED_PANELS = 3
"""At most this many methods have their signed deviation drawn, since each takes a panel."""
MAX_ENVELOPE_POINTS = 60
"""The curve of a method's largest deviation so far is drawn through at most this many points."""


def drift_section(view: CaseView) -> Iterator[Block]:
    """Yield the section, or nothing if no invariant was studied."""
    by_invariant = group_by(view.case.energy, lambda drift: drift.invariant)
    if by_invariant:
        title = "Energy" if list(by_invariant) == ["energy"] else "Invariants"
        yield Heading(title, f"{view.slug}-invariants")
    for position, (invariant, drifts) in enumerate(by_invariant.items(), 1):
        name = "drift" if position == 1 else f"drift-{position}"
        label = view.invariant_label(invariant)
        yield from _drift_table(view, name, label, drifts)

        drawable = [drift for drift in drifts if drift.deviation and any(drift.deviation.y)]
        not_conserved = [drift for drift in drawable if drift.verdict != "conserved"]
        if not_conserved and len(drawable) > MAX_SIGNED_PANELS:
            examples = _choose_examples(view, not_conserved)
        else:
            examples = _choose_examples(view, drawable)
        omits_methods = any(drift not in examples for drift in not_conserved)
        if examples and (position == 1 or not omits_methods):
            yield _signed_figure(view, f"{name}-signed", label, examples, omits_methods)
        if omits_methods:
            yield _envelope_figure(view, f"{name}-largest", label, not_conserved, len(drifts))


def _drift_table(view: CaseView, name: str, invariant: str, drifts: list[Drift]) -> Iterator[Block]:
    steps = {drift.dt for drift in drifts if drift.dt}
    # Only a saved series has a reading, and nothing is known of its physics.
    if all(drift.reading for drift in drifts):
        caption = f"How {invariant} changes in each saved series."
    else:
        caption = (
            f"What each method does to {invariant}, once physical gains and losses are subtracted."
        )
    caption += " The largest deviation is given as a fraction of the invariant's scale."
    caption += _note_on_jumps(drifts)
    if len(steps) == 1:
        caption += f" The fixed step is {view.format_step(min(steps))}."
    if any(drift.phase_error is not None for drift in drifts):
        caption += " Phase (in radians) and amplitude errors are per period."
    return verdict_table(
        view,
        name,
        caption,
        {
            "Verdict": verdict_cell,
            "Step": lambda drift: number_cell(drift.dt if len(steps) > 1 else None),
            "Deviation": lambda drift: number_cell(drift.max_deviation, 2),
            "Phase": lambda drift: number_cell(drift.phase_error, 2),
            "Amplitude": lambda drift: number_cell(drift.amplitude_error, 2),
        },
        drifts,
        can_merge=lambda drift: drift.verdict == "conserved",
        magnitude=lambda drift: drift.max_deviation or 0,
    )


def _note_on_jumps(drifts: list[Drift]) -> str:
    return " The jumps are taken out of it." if any(drift.jumps for drift in drifts) else ""


def _choose_examples(view: CaseView, drifts: list[Drift]) -> list[Drift]:
    """Return all if they fit, or else the case's own method and one for each other verdict."""
    if len(drifts) <= MAX_SIGNED_PANELS:
        return drifts
    by_verdict = group_by(view.own_method_first(drifts), lambda drift: drift.verdict)
    return [group[0] for group in by_verdict.values()][:MAX_SIGNED_PANELS]


def _times_and_deviations(drift: Drift) -> tuple[Floats, Floats]:
    assert drift.deviation
    return to_floats(drift.deviation.x), to_floats(drift.deviation.y)


def _signed_figure(
    view: CaseView, name: str, invariant: str, drifts: list[Drift], omits_methods: bool
) -> Figure:
    """Return the figure of deviation against time, with a panel for each method."""
    time_label = with_unit("t", view.case.time_unit)
    plots = []
    for drift in drifts:
        t, deviation = downsample(*_times_and_deviations(drift))
        curve = Curve(drift.method, t, deviation, view.styles[drift.method], method=drift.method)
        plots.append(Plot(time_label, "deviation", [curve], verdict_label(drift), y_rule=0.0))
    caption = f"The deviation of {invariant} against time, as a fraction of its scale."
    caption += _note_on_jumps(drifts)
    if omits_methods:
        caption += " One method is shown for each verdict, on an axis of its own."
    return Figure(f"{view.slug}-{name}", caption, plots, columns_for(len(plots)))


def _envelope_curve(view: CaseView, drift: Drift) -> Curve:
    """Return the running maximum of the absolute deviation."""
    t, deviation = _times_and_deviations(drift)
    largest = np.where(np.isfinite(deviation), np.fmax.accumulate(np.abs(deviation)), np.nan)
    kept = np.unique(np.linspace(0, len(t) - 1, MAX_ENVELOPE_POINTS).astype(int))
    style = view.styles[drift.method]
    return Curve(drift.method, t[kept], largest[kept], style, method=drift.method)


def _envelope_figure(
    view: CaseView, name: str, invariant: str, drifts: list[Drift], total_methods: int
) -> Figure:
    """Return the figure of each method's largest deviation so far, on a logarithmic axis."""
    panels = [
        (title, [_envelope_curve(view, drift) for drift in group])
        for title, group in view.split_into_panels(drifts)
    ]
    # Every curve starts from zero, so their largest values set the scale.
    maxima = [np.fmax.reduce(curve.y, keepdims=True) for _, curves in panels for curve in curves]
    low, high = finite_range(maxima, log=True) or (1, 1)
    y_limits = low / 30, min(high, max(1e4, 1e4 * low))
    time_label = with_unit("t", view.case.time_unit)
    plots = [
        Plot(time_label, "largest deviation so far", curves, title, log_y=True, y_limits=y_limits)
        for title, curves in panels
    ]
    caption = (
        f"The largest deviation of {invariant} up to each time.{_note_on_jumps(drifts)} A curve "
        "that levels off means that the error is bounded."
    )
    if len(drifts) < total_methods:
        caption += " Methods with no drift are not drawn."
    return Figure(f"{view.slug}-{name}", caption, plots, columns_for(len(plots)))
