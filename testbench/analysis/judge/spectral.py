"""The rule for spectral convergence, in which the error falls faster than any power of h.

An error of exp(−c/h^β) has slopes that grow as h^−β without end: β is 1 for an analytic function,
and about ½ for one that is only smooth. The slopes of a power level off, so their β tends to 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.analysis.floor import EPSILON
from testbench.analysis.judge import thresholds
from testbench.analysis.judge.order import read_order
from testbench.analysis.judge.samples import finest_usable, mark_levels
from testbench.base.arrays import Floats
from testbench.contracts import Judgement, OrderClaim, Sample
from testbench.results.findings import Reason, Why
from testbench.sentences import order as order_sentences


@dataclass(frozen=True)
class SpectralClaim:
    """The claim that the error falls faster than any power of h, until it reaches its floor."""


@dataclass(frozen=True)
class MayBeSpectral:
    """A claim on an order, or none, for a method that may turn out to have no finite order."""

    claim: OrderClaim | None


def read_spectral(samples: Sequence[Sample]) -> Judgement:
    """Pass if the slopes keep growing, and fail if they have stopped at some order."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    as_power = read_order(samples, None)
    samples = _with_floors_of(samples, as_power)
    if spectral := _recognise(samples, "as-claimed"):
        return replace(spectral, claimed_by="user")
    as_power = replace(as_power, claimed_by="user")
    rates = as_power.rates
    if not rates:
        return replace(as_power, reason="exact") if as_power.verdict == "exact" else as_power
    # Errors that have hardly begun to fall have small slopes, but those already grow.
    _, growth = _slopes_and_growth(*_envelope(samples, finest_usable(samples)))
    if len(growth) and not (growth[-2:] >= thresholds.MIN_SPECTRAL_GROWTH).all():
        if as_power.outcome == "fail":
            return as_power
        # A spectral error would soon have twice the present slope.
        if read_order(samples, OrderClaim(2 * max(rates[-1], 0) + 1)).outcome == "fail":
            message = order_sentences.not_spectral(rates, as_power.order)
            return replace(as_power, verdict="lower", reason="below-claim", message=message)
    message = order_sentences.not_yet_spectral(rates)
    return replace(
        as_power, verdict="unresolved", reason="not-asymptotic", message=message, order=None
    )


def read_may_be_spectral(samples: Sequence[Sample], claim: OrderClaim | None) -> Judgement:
    """Judge the claim as usual, unless the error falls faster than any power."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    as_power = read_order(samples, claim)
    if as_power.reason == "as-claimed":
        return as_power
    spectral = _recognise(
        _with_floors_of(samples, as_power), "above-claim" if claim else "unclaimed"
    )
    if not spectral or (claim and spectral.rates[-1] < claim.order):
        return as_power
    return replace(spectral, expected_order=as_power.expected_order, claimed_by=as_power.claimed_by)


def _with_floors_of(samples: Sequence[Sample], as_power: Judgement) -> list[Sample]:
    """Return the samples with the floors that a reading as a power has found them to have."""
    return [
        replace(sample, floor=level.floor or 0)
        for sample, level in zip(samples, as_power.levels, strict=True)
    ]


def _recognise(samples: Sequence[Sample], reason: Reason) -> Judgement | None:
    """Return a judgement with this reason if the errors are spectral, and otherwise None."""
    usable = finest_usable(samples)
    if not usable:
        return None
    h, errors = _envelope(samples, usable)
    slopes, growth = _slopes_and_growth(h, errors)
    at_floor = samples[usable[-1] + 1 :]
    # The first error at the floor is at most that floor, so the slope to it is at least this.
    slope_to_floor, floor = 0.0, 0.0
    if at_floor:
        floor = at_floor[0].floor or EPSILON * errors[0]
        slope_to_floor = math.log(errors[-1] / floor, h[-1] / at_floor[0].level.h)
    grows = _keeps_growing(slopes, growth, errors, reaches_floor=bool(at_floor))
    # One run alone may be at the floor by luck, or by being the reference.
    if not grows and len(at_floor) > 1 and slope_to_floor > slopes.max(initial=0):
        h, errors = np.append(h, at_floor[0].level.h), np.append(errors, floor)
        slopes, growth = _slopes_and_growth(h, errors)
        grows = _keeps_growing(slopes, growth, errors, reaches_floor=True)

    if grows:
        decay = None
        if growth[-2:].mean() >= thresholds.MIN_EXPONENTIAL_GROWTH:
            finer_half = slice((len(h) - 1) // 2, None)
            decay = -float(np.polyfit(1 / h[finer_half], np.log(errors[finer_half]), 1)[0])
        message = order_sentences.spectral(slopes.tolist(), decay, bool(at_floor))
    elif len(at_floor) > 1 and _collapses(errors, slopes, slope_to_floor):
        message = order_sentences.collapses_to_floor(errors[-2])
    else:
        return None
    unused = Why("not-asymptotic", order_sentences.before_asymptotic_range())
    return Judgement(
        verdict="spectral",
        reason=reason,
        message=message,
        levels=mark_levels(samples, usable, unused),
        rates=slopes.tolist(),
        settled=bool(at_floor),
    )


def _envelope(samples: Sequence[Sample], usable: Sequence[int]) -> tuple[Floats, Floats]:
    """Return h and the largest error from there on, as an error that changes sign has dips."""
    h, errors = np.array([(samples[i].level.h, samples[i].error) for i in usable]).T
    return h, np.maximum.accumulate(errors[::-1])[::-1]


def _slopes_and_growth(h: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return the slopes over wide stretches of the ladder, and the β from each to the next."""
    ends = [len(h) - 1]
    for i in reversed(range(len(h) - 1)):
        if h[i] >= thresholds.MIN_SPECTRAL_RATIO * h[ends[0]]:
            ends.insert(0, i)
    log_h = np.log(h[ends])
    slopes = np.diff(np.log(errors[ends])) / np.diff(log_h)
    middles = (log_h[1:] + log_h[:-1]) / 2
    positive = np.maximum(slopes, thresholds.MAX_RESTING_CHANGE)
    return slopes, -np.diff(np.log(positive)) / np.diff(middles)


def _keeps_growing(slopes: Floats, growth: Floats, errors: Floats, reaches_floor: bool) -> bool:
    """Return whether the finest slopes are steep, and grow as those of no power go on doing."""
    if not len(growth) or slopes[-1] < thresholds.MIN_SPECTRAL_SLOPE:
        return False
    if errors[0] < thresholds.MIN_SPECTRAL_FALL * errors[-1]:
        return False
    if len(growth) == 1:
        # One rise of the slope may be a dip of the error, unless the floor comes next.
        return bool(reaches_floor and growth[0] >= thresholds.MIN_EXPONENTIAL_GROWTH)
    recent, rises = growth[-2:], np.diff(slopes)
    # Romberg's method gains the same number of orders with each halving.
    rises_evenly = rises.min() >= 1 and rises[-1] >= thresholds.MIN_EVEN_RISE * rises.max()
    if reaches_floor and rises_evenly:
        return True
    # The slopes of a high order grow at first too, but by less each time.
    levels_off = rises[-1] < rises[-2] and recent[1] < recent[0] / 2
    if levels_off and recent[1] < thresholds.MIN_EXPONENTIAL_GROWTH:
        return False
    return bool(
        recent[1] >= thresholds.MIN_SPECTRAL_GROWTH
        and recent.mean() >= thresholds.MIN_SPECTRAL_GROWTH
        and (reaches_floor or recent[0] >= thresholds.MIN_SPECTRAL_GROWTH)
        and slopes[-1] == slopes.max()
    )


def _collapses(errors: Floats, slopes: Floats, slope_to_floor: float) -> bool:
    """Return whether the error drops to its floor at once, as when a basis holds the solution.

    The last of the errors is that floor.
    """
    steepest_before = slopes[:-1].max(initial=0)
    if slope_to_floor < max(thresholds.MIN_COLLAPSE_SLOPE, 2 * steepest_before):
        return False
    return bool(len(slopes) and errors[-2] >= thresholds.MIN_SPECTRAL_FALL * errors[-1])
