"""Error and observed order: the verdicts, the ladders behind them, and their figures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.subject import (
    Subject,
    grouped,
    quantity,
    timing,
    verdict_of,
    verdict_table,
)
from testbench.reporting.document import (
    Block,
    Figure,
    Heading,
    Row,
    Table,
    Text,
    paragraph,
    without_blank_columns,
)
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Limits, Plot, extent, floats
from testbench.reporting.style import REFERENCE, nth_style
from testbench.reporting.wording import listed, sentences, with_unit
from testbench.results.records import NORMS, Convergence, Level

LADDERS = 3
"""With more methods than this, only the case's own has its runs listed."""
_REFINED = {"dt": "step", "spacing": "spacing", "tolerance": "tolerance"}


def order_section(subject: Subject) -> Iterator[Block]:
    studies = subject.case.convergence
    if not studies:
        return
    yield Heading("Error and order" if has_orders(studies) else "Error", f"{subject.slug}-order")
    yield from _verdicts(subject, studies)
    yield from _error_figure(subject, [x for x in studies if x.error is None])
    few = len({study.method for study in studies}) <= LADDERS
    for i, study in enumerate(studies):
        own = study.method == subject.case.method and study.verdict != "exact"
        if (
            study.levels
            and study.error is None
            and (few or own)
            and (study.norm == "L2" or not study.part)
        ):
            yield runs_table(subject, study, f"{subject.slug}-runs-{i + 1}")
    read = [x for x in studies if x.reading and (x.norm == "L2" or not x.part)]
    for method, group in grouped(read, lambda study: study.method).items():
        readings = dict.fromkeys(study.reading for study in group)
        yield paragraph(sentences(*readings), f"How {method} was read.")
    yield from _tolerance_figure(
        subject, [x for x in studies if x.verdict != "exact" and x.refined != "tolerance"]
    )


def has_orders(studies: Iterable[Convergence]) -> bool:
    return not all(study.single for study in studies)


def observed(study: Convergence) -> str:
    return "" if study.order is None else f"{study.order:.2f}".replace("-", "−")


def error_limits(ladders: Sequence[Sequence[Level]]) -> Limits | None:
    """A range for errors that leaves out runs that blew up, unless there are no others."""
    levels = [level for ladder in ladders for level in ladder]
    used = extent([floats([level.error for level in levels if level.used])], log=True)
    whole = extent([floats([level.error for level in levels])], log=True)
    if whole is None:
        return None
    ceiling = max(10.0, 10 * used[1] if used else 0, 1e3 * whole[0])
    return max(whole[0], min(1e-17, used[0] if used else whole[1])), min(whole[1], ceiling)


def _label(subject: Subject, refined: str) -> str:
    if refined == "spacing":
        return with_unit("spacing dx", subject.case.units.get("spacing", ""))
    return subject.step_label if refined == "dt" else refined


def _verdicts(subject: Subject, studies: list[Convergence]) -> Iterator[Block]:
    mixed = any(study.refined != "dt" for study in studies)
    against = " against the order expected on this case" * any(x.expected_order for x in studies)
    ladders = has_orders(studies)
    return verdict_table(
        subject,
        "orders",
        sentences(
            f"Observed order{against}." if ladders else "Each run by itself.", _norms(studies)
        ),
        {
            "Of": lambda x: Text(x.part),
            "Refined": lambda x: Text(x.refined if mixed else ""),
            "Verdict": verdict_of,
            "Order": lambda x: Text(observed(x), x.order),
            "Expected": lambda x: quantity(x.expected_order),
            "Least error" if ladders else "Error": lambda x: quantity(
                min(_errors(x), default=None), 2
            ),
        },
        studies,
        lambda x: max(_errors(x), default=0) if x.verdict == "exact" else None,
    )


def _errors(study: Convergence) -> list[float]:
    return [level.error for level in study.levels if level.error is not None]


def _norms(studies: list[Convergence]) -> str:
    norms = dict.fromkeys(study.norm.rstrip(".") for study in studies if study.norm)
    if any(study.part for study in studies):
        return (
            "Each norm weights the points by their volume, and is a fraction of the field's size."
        )
    return f"Error: {'; '.join(norms)}." if norms else ""


def runs_table(subject: Subject, study: Convergence, anchor: str) -> Table:
    rows = []
    for coarser, level in zip([None, *study.levels], study.levels, strict=False):
        slope = _slope(coarser, level) if coarser else None
        cells = [
            quantity(level.h, 4),
            quantity(level.steps or None),
            quantity(level.evaluations or None),
            timing(level.seconds),
            quantity(level.error),
            Text("" if slope is None else f"{slope:.2f}".replace("-", "−"), slope),
            quantity(level.events),
            quantity(level.event_error, 2),
            Text("fitted") if level.used else Text(level.brief, tone="quiet"),
        ]
        rows.append(Row(cells))
    first = _label(subject, study.refined)
    columns = [first[0].upper() + first[1:], "Steps", "Evaluations", "Time", "Error", "Slope"]
    columns += ["Events", "Event error", "Use"]
    caption = (
        f"The runs of {study.method} as the {_REFINED[study.refined]} is refined"
        + f", with the L2 error of {study.field}" * bool(study.part)
        + ". A slope is the order between a run and the one above it."
    )
    return without_blank_columns(Table(anchor, caption, columns, rows))


def _slope(a: Level, b: Level) -> float | None:
    if not (a.error and b.error and a.trusted and b.trusted) or min(a.h, b.h) <= 0 or a.h == b.h:
        return None
    if a.error > 1 and not a.used:  # it blew up, so its slope would be noise
        return None
    return (math.log(abs(a.error)) - math.log(abs(b.error))) / math.log(a.h / b.h)


def _curve(subject: Subject, method: str, levels: Sequence[Level], hollow: list[bool]) -> Curve:
    h, error = floats([level.h for level in levels]), floats([level.error for level in levels])
    notes = [level.reason and f"left out: {level.reason}" for level in levels]
    return Curve(method, h, error, subject.styles[method], "joined", hollow, notes)


def _worth_drawing(studies: list[Convergence]) -> list[Convergence]:
    """Those that are not exact; or if all are, the one that best shows its round-off."""
    inexact = [study for study in studies if study.verdict != "exact"]
    noisy = [study for study in studies if sum(map(bool, _errors(study))) > 2]
    return inexact or sorted(noisy, key=lambda study: -max(_errors(study)))[:1]


def error_plots(
    subject: Subject, studies: list[Convergence], refined: str, together: bool = False
) -> Iterator[Plot]:
    errors = error_limits([study.levels for study in studies])
    steps = _steps_in_view(studies, errors)
    panels = [("", studies)] if together else subject.panels(studies)
    by_norm = any(study.part for study in studies)
    if by_norm:
        panels = list(
            grouped(studies, lambda x: f"{x.method}: {x.field}" if x.part else "").items()
        )
    for title, group in panels:
        curves = [
            _curve(subject, x.method, x.levels, [not level.used for level in x.levels])
            for x in group
        ]
        if by_norm and title:
            curves = [
                replace(curve, label=x.norm, style=nth_style(NORMS.index(x.norm)))
                for curve, x in zip(curves, group, strict=True)
            ]
        slopes = {x.expected_order for x in group if x.expected_order and x.verdict != "exact"}
        plot = Plot(_label(subject, refined), "error", curves, title, log_x=True, log_y=True)
        yield replace(plot, x_limits=steps, y_limits=errors, slopes=sorted(slopes))


def _error_figure(subject: Subject, studies: list[Convergence]) -> Iterator[Figure]:
    drawable = [study for study in studies if any(_errors(study))]
    shown = _worth_drawing(drawable)
    ladders = grouped(shown, lambda study: study.refined)
    plots = [plot for refined, xs in ladders.items() for plot in error_plots(subject, xs, refined)]
    reasons = [level.brief for x in shown for level in x.levels if level.reason]
    left_out = "; ".join(list(dict.fromkeys(reasons))[:5])
    lost = [study.method for study in studies if not _errors(study)]
    exact = "Exact methods are not drawn."
    if all(study.verdict == "exact" for study in shown):
        exact = "Every method is exact; this one shows what round-off looks like."
    caption = sentences(
        f"Error against {listed([_REFINED[refined] for refined in ladders])}.",
        "Thin black lines have the expected slopes." if any(plot.slopes for plot in plots) else "",
        f"Open markers were left out of the fit ({left_out})." if left_out else "",
        exact if len(shown) < len(studies) - len(lost) else "",
        f"No run of {listed(lost)} has a finite error." if lost else "",
    )
    if plots:
        yield Figure(f"{subject.slug}-error", caption, plots, columns_for(len(plots)))


def _steps_in_view(studies: list[Convergence], errors: Limits | None) -> Limits | None:
    top = errors[1] if errors else math.inf
    steps = [x.h for study in studies for x in study.levels if x.error and x.error <= top]
    return extent([floats(steps)], log=True)


def _tolerance_figure(subject: Subject, studies: list[Convergence]) -> Iterator[Figure]:
    shown = [x for x in studies if any(level.trusted and level.error for level in x.tolerances)]
    limits = error_limits([study.tolerances for study in shown])
    plots = []
    for title, group in subject.panels(shown):
        curves = [
            _curve(subject, x.method, x.tolerances, [not level.trusted for level in x.tolerances])
            for x in group
        ]
        ends = floats(extent([curve.x for curve in curves], log=True) or [])
        curves.append(Curve("error = tolerance", ends, ends, REFERENCE, "plain"))
        plots.append(Plot("tolerance", "error", curves, title, True, True, y_limits=limits))
    caption = (
        "Error against tolerance, for the adaptive methods. A tolerance bounds the error of one "
        "step, so that of the whole run can be larger. Open markers are at the floor set by "
        "round-off or the reference."
    )
    if plots:
        yield Figure(f"{subject.slug}-tolerances", caption, plots, columns_for(len(plots)))
