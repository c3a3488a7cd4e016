"""Sentences about the largest stable step."""

from typing import NamedTuple

from testbench.results.records import Cause, StabilityVerdict
from testbench.sentences.phrases import paragraph

_CAUSES: dict[Cause, str] = {
    "transient-growth": "disturbances grow large before they decay",
    "varying-coefficients": "the coefficients vary in time",
    "nonlinearity": "the equations are nonlinear",
    "span": "what linear theory finds is too brief or too slight to show within the span",
    "trials": "there is no other way to find the limit",
}


class StepLimit(NamedTuple):
    """The facts of a stability limit that a sentence needs."""

    verdict: StabilityVerdict
    dt: float
    """The largest stable step or, if no step is stable, the step at which growth is first seen."""
    largest_tried: float | None = None
    """The largest step in the search for the limit, or None if there was no search."""


def as_predicted(limit: StepLimit) -> str:
    return f"{_measured(limit)}, as predicted."


def against_prediction(limit: StepLimit, predicted: StepLimit) -> str:
    return f"{_measured(limit)}, but the method is predicted to be {_stable_range(predicted)}."


def unclaimed(limit: StepLimit) -> str:
    return f"{_measured(limit)}. There is no prediction to compare this with."


def set_by_trials(limit: StepLimit, cause: Cause, linear: StepLimit, breakdown: str | None) -> str:
    """Explain a limit that differs from the `linear` one.

    `breakdown` is the message of the first trial that failed, if it broke down and did not grow.
    """
    sentences = [f"{_measured(limit)}.", f"Real runs set that limit, since {_CAUSES[cause]}."]
    if breakdown is not None:
        sentences.append(f"The first trial beyond the limit broke down: {breakdown}")
    return paragraph([*sentences, _by_linear_theory(linear)])


def no_limit_found(smallest_dt: float, failure: str, linear: StepLimit | None) -> str:
    """Say that every trial failed. `failure` is the message of the trial at `smallest_dt`."""
    sentences = [f"Runs fail at steps down to dt = {smallest_dt:.3g}.", failure]
    if linear:
        sentences.append(_by_linear_theory(linear))
    return paragraph(sentences)


def trials_too_costly() -> str:
    return "Trial runs at such small steps would take too long, so none confirms this limit."


def _by_linear_theory(linear: StepLimit) -> str:
    return f"By linear theory, with the equations frozen, the method is {_stable_range(linear)}."


def _stable_range(limit: StepLimit) -> str:
    if limit.verdict == "conditional" and limit.dt:
        return f"stable for dt < {limit.dt:.5g}"
    if limit.verdict == "always":
        return "stable at every dt"
    return "unstable at every dt"


def _measured(limit: StepLimit) -> str:
    """Return the stable range, and for "every dt" how far the search went."""
    stable_range = _stable_range(limit).capitalize()
    if limit.largest_tried is None or limit.verdict == "conditional":
        return stable_range
    if limit.verdict == "never":
        return f"{stable_range} (seen down to dt = {limit.dt:.1g})"
    return f"{stable_range} (tried up to {limit.largest_tried:.2g})"
