"""What an experiment does to each invariant, held against what theory promises of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from testbench.analysis.drift import DriftFit, classify_drift
from testbench.analysis.judge import AllOf, Behaviour, DriftClaim, decide
from testbench.analysis.judge.samples import exclusion
from testbench.analysis.judge.thresholds import MANY_CYCLES, STALLED
from testbench.analysis.outline import outline
from testbench.contracts import (
    Deviation,
    Evidence,
    Experiment,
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
from testbench.results.records import COMPLETED, Drift, Jump
from testbench.studies.ladder import refine
from testbench.studies.stability import largest_step

LONGER_LOOK = 10
MOST_WORK = 10
"""Of a further run, in the units of `Experiment.work`."""
MOST_JUMPS = 10_000
"""That a finding lists."""
DRIFTS = ("growing", "decaying")


def drift(experiment: Any) -> Iterator[tuple[Drift, dict[Setting, Run]]]:
    """The experiment also `HasInvariants`."""
    run = cache(experiment.run)  # the invariants share their runs
    for invariant in experiment.invariants():
        yield _drift(experiment, invariant, run), {invariant.setting: run(invariant.setting)}


def _drift(experiment: Experiment, invariant: Invariant, run: Callable[[Setting], Run]) -> Drift:
    asked = run(invariant.setting)
    deviation, exponent = invariant.deviation(asked), None
    fit = classify_drift(deviation)
    seen, later = _second_look(experiment, invariant, run, deviation, fit)
    claim, words, scaling = DriftClaim(invariant.promise), [], None
    obstacles: list[Evidence] = [*experiment.obstacles]
    if asked.status == "diverged":
        seen, words = Behaviour("diverged", 0), [asked.message]
        claim = DriftClaim(stable=_predicted_stable(experiment, invariant.setting))
    elif asked.status not in COMPLETED:
        obstacles.append(Obstacle("run-failed", asked.message))
    elif fit.undecided and seen.verdict == "unresolved":
        obstacles.append(Obstacle(*fit.undecided))
    else:
        if seen.verdict != "conserved":
            exponent, scaling = _scaling(experiment, invariant)
        words = [_summary(seen, fit, deviation, exponent)]
        if later and seen.verdict != fit.verdict:
            words.append(_from_longer_run(later))
            # The drift that is reported is the longer run's, for this much of it.
            fit = replace(fit, drift=later.drift / LONGER_LOOK)
    words.append(_of_jumps(deviation.jumps))
    parts = [decide([seen], claim), *filter(None, [scaling])]
    judgement = decide(parts, AllOf(), obstacles)

    elapsed, swing = abs(deviation.t[-1] - deviation.t[0]), deviation.oscillation
    ended = seen.verdict != "diverged"  # an overflow has no rate
    return Drift(
        experiment.problem.name,
        experiment.name,
        invariant.name,
        "unresolved" if judgement.outcome == "undecided" else seen.verdict,
        finite(fit.max_deviation),
        finite(fit.drift) if ended else None,
        " ".join(filter(None, [*words, judgement.message, *deviation.notes])),
        rate=finite(fit.drift / elapsed) if elapsed and ended else None,
        scale=finite(deviation.scale),
        dt=invariant.setting.dt,
        dt_exponent=exponent,
        phase_error=swing.phase if swing else None,
        amplitude_error=swing.amplitude if swing else None,
        deviation=outline(experiment.name, deviation.t, deviation.values),
        jumps=list(deviation.jumps[:MOST_JUMPS]),
        reason=judgement.reason,
    )


def _predicted_stable(experiment: Experiment, setting: Setting) -> bool | None:
    """Whether theory promises that a run at this setting is stable. None if it predicts nothing."""
    theory = experiment.theory() if isinstance(experiment, HasStabilityLimit) else None
    if not (theory and theory.predicted):
        return None
    limit = 0 if theory.predicted.verdict == "never" else theory.predicted.dt / theory.agreement
    if (found := largest_step(experiment, theory)).reason != "against-prediction":
        tried = found.verdict != "never" and (theory.binding or setting.until is None)
        limit = min(limit, found.critical_dt or math.inf) if tried else 0
    return (setting.dt or math.inf) < limit


def _second_look(
    experiment: Experiment,
    invariant: Invariant,
    run: Callable[[Setting], Run],
    deviation: Deviation,
    fit: DriftFit,
) -> tuple[Behaviour, DriftFit | None]:
    """Whether it comes back is told from a longer run, if it seems to or has had few cycles."""
    own, (start, end) = invariant.setting, deviation.t[[0, -1]]
    # To call it bounded is to say what it will go on doing, so that is worth more work.
    most = MOST_WORK * (LONGER_LOOK if fit.verdict == "bounded" and not invariant.promise else 1)
    dear = LONGER_LOOK * experiment.work(run(own), own) > most
    hidden = not fit.max_deviation > deviation.noise
    plain = deviation.cycles >= (math.inf if fit.verdict == "bounded" else MANY_CYCLES)
    if hidden or plain or dear:
        return Behaviour(fit.verdict, deviation.cycles), None
    longer = run(replace(own, until=start + LONGER_LOOK * (end - start)))
    further = invariant.deviation(longer)
    later = classify_drift(further)
    if longer.status not in COMPLETED or later.verdict in ("unresolved", "conserved"):
        return Behaviour(fit.verdict, 0), None
    both_drift = {later.verdict, fit.verdict} <= {*DRIFTS}
    return Behaviour(fit.verdict if both_drift else later.verdict, further.cycles), later


def _scaling(experiment: Experiment, invariant: Invariant) -> tuple[float | None, Judgement | None]:
    """The power of dt that the deviation goes as, and the judgement on that if it is conclusive.

    The runs are long and few can be afforded, so a power that has not settled is only measured.
    """
    if not (axis := invariant.refinement):
        return None, None

    def largest(run: Run, dt: float) -> Sample:
        deviation = invariant.deviation(run)
        return Sample.of(run, dt, classify_drift(deviation).max_deviation, deviation.noise)

    if isinstance(axis.ladder, Halving):
        axis = replace(axis, ladder=replace(axis.ladder, most_work=MOST_WORK))
    ladder = refine(experiment, axis, largest, routine=0)
    seen, usable = ladder.seen, [x for x in ladder.samples if not exclusion(x)][-2:]
    exponent, claimed = seen.order, seen.expected_order
    if exponent is None and len(usable) == 2:
        coarse, fine = usable
        exponent = math.log(coarse.error / fine.error, coarse.level.h / fine.level.h)
    if claimed and seen.passed and seen.order:
        return exponent, replace(seen, message=f"That bears out its order, {claimed:g}.")
    if claimed and seen.settled and seen.verdict in ("lower", "stalled"):
        return exponent, replace(seen, message=f"It should fall at order {claimed:g}.")
    return exponent, None


def _from_longer_run(later: DriftFit) -> str:
    said = f"A run {LONGER_LOOK} times as long shows that it is {later.verdict}"
    if later.verdict not in DRIFTS:
        return f"{said}."
    return f"{said}: by then it {'gains' if later.drift > 0 else 'loses'} {abs(later.drift):.3g}."


def _of_jumps(jumps: Sequence[Jump]) -> str:
    listed = ", ".join(f"{jump.size:+.3g} at t = {jump.t:.4g}" for jump in jumps[:3])
    more = f", and {len(jumps) - 3:,} more times" * (len(jumps) > 3)
    said = f"Apart from that it jumps, as at a potential's cut-off, by {listed}{more}."
    return said * bool(jumps)


def _summary(seen: Behaviour, fit: DriftFit, deviation: Deviation, exponent: float | None) -> str:
    if fit.verdict == "conserved":
        return f"Conserved but for round-off (within {max(fit.max_deviation, 1e-16):.0e})."
    if "bounded" in (fit.verdict, seen.verdict):
        text = f"It stays between {deviation.values.min():+.3g} and {deviation.values.max():+.3g}"
    else:
        text = f"It {'gains' if fit.drift > 0 else 'loses'} {abs(fit.drift):.3g}"
    text += f" of {deviation.of}"
    if exponent is None:
        return f"{text}."
    if abs(exponent) < STALLED:
        return f"{text}; a smaller dt leaves that as it is."
    return f"{text}; at small steps this goes as dt to the power {exponent:.1f}."
