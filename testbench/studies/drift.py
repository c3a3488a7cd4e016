"""Measures what an experiment does to each invariant, and judges that against theory's promise."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from testbench.analysis.drift import DriftFit, classify_drift
from testbench.analysis.judge import AllOf, Behaviour, DriftClaim, decide
from testbench.analysis.judge.samples import why_excluded
from testbench.analysis.judge.thresholds import MAX_STALLED_RATE, MIN_DRIFT_CYCLES
from testbench.analysis.outline import outline
from testbench.contracts import (
    Deviation,
    Evidence,
    Halving,
    HasStabilityLimit,
    Invariant,
    Judgement,
    Obstacle,
    Run,
    Sample,
    Setting,
)
from testbench.results.exhibits import finite
from testbench.results.records import COMPLETED, Drift
from testbench.sentences import drift as drift_sentences
from testbench.sentences.phrases import paragraph
from testbench.studies.ladder import refine
from testbench.studies.protocols import DriftExperiment, Runnable
from testbench.studies.stability import largest_step

LONGER_RUN_FACTOR = 10
"""A doubtful verdict is checked on a run that is this many times as long."""
MAX_EXTRA_WORK = 10
"""A run besides the one asked for may cost this much, in the units of `Experiment.work`."""
MAX_STORED_JUMPS = 10_000
"""A finding lists up to this many of an invariant's jumps."""
DRIFTING = ("growing", "decaying")


class _SharedRuns:
    """An experiment that makes each run only once, for all of its invariants and their ladders."""

    def __init__(self, experiment: Runnable) -> None:
        self.problem, self.name = experiment.problem, experiment.name
        self.obstacles = experiment.obstacles
        self.measure, self.work = experiment.measure, experiment.work
        self.run: Callable[[Setting], Run] = cache(experiment.run)


def drift(experiment: DriftExperiment) -> Iterator[tuple[Drift, dict[Setting, Run]]]:
    """Yield a finding for each invariant, with the run that it was followed in."""
    shared = _SharedRuns(experiment)
    for invariant in experiment.invariants():
        finding = _judge_invariant(experiment, invariant, shared)
        yield finding, {invariant.setting: shared.run(invariant.setting)}


def _judge_invariant(experiment: Runnable, invariant: Invariant, shared: Runnable) -> Drift:
    """Judge one invariant on theory's promise, and on how its deviation falls with the step."""
    run = shared.run(invariant.setting)
    deviation = invariant.deviation(run)
    fit = classify_drift(deviation)
    behaviour, longer_fit = _confirm_with_longer_run(shared, invariant, deviation, fit)

    claim = DriftClaim(invariant.promise)
    obstacles: list[Evidence] = [*experiment.obstacles]
    sentences: list[str] = []
    exponent: float | None = None
    order_judgement: Judgement | None = None
    if run.status == "diverged":
        behaviour = Behaviour("diverged", cycles=0)
        claim = DriftClaim(stable=_is_predicted_stable(experiment, invariant.setting))
        sentences.append(run.message)
    elif run.status not in COMPLETED:
        obstacles.append(Obstacle("run-failed", run.message))
    elif fit.undecided and behaviour.verdict == "unresolved":
        obstacles.append(Obstacle(*fit.undecided))
    else:
        if behaviour.verdict != "conserved":
            exponent, order_judgement = _measure_dt_exponent(shared, invariant)
        sentences.append(_describe(behaviour, fit, deviation, exponent))
        if longer_fit and behaviour.verdict != fit.verdict:
            sentences.append(
                drift_sentences.from_longer_run(
                    LONGER_RUN_FACTOR, longer_fit.verdict, longer_fit.drift
                )
            )
            # The drift that is reported is the longer run's, scaled to the length of this one.
            fit = replace(fit, drift=longer_fit.drift / LONGER_RUN_FACTOR)
    if deviation.jumps:
        sentences.append(drift_sentences.has_jumps(deviation.jumps))
    parts = [decide([behaviour], claim)]
    if order_judgement:
        parts.append(order_judgement)
    judgement = decide(parts, AllOf(), obstacles)

    elapsed = abs(deviation.t[-1] - deviation.t[0])
    has_drift = behaviour.verdict != "diverged"  # An overflow has no net change, and no rate.
    oscillation = deviation.oscillation
    return Drift(
        case=experiment.problem.name,
        method=experiment.name,
        invariant=invariant.name,
        verdict="unresolved" if judgement.outcome == "undecided" else behaviour.verdict,
        max_deviation=finite(fit.max_deviation),
        drift=finite(fit.drift) if has_drift else None,
        message=paragraph([*sentences, judgement.message, *deviation.notes]),
        rate=finite(fit.drift / elapsed) if elapsed and has_drift else None,
        scale=finite(deviation.scale),
        dt=invariant.setting.dt,
        dt_exponent=exponent,
        phase_error=oscillation.phase if oscillation else None,
        amplitude_error=oscillation.amplitude if oscillation else None,
        deviation=outline(experiment.name, deviation.t, deviation.values),
        jumps=list(deviation.jumps[:MAX_STORED_JUMPS]),
        reason=judgement.reason,
    )


def _is_predicted_stable(experiment: Runnable, setting: Setting) -> bool | None:
    """Return whether theory promises a stable run at this setting, or None if it predicts nothing.

    Real trials lower the predicted limit, unless the solver is at odds with the prediction.
    """
    if not isinstance(experiment, HasStabilityLimit):
        return None
    theory = experiment.theory()
    if not theory.predicted:
        return None
    limit = 0 if theory.predicted.verdict == "never" else theory.predicted.dt / theory.agreement
    measured = largest_step(experiment, theory)
    if measured.reason != "against-prediction":
        covers_this_span = theory.holds_for_any_span or setting.until is None
        if measured.verdict == "never" or not covers_this_span:
            return False
        limit = min(limit, measured.critical_dt or math.inf)
    return (setting.dt or math.inf) < limit


def _confirm_with_longer_run(
    experiment: Runnable, invariant: Invariant, deviation: Deviation, fit: DriftFit
) -> tuple[Behaviour, DriftFit | None]:
    """Return the invariant's behaviour, and the fit to a longer run if one decided it.

    A longer run is made if the deviation seems bounded, or if the motion has had few cycles.
    """
    setting = invariant.setting
    max_work = MAX_EXTRA_WORK
    if fit.verdict == "bounded" and not invariant.promise:
        # To call it bounded is to say what it will go on doing, so that is worth more work.
        max_work *= LONGER_RUN_FACTOR
    too_costly = LONGER_RUN_FACTOR * experiment.work(experiment.run(setting), setting) > max_work
    above_noise = fit.max_deviation > deviation.noise
    cycles_needed = math.inf if fit.verdict == "bounded" else MIN_DRIFT_CYCLES
    if not above_noise or deviation.cycles >= cycles_needed or too_costly:
        return Behaviour(fit.verdict, deviation.cycles), None

    start, end = deviation.t[[0, -1]]
    longer_run = experiment.run(replace(setting, until=start + LONGER_RUN_FACTOR * (end - start)))
    longer_deviation = invariant.deviation(longer_run)
    longer_fit = classify_drift(longer_deviation)
    if longer_run.status not in COMPLETED or longer_fit.verdict in ("unresolved", "conserved"):
        return Behaviour(fit.verdict, cycles=0), None
    both_drift = fit.verdict in DRIFTING and longer_fit.verdict in DRIFTING
    verdict = fit.verdict if both_drift else longer_fit.verdict
    return Behaviour(verdict, longer_deviation.cycles), longer_fit


def _measure_dt_exponent(
    experiment: Runnable, invariant: Invariant
) -> tuple[float | None, Judgement | None]:
    """Return the power of dt that the deviation goes as, and any conclusive judgement on that.

    The runs are long and few can be afforded, so a power that has not settled is only measured.
    """
    axis = invariant.refinement
    if not axis:
        return None, None

    def largest_deviation(run: Run, dt: float) -> Sample:
        deviation = invariant.deviation(run)
        return Sample.from_run(run, dt, classify_drift(deviation).max_deviation, deviation.noise)

    if isinstance(axis.ladder, Halving):
        axis = replace(axis, ladder=replace(axis.ladder, max_work=MAX_EXTRA_WORK))
    ladder = refine(experiment, axis, largest_deviation, routine_work=0)
    judgement = ladder.judgement
    exponent = judgement.order
    usable = [sample for sample in ladder.samples if not why_excluded(sample)]
    if exponent is None and len(usable) >= 2:
        coarse, fine = usable[-2:]
        exponent = math.log(coarse.error / fine.error, coarse.level.h / fine.level.h)

    claimed = judgement.expected_order
    if claimed and judgement.passed and judgement.order:
        return exponent, replace(judgement, message=drift_sentences.falls_at_order(claimed))
    if claimed and judgement.settled and judgement.verdict in ("lower", "stalled"):
        return exponent, replace(judgement, message=drift_sentences.should_fall_at_order(claimed))
    return exponent, None


def _describe(
    behaviour: Behaviour, fit: DriftFit, deviation: Deviation, exponent: float | None
) -> str:
    """Choose the sentence that says what the invariant did in the run that was asked for."""
    if fit.verdict == "conserved":
        return drift_sentences.conserved(fit.max_deviation)
    if exponent is None:
        scaling = None
    elif abs(exponent) < MAX_STALLED_RATE:
        scaling = drift_sentences.independent_of_step()
    else:
        scaling = drift_sentences.scales_with_step(exponent)
    if "bounded" in (fit.verdict, behaviour.verdict):
        lowest, highest = deviation.values.min(), deviation.values.max()
        return drift_sentences.stays_between(lowest, highest, deviation.scale_name, scaling)
    return drift_sentences.changes_by(fit.drift, deviation.scale_name, scaling)
