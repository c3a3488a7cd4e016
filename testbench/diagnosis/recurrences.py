"""Recovering a multistep solver's formulas from one run, and saying where they go wrong.

On a problem whose slope changes wildly from step to step, only the true coefficients lead from the
earlier rows to the next. The first steps are left out, since a starter takes those.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product, zip_longest

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.differences import (
    MISTYPED,
    ROUNDED,
    Difference,
    cell,
    differing,
    distance,
    listed,
    spelt,
    tidied,
)
from testbench.diagnosis.probing import ITERATED, Enough
from testbench.methods.known import KNOWN, Known
from testbench.methods.multistep import FORMULAS, Formula, Formulas
from testbench.methods.rules import StepFunction, Tableau
from testbench.results.exhibits import Table
from testbench.solvers.ode.user_code import Rhs, StepFailed

MOST_STEPS, MOST_CORRECTIONS = 7, 3
RUN, STARTED = 56, 10
"""The steps of the run, and how many of them are left to the starter."""
MOST_CALLS = 1000 * RUN
START, STEP = 0.5, 0.25
"""Exact in binary, so that runs of any length share their first rows."""
FITS = 1e-8
"""An implicit formula holds only as well as it is solved."""
MARGIN = 100
"""A coefficient may be this many times as far off as the fit is."""


def _rough_in_time(t: float, y: Floats) -> Floats:
    """Mild in y, so that an implicit solver converges."""
    return np.sin(5 * t * t) + np.sin(y + 7 * t * t) / 3


def _rough_in_state(t: float, y: Floats) -> Floats:
    return np.sin(37 * y) + np.cos(59 * y) / 2


@dataclass(frozen=True)
class Recurrence:
    rule: Formulas
    starter: Known | None
    mistimed: str

    @cached_property
    def order(self) -> int:
        """A starter's few steps may have one order less than the rest."""
        own = self.rule.order(ROUNDED)
        return min(own, self.starter.order + 1) if self.starter else own

    @cached_property
    def nearest(self) -> list[tuple[str, list[Difference]]]:
        """For each of its formulas, a known one's title and how it differs."""
        return [_nearest(formula, whose) for formula, whose in named(self.rule)]

    @property
    def _title(self) -> str:
        first, *rest = (title for title, _ in self.nearest)
        times = f", {len(rest)} times" * (len(rest) > 1)
        return f"{first}, corrected by {rest[-1]}{times}" if rest else first

    @property
    def meant(self) -> Known | None:
        """Nobody writes a starter for a method that needs none."""
        rule = Formulas([FORMULAS[title] for title, _ in self.nearest])
        slips = {(x.name, x.found) for _, each in self.nearest for x in each if x.size > MISTYPED}
        evident = rule.steps > 1 and len(slips) <= min(2, rule.steps - 1) and rule.order()
        return Known(self._title, rule.order(), rule) if evident else None

    def explain(self, expected: float) -> str:
        own, changes = self.rule.order(ROUNDED), [*dict.fromkeys(self._changes)]
        if not changes:
            lacks = f", which has order {own}, not {expected:g}" * (own < expected)
            words = [f"After its start this is {self._title}{lacks}."]
            if self.rule.steps == 1:
                words.append("No earlier step has any effect: check how its history is passed on.")
        elif all(x.size <= ROUNDED for x in changes):
            words = [f"After its start this is {self._title}, but rounded: {changes[0]}."]
        elif own >= expected:
            steps = self.rule.steps
            words = [f"After its start this is a {steps}-step method of order {own}."]
        else:
            words = [f"After its start it is nearest to {self._title}, but {listed(changes)}."]
            words += self._failures(expected)
        if self.starter and self.order < min(own, expected):
            words.append(
                f"But its first step is that of {self.starter.title}, which limits the whole run "
                f"to order {self.order}. Start with a method of order {own - 1} or more."
            )
        elif self.starter:
            words.append(f"Its first step is that of {self.starter.title}.")
        return " ".join(filter(None, [*words, self.mistimed]))

    @property
    def _changes(self) -> list[Difference]:
        return [x for _, changes in self.nearest for x in changes]

    def _failures(self, expected: float) -> Iterator[str]:
        for (formula, whose), (_, changes) in zip(named(self.rule), self.nearest, strict=True):
            if changes and (failure := formula.failure(ROUNDED)) and failure.order <= expected:
                yield f"In {whose or 'its '}formula {failure}."
                break
        if not self.rule.each[-1].zero_stable:
            yield "It is not zero-stable, so its errors grow however small the step."

    def table(self, expected: float) -> Table:
        changes = self._changes if self.rule.order(ROUNDED) < expected else []
        own = [x for formula, whose in named(self.rule) for x in compared(formula, formula, whose)]
        own += [x for x in changes if x.name not in [y.name for y in own]]
        own = [*{x.name: x for x in own}.values()]
        caption = "The coefficients of its formulas, recovered from a run after its start."
        caption += f" Marked cells differ from {self._title}." * bool(changes)
        wrong = [[i, 2] for i, x in enumerate(own) if x.name in [y.name for y in changes]]
        rows = [[x.name, x.meaning, cell(x.found, [*dict.fromkeys(changes)], x.name)] for x in own]
        return Table(caption, ["coefficient", "is", "value"], [[*row] for row in rows], wrong)


def named(rule: Formulas) -> Iterator[tuple[Formula, str]]:
    """Each formula, with what to call its coefficients."""
    for i, formula in enumerate(rule.each):
        yield (
            formula,
            "" if len(rule.each) == 1 else "the corrector's " if i else "the predictor's ",
        )


def compared(formula: Formula, other: Formula, whose: str) -> list[Difference]:
    found = []
    for letter, of, kind, *values in [
        ("α", "the share of y", "shares of earlier states", formula.alpha, other.alpha),
        ("β", "the weight of f", "weights", formula.beta, other.beta),
    ]:
        for j, (x, y) in enumerate(zip_longest(*values, fillvalue=0)):
            meaning = f"{of}[n{f'−{j}' * bool(j)}]"
            found.append(Difference(f"{whose}{letter}{j}", meaning, x, y, kind))
    newest = Difference(f"{whose}γ", "the weight of f[n+1]", formula.gamma, other.gamma, "weights")
    return [x for x in [*found, newest] if x.found or x.wanted]


def _nearest(formula: Formula, whose: str) -> tuple[str, list[Difference]]:
    candidates = [
        (title, differing(compared(formula, other, whose)))
        for title, other in FORMULAS.items()
        if bool(other.gamma) == (bool(formula.gamma) or "corrector" in whose)
    ]
    return min(candidates, key=lambda each: distance(each[1]))


@dataclass(frozen=True)
class _Run:
    """Of one equation."""

    t: Floats
    y: Floats
    calls: Floats
    """The time, the state and the slope of each call of f, as rows."""

    @cached_property
    def between(self) -> Floats:
        """The calls at a state that is no row: predictions, or a starter's stages."""
        return self.calls[~np.isin(self.calls[:, 1], self.y)]


def _run(rule: StepFunction, rhs: Rhs, n: int) -> _Run:
    calls: list[list[float]] = []

    def f(t: float, y: Floats) -> Floats:
        slope = rhs(t, np.asarray(y, float))
        if len(calls) > MOST_CALLS:
            raise Enough
        calls.append([t, *np.ravel(y), *np.ravel(slope)])
        return slope

    t, y = rule.march(f, START, np.array([0.8]), STEP, n)
    return _Run(t, y[:, 0], np.array(calls).reshape(-1, 3))


def _whole_run(rule: StepFunction, rhs: Rhs) -> tuple[_Run, int]:
    """With the number of predictions in a step."""
    run, shorter = _run(rule, rhs, RUN), _run(rule, rhs, RUN - 1)
    if len(run.t) < RUN / 2:  # it returns only its last state
        ends = [_run(rule, rhs, n).y[-1] for n in range(STARTED - MOST_STEPS, RUN + 1)]
        y = np.array([0.8, *[np.nan] * (STARTED - MOST_STEPS - 1), *ends])
        with suppress(StepFailed):
            y[1] = _run(rule, rhs, 1).y[-1]
        run = _Run(START + STEP * np.arange(RUN + 1), y, run.calls)
        shorter = _Run(run.t, y, shorter.calls)
    return run, len(run.between) - len(shorter.between)


def _fit(target: Floats, y: Floats, slopes: Floats, newest: Floats | None) -> Formula | None:
    """The shortest formula for the target, which like `newest` is for the last steps of the run."""
    n = np.arange(len(y) - 1)[-len(target) :]
    weights = 1 / np.maximum(1, np.abs(y[n]))  # a faulty formula may be unstable
    forms = [*product([True, False], range(1, MOST_STEPS + 1))]
    # A predictor can be shortened by adding its corrector to it, so there Adams's form goes first.
    for adams, steps in forms if newest is None else sorted(forms, key=lambda form: form[1]):
        states = [] if adams else [y[n - j] for j in range(steps)]
        columns = [*states, *(STEP * slopes[n - j] for j in range(steps))]
        columns += [] if newest is None else [STEP * newest]
        matrix, wanted = np.array(columns).T * weights[:, None], (target - adams * y[n]) * weights
        if not (np.isfinite(matrix).all() and np.isfinite(wanted).all()):
            continue
        values, _, rank, sizes = np.linalg.lstsq(matrix, wanted)
        miss = float(np.abs(matrix @ values - wanted).max())
        if miss <= FITS * min(1, sizes[-1]) and rank == len(columns):
            precision = MARGIN * max(miss, 1e-16) / min(1, sizes[-1])
            found = [tidied(x, precision) for x in values.tolist()]
            gamma = 0 if newest is None else found.pop()
            alpha, beta = found[: len(states)] or [1], found[len(states) :]
            return Formula(np.trim_zeros(alpha, "b"), np.trim_zeros(beta, "b"), gamma)
    return None


def _formulas(run: _Run, rhs: Rhs, predictions: int) -> list[Formula] | None:
    slopes, count = np.array([*map(rhs, run.t, run.y)]), len(run.y) - 1 - STARTED
    if alone := _fit(run.y[-count:], run.y, slopes, slopes[-count:]):
        return [alone]
    if not 0 < predictions <= MOST_CORRECTIONS or len(run.between) < predictions * count:
        return None
    stages = run.between[-predictions * count :].reshape(count, predictions, 3).T
    # The slope that is kept may be that at the prediction, which saves a call.
    kept = np.append(np.full(STARTED + 1, np.nan), stages[2, -1])
    for history, skipped in (slopes, 0), (kept, MOST_STEPS):
        targets = [*stages[1, :, skipped:], run.y[skipped - count :]]
        newest = [None, *stages[2, :, skipped:]]
        found = [_fit(x, run.y, history, k) for x, k in zip(targets, newest, strict=True)]
        if all(found):
            return [formula for formula in found if formula]
    return None


def _mistimed(run: _Run, predictions: int, in_history: bool) -> str:
    for t, y, _ in run.calls[-2 * MOST_STEPS :] if in_history else ():
        for row in np.flatnonzero(run.y == y)[:1]:
            if abs(off := (t - run.t[row]) / STEP) > ROUNDED:
                way = "later" if off > 0 else "earlier"
                return f"It gives f one row's state with a time {spelt(abs(off))}·h {way}."
    for t in run.between[-predictions:, 0] if predictions else ():
        if abs(off := (t - run.t[-2]) / STEP) > ROUNDED + 1 or abs(off) < 1 - ROUNDED:
            return f"It gives f the predicted state with the time t + {spelt(off)}·h, not t + h."
    return ""


def _starter(run: _Run, rhs: Rhs) -> Known | None:
    """Known only by the first step."""
    for known in (x for x in KNOWN if isinstance(x.rule, Tableau)):
        if abs(known.step(rhs, run.t[0], run.y[:1], STEP, {})[0] - run.y[1]) < ITERATED / 100:
            return known
    return None


def _leads_a_whole_step(formulas: Sequence[Formula], mistimed: str, timed: bool) -> bool:
    """A hybrid method takes a slope inside the step, and these order conditions are not for it."""
    slipped = len(_nearest(formulas[0], "")[1]) == 1 and formulas[0].steps > 1
    return (
        len(formulas) == 1 or formulas[0].order(ROUNDED) > 0 or (not mistimed if timed else slipped)
    )


def recover_recurrence(rule: StepFunction) -> Recurrence | None:
    timed = not rule.needs.autonomous
    for rhs in [] if rule.needs.mechanical else [_rough_in_time] * timed + [_rough_in_state]:
        with suppress(Enough, StepFailed, InputError, ValueError, IndexError):
            run, predictions = _whole_run(rule, rhs)
            if not (formulas := _formulas(run, rhs, predictions)):
                continue
            mistimed = _mistimed(run, len(formulas) - 1, rhs is _rough_in_state) if timed else ""
            if _leads_a_whole_step(formulas, mistimed, timed):
                return Recurrence(Formulas(formulas), _starter(run, rhs), mistimed)
    return None
