"""`tb.advise`."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from testbench.analysis.cost import DEFAULT_TARGET
from testbench.api.ahead import compiling_ahead_of_advice
from testbench.api.arguments import CaseLike, as_case, kind_of
from testbench.api.findings import frame_of
from testbench.base.errors import InputError, require_positive
from testbench.base.progress import Progress, no_progress, showing_progress, sub_progress
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase
from testbench.sentences.cost import duration
from testbench.solvers.ode.first_use import interpreting_short_runs
from testbench.solvers.ode.reference.reference import reference_for
from testbench.studies import ode_advice
from testbench.studies.advice import (
    MAX_SLOWDOWN,
    NEGLIGIBLE_SECONDS,
    ConfirmedSetting,
    find_cheapest_settings,
)

if TYPE_CHECKING:
    import pandas as pd

MAX_SCIPY_SLOWDOWN = 10
"""A SciPy method is dropped once it takes this many times as long as the best built-in one."""
MIN_SCIPY_SECONDS = 1.0
"""But it is always given this long, so that there is some call of `solve_ivp` to offer."""
MAX_SECONDS_WITHOUT_RIVAL = 60.0
"""The time that a SciPy method is given if no built-in method reached the target."""
MAX_SLOWDOWN_AMONG_SCIPY = 2
"""Only the best of SciPy's methods is wanted, so the others are dropped sooner."""


@dataclass(frozen=True)
class Recommendation:
    """A method and a setting that reach the target, with what a run at that very setting gave.

    Attributes
    ----------
    method : str
        The method's name.
    dt, rtol, atol : float or None
        The fixed step, or the tolerances of an adaptive method.
    error : float
        The run's largest error, as a fraction of the solution's size.
    seconds : float
        The time that the run's steps took. For a small model in plain Python, and a method that
        has not been compiled yet, it is the time that they spent in the model.
    steps, evaluations : int
        The number of steps, and of evaluations of the right-hand side.
    stiff : bool
        Whether the case is stiff.
    line : str
        A line of Python that makes the run.

    Examples
    --------
    >>> import testbench as tb
    >>> best = tb.advise("free-fall", 1e-6)[0]
    >>> best.error <= 1e-6
    True
    """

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


class Advice(list[Recommendation]):
    """The result of `advise`: a list with a `Recommendation` for each method, cheapest first.

    The result is true if any method reached the target.

    Attributes
    ----------
    stiff : bool
        Whether stability, and not accuracy, sets the steps of an explicit method.
    message : str
        The advice in words. If the list is empty, why no method reached the target.
    dropped : dict
        For each method that is not listed, why it is not.

    Examples
    --------
    >>> import testbench as tb
    >>> advice = tb.advise("free-fall", 1e-6)
    >>> advice.stiff, "seconds" in advice.to_frame()
    (False, True)
    """

    stiff: bool
    message: str
    dropped: dict[str, str]

    def __init__(
        self,
        recommendations: Iterable[Recommendation],
        stiff: bool,
        message: str,
        dropped: Mapping[str, str],
    ) -> None:
        super().__init__(recommendations)
        self.stiff, self.message, self.dropped = stiff, message, dict(dropped)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Recommendation: ...

    @overload
    def __getitem__(self, index: slice) -> list[Recommendation]: ...

    def __getitem__(self, index: SupportsIndex | slice) -> Recommendation | list[Recommendation]:
        if not self and isinstance(index, int):
            raise IndexError(f"there is no advice. {self.message}")
        return super().__getitem__(index)

    def require(self) -> None:
        """Raise `AssertionError`, with the reason, unless some method reached the target."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(self.message)

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each recommendation."""
        return frame_of(self)

    def __repr__(self) -> str:
        parts = [self.message, self._table(), self._lines_to_paste(), self._left_out()]
        return "\n\n".join(filter(None, parts))

    def _table(self) -> str:
        if not self:
            return ""
        rows = [("method", "setting", "error", "time", "evaluations")]
        for each in self:
            setting = f"dt={each.dt:g}" if each.dt else f"rtol={each.rtol:g}, atol={each.atol:g}"
            figures = f"{each.error:.1e}", duration(each.seconds), f"{each.evaluations:,}"
            rows.append((each.method, setting, *figures))
        widths = [max(map(len, column)) + 3 for column in zip(*rows, strict=True)]
        return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _lines_to_paste(self) -> str:
        if not self:
            return ""
        best = self[0]
        text = f"To use {best.method}:\n    {best.line}"
        scipy = next((each for each in self if each.line.startswith("solve_ivp")), best)
        if scipy is best:
            return text
        ratio = scipy.seconds / best.seconds
        decimals = 1 if ratio < 10 else 0
        return f"{text}\nWith SciPy, in {ratio:,.{decimals}f} times the time:\n    {scipy.line}"

    def _left_out(self) -> str:
        by_cause: dict[str, list[str]] = {}
        for method, cause in self.dropped.items():
            by_cause.setdefault(cause, []).append(method)
        return "\n".join(f"Left out: {', '.join(x)} ({cause})." for cause, x in by_cause.items())


@showing_progress
def advise(
    case: CaseLike,
    target: float = DEFAULT_TARGET,
    *,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    progress: Progress = no_progress,
) -> Advice:
    """Find the cheapest methods and settings that solve an ODE case to a given error.

    Parameters
    ----------
    case : str, path or case
        A built-in case's name, a case file's path, or what `load` or `Case` returns.
    target : float, default 1e-6
        The largest error that is allowed in any state, as a fraction of that state's size.
    until : float, optional
        The end of the span, in place of the case's own.
    parameters : dict, optional
        New values for the case's parameters or, by the name of a state, its initial values.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    Advice
        The methods that reached the target, cheapest first. Each has the setting that a run
        confirmed, and a line of Python to paste.

    Examples
    --------
    >>> import testbench as tb
    >>> advice = tb.advise("free-fall", 1e-6)
    >>> all(recommendation.error <= 1e-6 for recommendation in advice)
    True
    """
    require_positive("target", target)
    loaded = as_case(case, parameters, until)
    if not isinstance(loaded, OdeCase):
        raise InputError(
            f"{loaded.name} is {kind_of(loaded)} case. Use `testbench converge` for its costs."
        )
    given = json.dumps(os.fspath(case)) if isinstance(case, str | os.PathLike) else "case"
    changes = {"until": until, "parameters": {k: float(v) for k, v in (parameters or {}).items()}}
    # A run of a model in plain Python spends nearly all of its time in the model, and that time can
    # be measured without compiling the stepper.
    is_plain_python = isinstance(loaded, FunctionCase) and not loaded.equations.fun.compiled
    with interpreting_short_runs() if is_plain_python else compiling_ahead_of_advice(loaded):
        return _advise(loaded, target, given, changes, progress)


def _advise(
    loaded: OdeCase, target: float, given: str, changes: Mapping[str, Any], progress: Progress
) -> Advice:
    """Return the advice. `given` is the case as Python source, before the caller's `changes`."""
    progress("finding whether the case is stiff", 0)
    stiff, about_stiffness = ode_advice.stiffness(loaded)
    if obstacle := ode_advice.why_unconfirmable(loaded, target):
        return Advice([], stiff, f"{loaded.title}: {obstacle}", {})

    experiments, unsuitable = ode_advice.candidates(loaded)
    built_in = [each for each in experiments if each.family != "scipy"]
    found, dropped = find_cheapest_settings(built_in, target, sub_progress(progress, 0.3, 0.8))
    if found:
        time_limit = max(MAX_SCIPY_SLOWDOWN * found[0].seconds, MIN_SCIPY_SECONDS)
    else:
        time_limit = MAX_SECONDS_WITHOUT_RIVAL
    from_scipy = [each for each in experiments if each.family == "scipy"]
    found_in_scipy, dropped_from_scipy = find_cheapest_settings(
        from_scipy, target, sub_progress(progress, 0.8, 1), time_limit, MAX_SLOWDOWN_AMONG_SCIPY
    )
    confirmed = sorted(found + found_in_scipy, key=lambda each: each.seconds)
    if not confirmed:
        message = f"{loaded.title}: no method was seen to reach an error of {target:g}."
        message += f" {about_stiffness}"
        return Advice([], stiff, message, dropped | dropped_from_scipy)

    longest = max(MAX_SLOWDOWN * confirmed[0].seconds, NEGLIGIBLE_SECONDS)
    kept = [each for each in confirmed if each.seconds <= longest or each in found_in_scipy[:1]]
    dropped |= dropped_from_scipy | {
        each.method: "too slow" for each in confirmed if each not in kept
    }
    if loaded.too_dense:
        dropped |= unsuitable
    advice = f"{loaded.title}: for an error of {target:g}, use {kept[0].method}."
    return Advice(
        (_recommended(loaded, given, changes, stiff, each) for each in kept),
        stiff,
        f"{advice} {about_stiffness} {reference_for(loaded).resolution_note}".strip(),
        dropped,
    )


def _recommended(
    case: OdeCase, given: str, changes: Mapping[str, Any], stiff: bool, found: ConfirmedSetting
) -> Recommendation:
    """Return a confirmed setting with its line to paste. `given` is the case, as Python source."""
    method, setting, level = found.method, found.setting, found.level
    named = ode_advice.solve_keywords(setting) | {
        k: v for k, v in changes.items() if v not in (None, {})
    }
    line = ""
    if method.startswith("scipy:"):
        source = given if given.isidentifier() else f"tb.load({given})"
        line = ode_advice.scipy_line(case, source, method, setting)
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
        line or ode_advice.format_call("tb.solve", given, f'"{method}"', **named),
    )
