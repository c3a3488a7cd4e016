"""`tb.advise`."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from testbench.analysis.cost import DEFAULT_TARGET, duration
from testbench.api.arguments import CaseLike, as_case
from testbench.base.errors import InputError, require_positive
from testbench.base.progress import Progress, portion, silent
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import reference_for
from testbench.studies import ode_advice
from testbench.studies.advice import NEGLIGIBLE, SLOWER, Confirmed, race

CLOSE, BRIEF = 10, 1.0
"""A SciPy method is close if it takes up to this many times the best, or so many seconds."""
SCIPY_SLOWER = 2
"""Only the best of SciPy's is wanted, so the others are dropped sooner."""


@dataclass(frozen=True)
class Recommendation:
    """A method and a setting, with what a run at that very setting gave."""

    method: str
    dt: float | None
    rtol: float | None
    atol: float | None
    error: float
    seconds: float
    steps: int
    evaluations: int
    stiff: bool
    line: str
    """Python that makes the run."""


class Advice(list[Recommendation]):
    """Cheapest first. If it is empty, `message` says why."""

    def __init__(
        self, found: Iterable[Recommendation], stiff: bool, message: str, dropped: Mapping[str, str]
    ) -> None:
        super().__init__(found)
        self.stiff, self.message, self.dropped = stiff, message, dict(dropped)

    def __getitem__(self, index: Any) -> Any:
        if not self and isinstance(index, int):
            raise IndexError(f"there is no advice. {self.message}")
        return super().__getitem__(index)

    def __repr__(self) -> str:
        rows = [("method", "setting", "error", "time", "evaluations")]
        for x in self:
            setting = f"dt={x.dt:g}" if x.dt else f"rtol={x.rtol:g}, atol={x.atol:g}"
            rows.append(
                (x.method, setting, f"{x.error:.1e}", duration(x.seconds), f"{x.evaluations:,}")
            )
        widths = [max(map(len, column)) + 3 for column in zip(*rows, strict=True)]
        table = "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        by_cause: dict[str, list[str]] = {}
        for method, cause in self.dropped.items():
            by_cause.setdefault(cause, []).append(method)
        dropped = "\n".join(f"Left out: {', '.join(x)} ({why})." for why, x in by_cause.items())
        return "\n\n".join(filter(None, [self.message, table * bool(self), self._lines(), dropped]))

    def _lines(self) -> str:
        if not self:
            return ""
        best, text = self[0], f"To use it:\n    {self[0].line}"
        scipy = next((x for x in self if x.line.startswith("solve_ivp")), best)
        if scipy is best:
            return text
        ratio = scipy.seconds / best.seconds
        return (
            f"{text}\nWith SciPy, in {ratio:,.{int(ratio < 10)}f} times the time:\n    {scipy.line}"
        )


def advise(
    case: CaseLike,
    target: float = DEFAULT_TARGET,
    *,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    progress: Progress = silent,
) -> Advice:
    """The cheapest methods for an error of `target`, each with the setting that a run confirmed."""
    require_positive("target", target)
    loaded = as_case(case, parameters, until)
    if not isinstance(loaded, OdeCase):
        raise InputError(f"{loaded.name} is an SPH case. Use `testbench converge` for its costs.")
    progress("solving it closely, for a reference", 0)
    stiff, nature = ode_advice.stiffness(loaded)
    if obstacle := ode_advice.obstacle(loaded, target):
        return Advice([], stiff, f"{loaded.title}: {obstacle}", {})

    experiments, unsuitable = ode_advice.candidates(loaded)
    ours = [each for each in experiments if each.family != "scipy"]
    found, dropped = race(ours, target, portion(progress, 0.3, 0.8))
    patience = max(CLOSE * found[0].seconds, BRIEF) if found else 60 * BRIEF
    scipys = [each for each in experiments if each.family == "scipy"]
    theirs, slow = race(scipys, target, portion(progress, 0.8, 1), patience, SCIPY_SLOWER)
    every = sorted(found + theirs, key=lambda each: each.seconds)
    if not every:
        message = f"{loaded.title}: no method was seen to reach an error of {target:g}. {nature}"
        return Advice([], stiff, message, dropped | slow)

    longest = max(SLOWER * every[0].seconds, NEGLIGIBLE)
    kept = [each for each in every if each.seconds <= longest or each in theirs[:1]]
    dropped |= slow | {each.method: "too slow" for each in every if each not in kept}
    dropped |= unsuitable if loaded.too_dense else {}
    given = json.dumps(os.fspath(case)) if isinstance(case, str | os.PathLike) else "case"
    advice = f"for an error of {target:g}, use {kept[0].method}."
    changes = {"until": until, "parameters": {k: float(v) for k, v in (parameters or {}).items()}}
    return Advice(
        (_recommended(loaded, given, changes, stiff, each) for each in kept),
        stiff,
        f"{loaded.title}: {advice} {nature} {reference_for(loaded).blind_spots}".strip(),
        dropped,
    )


def _recommended(
    case: OdeCase, given: str, changes: Mapping[str, Any], stiff: bool, found: Confirmed
) -> Recommendation:
    method, setting, level = found.method, found.setting, found.level
    named = ode_advice.keywords(setting) | {k: v for k, v in changes.items() if v not in (None, {})}
    line = ode_advice.scipy_line(case, method, setting) if method.startswith("scipy:") else ""
    return Recommendation(
        method,
        setting.dt,
        setting.tolerance,
        setting.atol,
        level.error or 0,
        found.seconds,
        level.steps,
        level.evaluations,
        stiff,
        line or ode_advice.call("tb.solve", given, f'"{method}"', **named),
    )
