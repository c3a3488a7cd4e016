"""The section on error and observed order: the verdicts, the runs behind them, and figures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.case_view import CaseView, group_by
from testbench.reporting.content.cells import number_cell, time_cell, verdict_cell
from testbench.reporting.content.origins import links_to_runs, reading_paragraphs
from testbench.reporting.content.shared_findings import is_in_main_norm, norm_label, part_label
from testbench.reporting.content.verdict_table import verdict_table
from testbench.reporting.document import (
    Block,
    Figure,
    Heading,
    Row,
    Table,
    Text,
    without_blank_columns,
)
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Limits, Plot, finite_range, to_floats
from testbench.reporting.style import REFERENCE_STYLE, nth_style
from testbench.reporting.wording import (
    join_sentences,
    list_all,
    upper_first,
    with_unit,
)
from testbench.results.records import NORMS, Convergence, Level
from testbench.sentences.phrases import listed
from testbench.sentences.stochastic import ERRORS as STOCHASTIC_ERRORS
from testbench.sentences.stochastic import TIMES as STOCHASTIC_TIMES

MAX_METHODS_WITH_RUN_TABLES = 3
"""With more methods than this, only the case's own method has its runs listed."""
MAX_REASONS_IN_CAPTION = 5
"""A caption gives at most this many reasons why runs were left out of the fit."""
_AXIS_NOUNS = {"dt": "step", "spacing": "spacing", "tolerance": "tolerance"}
_AXIS_NOUNS |= {"h": "size", "n": "size"}


def order_section(view: CaseView) -> Iterator[Block]:
    """Yield the section, or nothing if convergence was not studied."""
    findings = view.case.convergence
    if not findings:
        return
    yield Heading("Error and order" if has_orders(findings) else "Error", f"{view.slug}-order")
    yield from _order_table(view, findings)
    yield from links_to_runs(view)
    findings = [finding for finding in findings if not view.source_of_runs(finding)]
    adaptive = _adaptive_findings(findings)
    # Only a run that was judged alone has an `error` of its own.
    ladders = [finding for finding in findings if finding.error is None]
    yield from _error_figure(view, [x for x in ladders if x.refined != "tolerance" or not adaptive])

    lists_every_method = (
        len({finding.method for finding in findings}) <= MAX_METHODS_WITH_RUN_TABLES
    )
    judged_norms = {finding.norm for finding in findings if finding.outcome != "measured"}
    main_norms = ("L1",) if judged_norms == {"L1"} else ("L2",)
    for position, finding in enumerate(findings, 1):
        is_ladder = bool(finding.levels) and finding.error is None
        is_own = finding.method == view.case.method and finding.verdict != "exact"
        if finding.variable and finding.outcome == "pass" and not is_own:
            continue
        is_main = is_in_main_norm(finding, findings, main_norms)
        if is_ladder and is_main and (lists_every_method or is_own):
            yield runs_table(view, finding, f"{view.slug}-runs-{position}")

    yield from reading_paragraphs(view)
    yield from _tolerance_figure(view, adaptive)


def _adaptive_findings(findings: Sequence[Convergence]) -> list[Convergence]:
    """Return the findings for the figure of error against tolerance.

    There are none unless a method has fixed steps too. Otherwise the main figure is that figure.
    """
    candidates = [
        replace(finding, tolerances=finding.levels) if finding.refined == "tolerance" else finding
        for finding in findings
        if finding.verdict != "exact" and finding.error is None
    ]
    drawn = [x for x in candidates if any(level.trusted and level.error for level in x.tolerances)]
    return drawn if any(finding.refined != "tolerance" for finding in drawn) else []


def has_orders(findings: Iterable[Convergence]) -> bool:
    """Return whether any finding is about an order, and not about the error of a single run."""
    return not all(finding.single for finding in findings)


def format_order(order: float | None) -> str:
    """Return an order or a slope to two decimals, or "" for None."""
    return "" if order is None else f"{order:z.2f}".replace("-", "−")


def error_axis_limits(ladders: Sequence[Sequence[Level]]) -> Limits | None:
    """Return limits for an axis of errors, or None if no error can be drawn.

    Runs that blew up are left out of view, unless there are no others. So are errors under 1e-17,
    unless the fit used them.
    """
    levels = [level for ladder in ladders for level in ladder]
    full_range = finite_range([to_floats([level.error for level in levels])], log=True)
    if full_range is None:
        return None
    smallest, largest = full_range
    fitted = finite_range([to_floats([level.error for level in levels if level.used])], log=True)
    bottom = min(1e-17, fitted[0] if fitted else largest)
    top = max(10.0, 1e3 * smallest)
    if fitted:
        top = max(top, 10 * fitted[1])
    return max(smallest, bottom), min(largest, top)


def _axis_label(view: CaseView, refined: str) -> str:
    if refined == "spacing":
        # A field's spacing is called h, as its maps call it.
        symbol = "h" if all(finding.part for finding in view.case.convergence) else "dx"
        return with_unit(f"spacing {symbol}", view.case.units.get("spacing", ""))
    if refined == "n":
        return "1/n"
    return view.step_label if refined == "dt" else refined


def _order_table(view: CaseView, findings: list[Convergence]) -> Iterator[Block]:
    if not has_orders(findings):
        caption = "The error of each run, judged by itself."
    elif any(finding.expected_order for finding in findings):
        caption = "Observed order against the order expected on this case."
    else:
        caption = "Observed order."
    error_heading = "Least error" if has_orders(findings) else "Error"
    shows_axis = any(finding.refined != "dt" for finding in findings)
    return verdict_table(
        view,
        "orders",
        join_sentences(caption, _describe_norms(findings)),
        {
            "Of": lambda finding: Text(part_label(finding) or finding.component),
            "Refined": lambda finding: Text(finding.refined if shows_axis else ""),
            "Verdict": verdict_cell,
            "Order": lambda finding: Text(
                format_order(finding.order), finding.order, spread=finding.uncertainty
            ),
            "Expected": lambda finding: number_cell(finding.expected_order),
            error_heading: lambda finding: number_cell(min(_errors(finding), default=None), 2),
        },
        findings,
        can_merge=lambda finding: finding.verdict == "exact" and not finding.variable,
        magnitude=lambda finding: max(_errors(finding), default=0),
    )


def _errors(finding: Convergence) -> list[float]:
    return [level.error for level in finding.levels if level.error is not None]


def _describe_norms(findings: list[Convergence]) -> str:
    """Return the sentence of a caption that says how the errors are measured."""
    if any(finding.part for finding in findings):
        sentence = "Each norm is taken over the region, as a fraction of the field's size."
        if any("nodal" in finding.limits for finding in findings):
            sentence += " A nodal norm weights the error at each point by its volume."
        return sentence
    if any(finding.sense for finding in findings):
        return STOCHASTIC_ERRORS
    by_norm = group_by([each for each in findings if each.norm], lambda each: each.norm.rstrip("."))
    sentences = []
    for norm, group in by_norm.items():
        subject = "Error"
        if len(by_norm) > 1:
            axes = list(dict.fromkeys(_AXIS_NOUNS[finding.refined] for finding in group))
            methods = list(dict.fromkeys(finding.method for finding in group))
            subject += f" of {listed(methods)} in the {list_all(axes)}"
        sentences.append(f"{subject}: {norm}.")
    return join_sentences(*sentences)


def runs_table(view: CaseView, finding: Convergence, anchor: str) -> Table:
    """Return a table with a row for each run of the finding's ladder."""
    rows = []
    for coarser, level in zip([None, *finding.levels], finding.levels, strict=False):
        slope = _slope_between(coarser, level) if coarser else None
        cells = [
            number_cell(level.h, 4),
            number_cell(level.steps or None),
            number_cell(level.evaluations or None),
            time_cell(level.seconds),
            number_cell(level.error),
            Text(format_order(slope), slope),
            number_cell(level.events),
            number_cell(level.event_error, 2),
            Text("fitted") if level.used else Text(level.brief, tone="quiet"),
        ]
        rows.append(Row(cells))
    axis = _axis_label(view, finding.refined)
    columns = [axis, "n"] if finding.refined in ("h", "n") else [upper_first(axis), "Steps"]
    columns += ["Evaluations", "Time"]
    columns += ["Error", "Slope", "Events", "Event error", "Use"]
    caption = f"The runs of {finding.method} as the {_AXIS_NOUNS[finding.refined]} is refined"
    if finding.part:
        caption += f", with the {norm_label(finding)} error of {finding.field}"
    elif finding.variable:
        caption += f", with the error of {finding.variable}"
    elif finding.sense:
        caption += f", with the {finding.sense} error from {finding.paths:,} paths"
        if any(level.seconds for level in finding.levels):
            caption += f". {STOCHASTIC_TIMES.rstrip('.')}"
    caption += ". A slope is the order between a run and the one above it, log(e₁/e₂)/log(h₁/h₂)."
    return without_blank_columns(Table(anchor, caption, columns, rows))


def _slope_between(coarser: Level, finer: Level) -> float | None:
    """Return log(e₁/e₂)/log(h₁/h₂), or None if that would mean nothing."""
    if not (coarser.error and finer.error and coarser.trusted and finer.trusted):
        return None
    if min(coarser.h, finer.h) <= 0 or coarser.h == finer.h:
        return None
    if coarser.error > 1 and not coarser.used:  # the run blew up, so its slope would be noise
        return None
    log_error_ratio = math.log(abs(coarser.error)) - math.log(abs(finer.error))
    return log_error_ratio / math.log(coarser.h / finer.h)


def _error_curve(view: CaseView, method: str, levels: Sequence[Level], hollow: list[bool]) -> Curve:
    h = to_floats([level.h for level in levels])
    errors = to_floats([level.error for level in levels])
    notes = [f"left out: {level.reason}" if level.reason else "" for level in levels]
    style = view.styles[method]
    return Curve(method, h, errors, style, "line-and-markers", hollow, notes, method=method)


def _findings_worth_drawing(findings: list[Convergence]) -> list[Convergence]:
    """Return those that are not exact or, if all are, the one that best shows its round-off."""
    inexact = [finding for finding in findings if finding.verdict != "exact"]
    if inexact:
        return inexact
    noisy = [finding for finding in findings if sum(1 for error in _errors(finding) if error) > 2]
    return [max(noisy, key=lambda finding: max(_errors(finding)))] if noisy else []


def error_plots(
    view: CaseView, findings: list[Convergence], refined: str, in_one_panel: bool = False
) -> Iterator[Plot]:
    """Yield plots of error against what is refined, which all have the same limits.

    Each field of each solver gets a panel, with a curve for each norm. Otherwise a curve is a
    method, and the methods are split by family unless `in_one_panel` is set.
    """
    y_limits = error_axis_limits([finding.levels for finding in findings])
    x_limits = _step_axis_limits(findings, y_limits)
    has_fields = any(finding.component for finding in findings)
    if has_fields:
        panels = list(group_by(findings, _field_panel_title).items())
    elif in_one_panel:
        panels = [("", findings)]
    else:
        panels = view.split_into_panels(findings)
    for title, group in panels:
        curves: list[Curve] = []
        for finding in group:
            left_out = [not level.used for level in finding.levels]
            curve = _error_curve(view, finding.method, finding.levels, left_out)
            if finding.part:
                curve = replace(
                    curve, label=norm_label(finding), style=nth_style(NORMS.index(finding.norm))
                )
            elif finding.variable:
                curve = replace(curve, label=finding.variable, style=nth_style(len(curves)))
            curves.append(curve)
        expected_orders = {
            finding.expected_order
            for finding in group
            if finding.expected_order and finding.verdict != "exact"
        }
        yield Plot(
            _axis_label(view, refined),
            "error",
            curves,
            title,
            log_x=True,
            log_y=True,
            x_limits=x_limits,
            y_limits=y_limits,
            guide_slopes=sorted(expected_orders),
        )


def _field_panel_title(finding: Convergence) -> str:
    if finding.part:
        return f"{finding.method}: {finding.field}"
    return finding.sense or finding.method


def _error_figure(view: CaseView, findings: list[Convergence]) -> Iterator[Figure]:
    """Yield the figure of error against step, spacing or tolerance, if there is any to draw."""
    drawn = _findings_worth_drawing([finding for finding in findings if any(_errors(finding))])
    by_axis = group_by(drawn, lambda finding: finding.refined)
    plots = [
        plot for refined, group in by_axis.items() for plot in error_plots(view, group, refined)
    ]
    if not plots:
        return

    caption = [f"Error against {list_all([_AXIS_NOUNS[refined] for refined in by_axis])}."]
    if any(plot.guide_slopes for plot in plots):
        caption.append("Thin black lines have the expected slopes.")
    reasons = dict.fromkeys(
        level.brief for finding in drawn for level in finding.levels if level.reason
    )
    if why_left_out := "; ".join(list(reasons)[:MAX_REASONS_IN_CAPTION]):
        caption.append(f"Open markers were left out of the fit ({why_left_out}).")
    without_errors = [finding.method for finding in findings if not _errors(finding)]
    if len(drawn) < len(findings) - len(without_errors):
        if all(finding.verdict == "exact" for finding in drawn):
            caption.append("Every method is exact, so one is drawn to show its round-off.")
        else:
            caption.append("Exact methods are not drawn.")
    if without_errors:
        caption.append(f"No run of {list_all(without_errors)} has a finite error.")
    yield Figure(f"{view.slug}-error", join_sentences(*caption), plots, columns_for(len(plots)))


def _step_axis_limits(findings: list[Convergence], error_limits: Limits | None) -> Limits | None:
    """Return the range of the steps whose errors are not above the top of the plot."""
    levels = [level for finding in findings for level in finding.levels]
    top = error_limits[1] if error_limits else math.inf
    steps = [level.h for level in levels if level.error and level.error <= top]
    return finite_range([to_floats(steps)], log=True)


def _tolerance_figure(view: CaseView, drawn: list[Convergence]) -> Iterator[Figure]:
    """Yield the figure of error against tolerance, if any method is adaptive."""
    y_limits = error_axis_limits([finding.tolerances for finding in drawn])
    plots = []
    for title, group in view.split_into_panels(drawn):
        curves: list[Curve] = []
        for finding in group:
            at_floor = [not level.trusted for level in finding.tolerances]
            curve = _error_curve(view, finding.method, finding.tolerances, at_floor)
            if finding.variable:
                label = f"{finding.method}: {finding.variable}"
                curve = replace(curve, label=label, style=nth_style(len(curves)))
            curves.append(curve)
        ends = to_floats(finite_range([curve.x for curve in curves], log=True) or [])
        curves.append(Curve("error = tolerance", ends, ends, REFERENCE_STYLE, "line"))
        plots.append(
            Plot("tolerance", "error", curves, title, log_x=True, log_y=True, y_limits=y_limits)
        )
    caption = (
        "Error against tolerance, for the adaptive methods. A tolerance bounds the error of one "
        "step, so the error of the whole run can be larger. Open markers are at the floor set by "
        "round-off or the reference."
    )
    if plots:
        yield Figure(f"{view.slug}-tolerances", caption, plots, columns_for(len(plots)))
