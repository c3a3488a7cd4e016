"""The largest step at which real runs stay bounded. Linear theory proposes, and trials decide."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from testbench.analysis.growth import find_limit
from testbench.analysis.judge import Prediction, decide
from testbench.contracts import (
    Evidence,
    Experiment,
    Growth,
    Limit,
    Note,
    Obstacle,
    Run,
    Scan,
    Setting,
    Theory,
)
from testbench.results.exhibits import Series, series
from testbench.results.records import Cause, Stability

ACCURATE = 0.01
"""The error up to which a step is called accurate."""
NEAR = 1.5
"""A short run may outlast its stability limit by this factor, and the limit still stands."""
_CAUSES: dict[Cause, str] = {
    "transient-growth": "disturbances grow large before they decay",
    "varying-coefficients": "the coefficients vary in time",
    "nonlinearity": "the equations are nonlinear",
    "span": "what linear theory finds is too brief or too slight to tell within the span",
    "trials": "there is no other way to tell",
}


def stability(experiment: Any) -> Iterator[tuple[Stability, dict[Setting, Run]]]:
    """The experiment also `HasStabilityLimit`."""
    theory = experiment.theory()
    yield largest_step(experiment, theory, theory.evidence()), {}


def largest_step(experiment: Any, theory: Theory, evidence: Sequence[Evidence] = ()) -> Stability:
    linear, prediction = theory.linearised, Prediction(theory.predicted, theory.agreement)
    trials = find_limit(experiment.trial, theory.scan) if theory.scan else None
    limit, cause = _from_both(theory, trials)
    own = linear or trials  # what the prediction is for
    agrees = prediction.is_met_by(own) if own else None

    known: list[Evidence] = [*experiment.obstacles]
    if limit.verdict == "unresolved":
        by_theory = (
            f" By linear theory alone it is {_said(linear)}." if linear and limit.tried else ""
        )
        known.append(Obstacle("no-limit-found", _nothing_held(limit) + by_theory))
    elif agrees is False:
        known.append(Note(f"{_found(own)}, but it is predicted to be {_said(theory.predicted)}."))
    elif linear and cause != "eigenvalues":
        said = f"{_found(limit)}. Real runs set that, since {_CAUSES[cause]}."
        said += _first_failure(trials) if trials and cause != "span" else ""
        said += f" By linear theory alone it is {_said(linear)}."
        known.append(Obstacle("set-by-trials", said, blocks="pass"))
        agrees = False if theory.predicted else None
    elif own:
        unpredicted = ". There is no prediction to hold this against."
        known.append(Note(_found(limit) + (", as predicted." if agrees else unpredicted)))
    if trials and trials.verdict == "never" and limit is linear:
        known.append(Note("Runs of so many steps were too dear to try."))
    judgement = decide([own] if own else [], prediction, [*known, Note(theory.words), *evidence])

    accurate = _accurate_step(experiment, theory.accuracy, limit) if theory.accuracy else None
    return Stability(
        experiment.problem.name,
        experiment.name,
        "unresolved" if judgement.outcome == "undecided" else limit.verdict,
        _critical(limit),
        _critical(theory.predicted),
        agrees,
        judgement.message,
        **{"growth": [_curve(trials)] if trials else [], **theory.shown},
        precision=theory.scan.precision if theory.scan and limit is not linear else 0,
        set_by=cause,
        linear_verdict=linear.verdict if linear else None,
        linear_dt=_critical(linear),
        accurate_dt=accurate,
        reason=judgement.reason,
    )


def _from_both(theory: Theory, trials: Limit | None) -> tuple[Limit, Cause]:
    """The limit that linear theory and the trials give together, and what sets it."""
    linear = theory.linearised
    if theory.spirals:
        return Limit("never", 0), "nonlinearity"
    if not trials:
        return linear or Limit("always", math.inf), "eigenvalues"
    frozen = linear.dt if linear and linear.verdict != "never" else 0
    if trials.verdict == "never":
        if linear and 0 < frozen < trials.dt:
            return linear, "eigenvalues"
        grew = not linear and any(growth.factor > 1 for growth in trials.tried.values())
        return trials if grew else Limit("unresolved", trials.dt, trials.tried), theory.cause
    if not linear:
        return trials, "trials"
    held = max(trials.tried) if trials.verdict == "always" else theory.margin * trials.dt
    if held <= NEAR * frozen and (trials.verdict == "always" or frozen <= held):
        return linear, "eigenvalues"
    return Limit("conditional", held), "span" if held > frozen else theory.cause


def _accurate_step(experiment: Experiment, scan: Scan, limit: Limit) -> float | None:
    """None if it takes more steps than can be afforded, or the reference can't tell."""

    def error(dt: float) -> Growth:
        sample = experiment.measure(experiment.run(Setting(dt, keep="errors")), dt)
        return Growth(sample.error / ACCURATE if sample.floor < ACCURATE else math.inf, 0)

    top = _critical(limit) or math.inf
    steps = np.unique(np.minimum(scan.steps, top)) if top >= scan.steps[0] else scan.steps[:0]
    found = find_limit(error, Scan(steps, len(steps) - 1, scan.precision)) if len(steps) else None
    return None if not found or found.verdict == "never" else min(found.dt, max(found.tried))


def _critical(limit: Limit | None) -> float | None:
    return limit.dt if limit and limit.verdict == "conditional" else None


def _said(limit: Limit | None) -> str:
    if dt := _critical(limit):
        return f"stable for dt < {dt:.5g}"
    return "stable at every dt" if limit and limit.verdict == "always" else "unstable at every dt"


def _found(limit: Limit | None) -> str:
    said = _said(limit).capitalize()
    if not limit or not limit.tried or limit.verdict == "conditional":
        return said
    if limit.verdict == "never":
        return f"{said} (seen down to dt = {limit.dt:.1g})"
    return f"{said} (tried up to {max(limit.tried):.2g})"


def _nothing_held(limit: Limit) -> str:
    if not limit.tried:
        return ""
    return (
        f"Runs fail at steps down to dt = {limit.dt:.3g}. {limit.tried[limit.dt].failure}".strip()
    )


def _first_failure(trials: Limit) -> str:
    """If it did not grow but broke down, as when an implicit step has no solution."""
    growth = trials.tried[min(dt for dt, each in trials.tried.items() if not each.margin <= 1)]
    return f" The first that does not hold: {growth.failure}" * math.isnan(growth.factor)


def _curve(trials: Limit) -> Series:
    steps = sorted(trials.tried)
    with np.errstate(divide="ignore"):
        return series("measured", steps, np.log10([trials.tried[dt].factor for dt in steps]))
