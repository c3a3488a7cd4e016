"""What an experiment does to each invariant, held against what theory promises of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from testbench.analysis.drift import MANY_CYCLES, Deviation, DriftFit, judge_drift
from testbench.analysis.order import STALLED, Sample
from testbench.analysis.outline import outline
from testbench.contracts import Experiment, Invariant, Run, Setting
from testbench.results.exhibits import finite
from testbench.results.findings import Why
from testbench.results.records import COMPLETED, Drift, DriftVerdict
from testbench.studies.ladder import refine
from testbench.studies.stability import largest_step

LONGER_LOOK = 10
MOST_WORK = 10
"""Of a further run, in the units of `Experiment.work`."""
DRIFTS = ("growing", "decaying")
MEASURED = Why("unclaimed", "")


def drift(experiment: Experiment) -> Iterator[tuple[Drift, list[Run]]]:
    run = cache(experiment.run)  # the invariants share their runs
    for invariant in experiment.invariants():
        yield _drift(experiment, invariant, run), [run(experiment.own)]


def _drift(experiment: Experiment, invariant: Invariant, run: Callable[[Setting], Run]) -> Drift:
    asked = run(experiment.own)
    deviation, exponent = invariant.deviation(asked), None
    fit = judge_drift(deviation)
    verdict, cycles = _second_look(experiment, invariant, run, deviation, fit)
    if asked.status == "diverged":
        verdict, check, notes = "diverged", _blow_up(experiment), [asked.message]
    elif asked.status not in COMPLETED:
        verdict, check, notes = "unresolved", Why("run-failed", asked.message), []
    elif fit.undecided and verdict == "unresolved":
        check, notes = fit.undecided, []
    else:
        exponent, check = _scaling(experiment, invariant, verdict)
        if check.reason != "below-claim":
            check = _promise(invariant, verdict, cycles) or check
        notes = [_summary(replace(fit, verdict=verdict), deviation, exponent)]
        if verdict != fit.verdict:
            notes.append(f"A run {LONGER_LOOK} times as long shows that it is {verdict}.")

    elapsed, swing = abs(deviation.t[-1] - deviation.t[0]), deviation.oscillation
    ended = verdict != "diverged"  # an overflow has no rate
    return Drift(
        experiment.problem.name,
        experiment.name,
        invariant.name,
        verdict,
        finite(fit.max_deviation),
        finite(fit.drift) if ended else None,
        " ".join(filter(None, [*notes, check.words, *deviation.notes])),
        rate=finite(fit.drift / elapsed) if elapsed and ended else None,
        scale=finite(deviation.scale),
        dt=experiment.own.dt,
        dt_exponent=exponent,
        phase_error=swing.phase if swing else None,
        amplitude_error=swing.amplitude if swing else None,
        deviation=outline(experiment.name, deviation.t, deviation.values),
        reason=check.reason,
    )


def _blow_up(experiment: Experiment) -> Why:
    theory, own = experiment.theory(), experiment.own
    if not theory.predicted:
        return MEASURED
    limit = 0 if theory.predicted.verdict == "never" else theory.predicted.dt / theory.agreement
    if (found := largest_step(experiment)).reason != "against-prediction":
        tried = found.verdict != "never" and (theory.binding or own.until is None)
        limit = min(limit, found.critical_dt or math.inf) if tried else 0
    if (own.dt or math.inf) < limit:
        return Why("blows-up", "Theory predicts that this step is stable.")
    return Why("expected-blow-up", "Nothing promises that so long a run is stable at this step.")


def _second_look(
    experiment: Experiment,
    invariant: Invariant,
    run: Callable[[Setting], Run],
    deviation: Deviation,
    fit: DriftFit,
) -> tuple[DriftVerdict, float]:
    """Whether it comes back is decided on a longer run, if it seems to or has had few cycles."""
    own, (start, end) = experiment.own, deviation.t[[0, -1]]
    dear = LONGER_LOOK * experiment.work(run(own), own) > MOST_WORK
    hidden = not fit.max_deviation > deviation.noise
    plain = deviation.cycles >= (math.inf if fit.verdict == "bounded" else MANY_CYCLES)
    if hidden or plain or dear:
        return fit.verdict, deviation.cycles
    longer = run(replace(own, until=start + LONGER_LOOK * (end - start)))
    further = invariant.deviation(longer)
    verdict = judge_drift(further).verdict
    if longer.status not in COMPLETED or verdict in ("unresolved", "conserved"):
        return fit.verdict, 0
    return fit.verdict if {verdict, fit.verdict} <= {*DRIFTS} else verdict, further.cycles


def _scaling(
    experiment: Experiment, invariant: Invariant, verdict: DriftVerdict
) -> tuple[float | None, Why]:
    """The power of dt that the deviation goes as, and whether that is the order claimed."""
    axis = invariant.refinement
    if not axis or verdict == "conserved":
        return None, MEASURED

    def largest(run: Run, dt: float) -> Sample:
        deviation = invariant.deviation(run)
        return Sample.of(run, dt, judge_drift(deviation).max_deviation, deviation.noise)

    ladder = refine(
        experiment, replace(axis, most_work=min(axis.most_work, MOST_WORK)), largest, routine=0
    )
    fit, usable = ladder.fit, [x for x in ladder.samples if not x.excluded][-2:]
    exponent = fit.order
    if exponent is None and len(usable) == 2:
        coarse, fine = usable
        exponent = math.log(coarse.error / fine.error, coarse.level.h / fine.level.h)
    if fit.claim and fit.passed and fit.order:
        return exponent, Why(fit.reason, f"That bears out its order, {fit.claim.order:g}.")
    if fit.claim and fit.settled and fit.verdict in ("lower", "stalled"):
        return exponent, Why("below-claim", f"It should fall at order {fit.claim.order:g}.")
    return exponent, MEASURED


def _promise(invariant: Invariant, verdict: DriftVerdict, cycles: float) -> Why | None:
    if invariant.promise == "conserved":
        if verdict == "conserved":
            return Why("conserves", "Theory promises that of this method and invariant.")
        return Why("drifts", "By theory this method conserves such an invariant exactly.")
    if invariant.promise == "bounded" and cycles >= MANY_CYCLES:
        if verdict in DRIFTS:
            return Why("drifts", "A symplectic method should keep it bounded.")
        return Why("stays-bounded", "A symplectic method promises that.")
    return None


def _summary(fit: DriftFit, deviation: Deviation, exponent: float | None) -> str:
    if fit.verdict == "conserved":
        return f"Conserved but for round-off (within {max(fit.max_deviation, 1e-16):.0e})."
    if fit.verdict == "bounded":
        text = f"It stays between {deviation.values.min():+.3g} and {deviation.values.max():+.3g}"
    else:
        text = f"It {'gains' if fit.drift > 0 else 'loses'} {abs(fit.drift):.3g}"
    text += f" of {deviation.of}"
    if exponent is None:
        return f"{text}."
    if abs(exponent) < STALLED:
        return f"{text}; a smaller dt leaves that as it is."
    return f"{text}; at small steps this goes as dt to the power {exponent:.1f}."
