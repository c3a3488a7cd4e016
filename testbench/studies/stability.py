"""Finds the largest step at which real runs stay bounded.

Linear theory proposes a limit, and trial runs decide it.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from testbench.analysis.growth import find_limit
from testbench.analysis.judge import Prediction, decide
from testbench.contracts import Evidence, Growth, Limit, Note, Obstacle, Run, Scan, Setting, Theory
from testbench.results.exhibits import Series, series
from testbench.results.records import Cause, Stability
from testbench.sentences import stability as stability_sentences
from testbench.sentences.stability import StepLimit
from testbench.studies.protocols import Runnable, StabilityExperiment

MAX_ACCURATE_ERROR = 0.01
"""A step is called accurate if its error is at most this."""
MAX_TRIAL_OVERSHOOT = 1.5
"""A short run may outlast its linear stability limit by this factor, and the limit still stands."""


def stability(experiment: StabilityExperiment) -> Iterator[tuple[Stability, dict[Setting, Run]]]:
    """Yield the one finding on an experiment's stability. Its trial runs are not kept."""
    theory = experiment.theory()
    yield largest_step(experiment, theory, theory.evidence()), {}


def largest_step(
    experiment: StabilityExperiment, theory: Theory, evidence: Sequence[Evidence] = ()
) -> Stability:
    """Measure the largest stable step, and judge it against the prediction."""
    linear = theory.linearised
    trials = find_limit(experiment.trial, theory.scan) if theory.scan else None
    limit, cause = _combine_limits(theory, trials)
    # The prediction is for the linearised equations, if the solver could be measured on those.
    compared = linear or trials
    prediction = Prediction(theory.predicted, theory.agreement)
    agrees = prediction.is_met_by(compared) if compared else None

    explanation: list[Evidence] = []
    if limit.verdict == "unresolved":
        explanation.append(_no_limit_found(limit, linear))
    elif compared and theory.predicted and agrees is False:
        predicted = _facts(theory.predicted)
        explanation.append(
            Note(stability_sentences.against_prediction(_facts(compared), predicted))
        )
    elif linear and cause != "eigenvalues":
        breakdown = _first_breakdown(trials) if trials and cause != "span" else None
        message = stability_sentences.set_by_trials(_facts(limit), cause, _facts(linear), breakdown)
        explanation.append(Obstacle("set-by-trials", message, blocks="pass"))
        agrees = False if theory.predicted else None
    elif agrees:
        explanation.append(Note(stability_sentences.as_predicted(_facts(limit))))
    elif compared:
        explanation.append(Note(stability_sentences.unclaimed(_facts(limit))))
    if trials and trials.verdict == "never" and limit is linear:
        explanation.append(Note(stability_sentences.trials_too_costly()))
    judgement = decide(
        [compared] if compared else [],
        prediction,
        [*experiment.obstacles, *explanation, Note(theory.message), *evidence],
    )

    accurate_dt = _accurate_step(experiment, theory.accuracy, limit) if theory.accuracy else None
    figures = {"growth": [_growth_curve(trials)] if trials else [], **theory.figure_data}
    return Stability(
        case=experiment.problem.name,
        method=experiment.name,
        verdict="unresolved" if judgement.outcome == "undecided" else limit.verdict,
        critical_dt=_critical_step(limit),
        predicted_dt=_critical_step(theory.predicted),
        agrees=agrees,
        message=judgement.message,
        precision=theory.scan.precision if theory.scan and limit is not linear else 0,
        set_by=cause,
        linear_verdict=linear.verdict if linear else None,
        linear_dt=_critical_step(linear),
        accurate_dt=accurate_dt,
        reason=judgement.reason,
        **figures,
    )


def _combine_limits(theory: Theory, trials: Limit | None) -> tuple[Limit, Cause]:
    """Return the limit that linear theory and the trials give together, and what sets it."""
    linear = theory.linearised
    if theory.spirals:
        return Limit("never", 0), "nonlinearity"
    if not trials:
        return linear or Limit("always", math.inf), "eigenvalues"
    linear_dt = linear.dt if linear and linear.verdict != "never" else 0
    if trials.verdict == "never":
        # The trials may not have reached down to the linear limit.
        if linear and 0 < linear_dt < trials.dt:
            return linear, "eigenvalues"
        if not linear and any(growth.factor > 1 for growth in trials.tried.values()):
            return trials, theory.cause
        return Limit("unresolved", trials.dt, trials.tried), theory.cause
    if not linear:
        return trials, "trials"

    all_stable = trials.verdict == "always"
    trial_dt = max(trials.tried) if all_stable else theory.safe_fraction * trials.dt
    if trial_dt <= MAX_TRIAL_OVERSHOOT * linear_dt and (all_stable or linear_dt <= trial_dt):
        return linear, "eigenvalues"
    return Limit("conditional", trial_dt), "span" if trial_dt > linear_dt else theory.cause


def _accurate_step(experiment: Runnable, scan: Scan, limit: Limit) -> float | None:
    """Return the largest stable step whose error is at most `MAX_ACCURATE_ERROR`.

    Returns None if that takes more steps than can be afforded, or the reference is too rough.
    """

    def error_as_growth(dt: float) -> Growth:
        """Return a margin that is over 1 for an inaccurate step, so that `find_limit` applies."""
        sample = experiment.measure(experiment.run(Setting(dt, keep="errors")), dt)
        measurable = sample.floor < MAX_ACCURATE_ERROR
        return Growth(sample.error / MAX_ACCURATE_ERROR if measurable else math.inf, 0)

    largest_stable = _critical_step(limit) or math.inf
    if largest_stable < scan.steps[0]:
        return None
    steps = np.unique(np.minimum(scan.steps, largest_stable))
    accurate = find_limit(error_as_growth, Scan(steps, len(steps) - 1, scan.precision))
    if accurate.verdict == "never":
        return None
    return min(accurate.dt, max(accurate.tried))


def _critical_step(limit: Limit | None) -> float | None:
    """Return the step of a limit, or None if every step is stable or none is."""
    return limit.dt if limit and limit.verdict == "conditional" else None


def _facts(limit: Limit) -> StepLimit:
    """Return what a sentence needs to know of a limit."""
    return StepLimit(limit.verdict, limit.dt, max(limit.tried, default=None))


def _no_limit_found(limit: Limit, linear: Limit | None) -> Obstacle:
    """Return the obstacle for an unresolved limit. With no trials, other evidence explains it."""
    if not limit.tried:
        return Obstacle("no-limit-found", "")
    failure = limit.tried[limit.dt].failure
    linear_facts = _facts(linear) if linear else None
    message = stability_sentences.no_limit_found(limit.dt, failure, linear_facts)
    return Obstacle("no-limit-found", message)


def _first_breakdown(trials: Limit) -> str | None:
    """Return why the smallest unstable trial ended, if it did not grow but broke down.

    An example is an implicit step that has no solution.
    """
    smallest = min(dt for dt, growth in trials.tried.items() if not growth.margin <= 1)
    growth = trials.tried[smallest]
    return growth.failure if math.isnan(growth.factor) else None


def _growth_curve(trials: Limit) -> Series:
    """Return log10 of the growth factor against dt."""
    steps = sorted(trials.tried)
    with np.errstate(divide="ignore"):
        return series("measured", steps, np.log10([trials.tried[dt].factor for dt in steps]))
