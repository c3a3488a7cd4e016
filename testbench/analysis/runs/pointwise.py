"""Judges a field, a profile or a time series on several grids, and gives it a band at each point.

There is one order, from the mean sizes of the differences between the runs. An order for each
point would be noise wherever a difference changes sign. Runs and differences are finest first.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from testbench.analysis.bands import MIN_PLAUSIBLE_ORDER
from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.floor import round_off
from testbench.analysis.gci import GridClaim, describe_judgement, judge_local_orders, next_finer
from testbench.analysis.judge import ask_for_run, decide
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.analysis.richardson import GridVerdict, classify, local_orders
from testbench.analysis.runs import envelope, parting
from testbench.analysis.runs.cloud import Cloud
from testbench.analysis.runs.differences import Difference, differences, smooth_equivalents
from testbench.analysis.runs.layouts import Layouts
from testbench.analysis.runs.records import Pointwise, Sampled
from testbench.analysis.scatter import MAX_NORM_SCATTER
from testbench.base.arrays import Floats
from testbench.contracts import Defect, Judgement, Obstacle, OrderClaim
from testbench.sentences import grid_runs as run_sentences
from testbench.sentences import grids as grid_sentences
from testbench.sentences.phrases import paragraph

MAX_RESOLVED_DIFFERENCE = 0.25
"""Runs that differ by more than this fraction of the solution's variation do not resolve it."""
OSCILLATING_CORRELATION = -0.6
"""Differences that are more opposed than this oscillate. Noise alone gives down to −0.5."""
ROUGHNESS_ITERATIONS = 8
"""This many passes fix the order of rough differences to well within its scatter."""


class _Reading(NamedTuple):
    """What the sizes of the differences say."""

    verdict: GridVerdict
    judgement: Judgement
    message: str
    orders: Sequence[float] = ()
    """The order of each three successive runs."""


def extrapolate_pointwise(
    quantity: str,
    h: Floats,
    runs: Sequence[Sampled],
    layouts: Layouts,
    claim: GridClaim,
    averages: bool = False,
    unrefined: Sequence[str] = (),
) -> Extrapolation:
    """Return the finding on a quantity that each run gives at many points.

    Along the `unrefined` axes it has an error that no difference shows, so no claim passes.
    """
    claimed = claim.order if isinstance(claim, OrderClaim) else None
    finest = runs[0]
    pairs = differences(runs, layouts, averages)
    parts_at, judged = None, pairs
    if list(finest.axes) == ["t"]:
        parts_at, judged = parting.before_parting(finest, pairs)
    scattered = isinstance(layouts[0], Cloud) or finest.interpolation_error is not None
    common = envelope.at_common_points(judged) if len(judged) > 1 else None
    reading = _read_differences(h, judged, common, runs, claim, scattered, unrefined)
    judgement = reading.judgement

    order = reading.orders[0] if reading.orders else None
    if scattered and len(reading.orders) > 1:
        order = judgement.order or order
    band_order, safety_factor = envelope.choose_order(order, reading.orders, claimed, len(h))
    band, converges = envelope.band(h, pairs, layouts[0], band_order, safety_factor)
    band = band + finest.rounding
    if finest.interpolation_error is not None:
        band += finest.interpolation_error
    trusted = np.ones(len(band), bool)
    if parts_at is not None:
        trusted = finest.points[0] < parts_at
        band = np.where(trusted, band, np.ptp(finest.values))
        converges = trusted
    largest = float(band[trusted].max(initial=0) or band.max())
    size = float(np.abs(finest.values).max())

    region = None
    if order and parts_at is None and not converges.all():
        stuck = finest.points[:, ~converges]
        ends = np.column_stack([stuck.min(axis=1), stuck.max(axis=1)]).tolist()
        region = dict(zip(finest.axes, ends, strict=True))
    worst = _place_of_largest(finest.points, band * trusted)
    sentences = [
        reading.message,
        run_sentences.pointwise_band(
            float(np.median(band[trusted] if trusted.any() else band)),
            largest,
            dict(zip(finest.axes, worst, strict=True)),
        ),
        run_sentences.band_made_with(band_order, safety_factor),
    ]
    if region:
        sentences.append(run_sentences.does_not_converge(1 - converges.mean(), region))
    if parts_at is not None:
        sentences.append(run_sentences.runs_part(parts_at))
    if not judged[0].at_floor and judged[0].floor > judged[0].norm / 10:
        sentences.append(run_sentences.floor_in_band(judged[0].floor / judged[0].norm))
    if unrefined:
        sentences.append(run_sentences.refine_along(unrefined))
    if order and not (unrefined and judgement.reason == "other-floor"):
        sentences.append(describe_judgement(judgement, claimed))
    else:
        sentences.append(ask_for_run(judgement, "h"))
    local = envelope.local_orders(h, *common) if common and order else None
    norms = [pair.norm for pair in judged]
    pointwise = Pointwise(quantity, runs, band, converges, norms, local, pairs[0].method)
    pointwise = replace(pointwise, is_scattered=isinstance(layouts[0], Cloud), unrefined=unrefined)
    return Extrapolation(
        quantity,
        reading.verdict,
        order=order,
        gci=largest / size if size else None,
        message=paragraph(sentences),
        h=h.tolist(),
        values=[float(np.sqrt(np.mean(run.values**2))) for run in runs],
        used=len(reading.orders) + 2,
        next_run=judgement.next_run,
        uncertainty=largest,
        band_order=band_order,
        safety_factor=safety_factor,
        parts_at=parts_at,
        unconverged_in=region,
        pointwise=pointwise,
        reason=judgement.reason,
    )


def _place_of_largest(points: Floats, band: Floats) -> list[float]:
    """Return the middle of the points that share the largest band, as a running maximum's do."""
    tied = points[:, band == band.max()]
    return tied[:, np.abs(tied.T - np.median(tied, axis=1)).sum(axis=1).argmin()].tolist()


def _read_differences(
    h: Floats,
    pairs: Sequence[Difference],
    common: tuple[Floats, Difference] | None,
    runs: Sequence[Sampled],
    claim: GridClaim,
    scattered: bool,
    unrefined: Sequence[str],
) -> _Reading:
    """Judge the sizes of the differences, as if they were the changes of a single value."""

    def without_order(verdict: GridVerdict, evidence: Obstacle | Defect) -> _Reading:
        return _Reading(verdict, decide([], claim, [evidence]), evidence.message)

    finest, finer = runs[0], next_finer(h)
    if _are_identical(runs):
        return without_order("flat", Obstacle("ignores-step", run_sentences.runs_identical()))
    if len(h) < MIN_RUNS:
        message = grid_sentences.order_assumed()
        return without_order("unresolved", Obstacle("too-few-runs", message, next_run=finer))
    hidden = next((i for i, pair in enumerate(pairs) if not pair.at_floor), len(pairs))
    if len(pairs) - hidden < 2 or pairs[hidden + 1].at_floor:
        if not hidden and _grows_past_floor(h, pairs):
            message = run_sentences.differences_do_not_shrink(pairs[1].norm, pairs[0].norm)
            return without_order("diverging", Obstacle("unsteady-order", message, next_run=finer))
        at_floor = next(pair for pair in pairs if pair.at_floor)
        return without_order(*_explain_floor(h, at_floor, finest))
    pairs, h = pairs[hidden:], h[hidden : len(pairs) + 1]

    norms = [pair.norm for pair in pairs]
    totals = _totals(h, pairs)
    is_resolved = norms[0] <= MAX_RESOLVED_DIFFERENCE * _variation(finest.values)
    verdict = classify(h[:3], totals[:3])
    if verdict != "monotone":
        message = run_sentences.differences_do_not_shrink(norms[1], norms[0])
        is_proven = len(h) > MIN_RUNS and classify(h[1:4], totals[1:4]) == "diverging"
        if is_proven and is_resolved and isinstance(claim, OrderClaim):
            return without_order("diverging", Defect("does-not-settle", message))
        return without_order("diverging", Obstacle("unsteady-order", message, next_run=finer))
    if common and not hidden and _correlation(*common) < OSCILLATING_CORRELATION:
        message = run_sentences.differences_alternate()
        return without_order("oscillatory", Obstacle("unsteady-order", message, next_run=finer))

    orders = local_orders(h, totals)
    scatter = MAX_NORM_SCATTER["L1"] if scattered else 0
    stderr = [math.hypot(scatter, pair.floor / pair.norm / 2) for pair in pairs]
    sentences = [run_sentences.order_of_differences(orders[::-1], len(orders) + 2)]
    obstacles = []
    if not is_resolved:
        obstacles.append(Obstacle("too-coarse", run_sentences.too_coarse(), "failure", finer))
        sentences.append(run_sentences.too_coarse())
    if unrefined:
        obstacles.append(Obstacle("other-floor", run_sentences.refine_along(unrefined), "pass"))
    if hidden:
        sentences.append(run_sentences.finest_at_floor(hidden))
    judgement = judge_local_orders(claim, h, orders, stderr=stderr, obstacles=obstacles)
    if hidden and judgement.next_run:
        judgement = replace(judgement, next_run=math.sqrt(h[0] * h[1]))
    return _Reading("monotone", judgement, paragraph(sentences), orders)


def _grows_past_floor(h: Floats, pairs: Sequence[Difference]) -> bool:
    """Return whether the finest difference is too large to converge, whatever the floors hide."""
    fine, coarse = pairs[:2]
    totals = np.cumsum([0, fine.norm - fine.floor, coarse.norm + coarse.floor])
    return classify(h[:3], totals) == "diverging"


def _are_identical(runs: Sequence[Sampled]) -> bool:
    """Return whether runs that vary agree to the last bit, as no two computations would."""
    first = runs[0].values
    is_full_precision = runs[0].rounding <= round_off(1) * np.abs(first).max()
    are_equal = all(np.array_equal(run.values, first) for run in runs[1:])
    return bool(are_equal and is_full_precision and np.ptp(first))


def _variation(values: Floats) -> float:
    """Return how much a solution varies, allowing for a narrow peak and for a near constant."""
    level = np.median(values)
    return float(max(np.abs(values - level).mean(), np.ptp(values) / 10, abs(level) / 100))


def _totals(h: Floats, pairs: Sequence[Difference]) -> Floats:
    """Return values, one for each run, whose changes are the sizes of the differences.

    How much of a rough difference counts depends on the order, so that is found by iteration.
    """
    order = 2.0
    for _ in range(ROUGHNESS_ITERATIONS):
        sizes = smooth_equivalents(h, pairs, order) * [pair.norm for pair in pairs]
        totals = np.cumsum([0, *sizes])
        order = max(MIN_PLAUSIBLE_ORDER, next(iter(local_orders(h[:3], totals[:3])), 0))
    return totals


def _correlation(finer: Floats, coarser: Difference) -> float:
    """Return the mean agreement in sign of two differences, weighted by their sizes."""
    products = finer * coarser.values
    roots = np.sqrt(np.abs(products))  # so that a few singular points do not decide it
    return coarser.mean(np.sign(products) * roots) / (coarser.mean(roots) or 1)


def _explain_floor(h: Floats, pair: Difference, finest: Sampled) -> tuple[GridVerdict, Obstacle]:
    """Return why a difference is too small to measure."""
    if pair.floor > 2 * pair.rounding:
        message = run_sentences.hidden_by_interpolation(pair.norm, pair.floor)
        return "unresolved", Obstacle("other-floor", message, next_run=next_finer(h))
    coarser = 2 * float(h[-1])
    if finest.rounding > pair.rounding / 4:
        message = run_sentences.hidden_by_digits(pair.norm)
        return "flat", Obstacle("too-few-digits", message, next_run=coarser)
    return "flat", Obstacle("round-off", grid_sentences.changes_are_round_off(), next_run=coarser)
