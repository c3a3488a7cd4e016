"""The largest stable step of an experiment, held against what is predicted for it."""

from collections.abc import Iterator

import numpy as np

from testbench.analysis.growth import Limit, find_limit
from testbench.contracts import Experiment, Run, Theory
from testbench.results.exhibits import Series, series
from testbench.results.findings import Reason
from testbench.results.records import Stability, StabilityVerdict


def stability(experiment: Experiment) -> Iterator[tuple[Stability, list[Run]]]:
    yield largest_step(experiment), []


def largest_step(experiment: Experiment) -> Stability:
    theory = experiment.theory()
    predicted, agrees = theory.predicted, None
    measured = theory.linearised
    if theory.scan and not measured:
        measured = find_limit(experiment.trial, theory.scan)
    verdict: StabilityVerdict
    reason: Reason
    if not measured:
        verdict, reason, said = "always", "nothing-limits", ""
    elif not any(growth.margin <= 1 or growth.factor > 1 for growth in measured.tried.values()):
        causes = [growth.failure for growth in measured.tried.values()]
        verdict, reason, said = "unresolved", "no-limit-found", "".join(causes[-1:])
    elif not predicted:
        verdict, reason = measured.verdict, "unclaimed"
        said = f"{_found(measured)}. There is no prediction to hold this against."
    else:
        verdict, agrees = measured.verdict, _agree(measured, predicted, theory)
        reason = "as-predicted" if agrees else "against-prediction"
        ending = "as predicted" if agrees else f"but it is predicted to be {_said(predicted)}"
        said = f"{_found(measured)}, {ending}."
    return Stability(
        experiment.problem.name,
        experiment.name,
        verdict,
        _critical(measured),
        _critical(predicted),
        agrees,
        f"{said} {theory.words}".strip(),
        **{"growth": [growth_curve("measured", measured)] if measured else [], **theory.shown},
        precision=theory.scan.precision if theory.scan else 0,
        reason=reason,
    )


def _agree(measured: Limit, predicted: Limit, theory: Theory) -> bool:
    if measured.verdict != "conditional" or predicted.verdict != "conditional":
        return measured.verdict == predicted.verdict
    return 1 / theory.agreement <= measured.dt / predicted.dt <= theory.agreement


def _critical(limit: Limit | None) -> float | None:
    return limit.dt if limit and limit.verdict == "conditional" else None


def _said(limit: Limit) -> str:
    if limit.verdict == "conditional":
        return f"stable for dt < {limit.dt:.5g}"
    return "stable at every dt" if limit.verdict == "always" else "unstable at every dt"


def _found(limit: Limit) -> str:
    proviso = {
        "never": f" (seen down to dt = {limit.dt:.1g})",
        "always": f" (tried up to {max(limit.tried):.2g})",
    }
    return _said(limit).capitalize() + proviso.get(limit.verdict, "")


def growth_curve(label: str, limit: Limit) -> Series:
    steps = sorted(limit.tried)
    with np.errstate(divide="ignore"):
        return series(label, steps, np.log10([limit.tried[dt].factor for dt in steps]))
