"""Energy and the other invariants: verdicts, and deviation against time."""

from collections.abc import Iterator

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.content.subject import (
    Subject,
    grouped,
    quantity,
    verdict_of,
    verdict_table,
)
from testbench.reporting.document import Block, Figure, Heading
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Plot, extent, floats, thinned
from testbench.reporting.wording import sentences, with_unit
from testbench.results.records import Drift

EXAMPLES = 3
ENVELOPE_POINTS = 60


def drift_section(subject: Subject) -> Iterator[Block]:
    invariants = grouped(subject.case.energy, lambda drift: drift.invariant)
    if invariants:
        title = "Energy" if list(invariants) == ["energy"] else "Invariants"
        yield Heading(title, f"{subject.slug}-invariants")
    for i, (invariant, drifts) in enumerate(invariants.items(), 1):
        name = "drift" if i == 1 else f"drift-{i}"
        yield from _verdicts(subject, name, invariant, drifts)
        drawable = [x for x in drifts if x.deviation and any(x.deviation.y)]
        rest = [x for x in drawable if x.verdict != "conserved"]
        examples = _examples(subject, rest if rest and len(drawable) > EXAMPLES else drawable)
        crowded = any(x not in examples for x in rest)
        if examples and (i == 1 or not crowded):
            yield _signed_figure(subject, f"{name}-signed", invariant, examples, crowded)
        if crowded:
            yield _envelope_figure(subject, f"{name}-largest", invariant, rest, drifts)


def _verdicts(subject: Subject, name: str, invariant: str, drifts: list[Drift]) -> Iterator[Block]:
    steps = {x.dt for x in drifts if x.dt}
    return verdict_table(
        subject,
        name,
        sentences(
            f"What each method does to {invariant}, once physical gains and losses are taken off. "
            "The largest deviation is a fraction of its scale.",
            f"Fixed steps are of {subject.step(min(steps))}." if len(steps) == 1 else "",
            "Phase (in radians) and amplitude errors are per period."
            if any(x.phase_error is not None for x in drifts)
            else "",
        ),
        {
            "Verdict": verdict_of,
            "Step": lambda x: quantity(x.dt if len(steps) > 1 else None),
            "Deviation": lambda x: quantity(x.max_deviation, 2),
            "Phase": lambda x: quantity(x.phase_error, 2),
            "Amplitude": lambda x: quantity(x.amplitude_error, 2),
        },
        drifts,
        lambda x: (x.max_deviation or 0) if x.verdict == "conserved" else None,
    )


def _examples(subject: Subject, drifts: list[Drift]) -> list[Drift]:
    """The case's own method, and the first of each other verdict."""
    if len(drifts) <= EXAMPLES:
        return drifts
    ranked = subject.own_first(drifts)
    return [group[0] for group in grouped(ranked, lambda drift: drift.verdict).values()][:EXAMPLES]


def _history(drift: Drift) -> tuple[Floats, Floats]:
    assert drift.deviation
    return floats(drift.deviation.x), floats(drift.deviation.y)


def _signed_figure(
    subject: Subject, name: str, invariant: str, drifts: list[Drift], crowded: bool
) -> Figure:
    plots = [
        Plot(
            with_unit("t", subject.case.time_unit),
            "deviation",
            [Curve(x.method, *thinned(*_history(x)), subject.styles[x.method])],
            x.verdict,
            y_rule=0.0,
        )
        for x in drifts
    ]
    caption = sentences(
        f"The deviation of {invariant} against time, as a fraction of its scale.",
        "One method stands for each verdict, on an axis of its own." if crowded else "",
    )
    return Figure(f"{subject.slug}-{name}", caption, plots, columns_for(len(plots)))


def _envelope(subject: Subject, drift: Drift) -> Curve:
    t, deviation = _history(drift)
    largest = np.where(np.isfinite(deviation), np.fmax.accumulate(np.abs(deviation)), np.nan)
    kept = np.unique(np.linspace(0, len(t) - 1, ENVELOPE_POINTS).astype(int))
    return Curve(drift.method, t[kept], largest[kept], subject.styles[drift.method])


def _envelope_figure(
    subject: Subject, name: str, invariant: str, drifts: list[Drift], everything: list[Drift]
) -> Figure:
    panels = [(title, [_envelope(subject, x) for x in xs]) for title, xs in subject.panels(drifts)]
    # Every curve starts from zero, so it is their ends that set the scale.
    ends = [np.fmax.reduce(curve.y, keepdims=True) for _, curves in panels for curve in curves]
    low, high = extent(ends, log=True) or (1, 1)
    limits = low / 30, min(high, max(1e4, 1e4 * low))
    label = with_unit("t", subject.case.time_unit)
    plots = [
        Plot(label, "largest deviation so far", curves, title, log_y=True, y_limits=limits)
        for title, curves in panels
    ]
    caption = sentences(
        f"The largest deviation of {invariant} up to each time. A level curve is a bounded error.",
        "Methods that conserve it are not drawn." if len(drifts) < len(everything) else "",
    )
    return Figure(f"{subject.slug}-{name}", caption, plots, columns_for(len(plots)))
