"""Recovering the coefficients of an implicit Runge–Kutta or a Rosenbrock solver by fitting them.

A fit counts only if it also gives the solver's steps on another problem.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.differences import ROUNDED_TOLERANCE, simplest_within
from testbench.diagnosis.implicit.fitting import (
    STAGE_TOLERANCE,
    Coefficients,
    Kind,
    Steps,
    fit,
    fit_each,
)
from testbench.diagnosis.implicit.notations import Notation, notations_of, tableau_notation
from testbench.methods.equations import Equations
from testbench.methods.known import KnownMethod
from testbench.methods.known_implicit import KNOWN_IMPLICIT, KNOWN_ROSENBROCK, KnownRosenbrock
from testbench.methods.rules import Tableau
from testbench.methods.trees import MAX_ORDER
from testbench.methods.user_rules import StepFunction
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import implicit as sentences
from testbench.sentences.coefficients import Difference
from testbench.sentences.phrases import paragraph

EXACT_MISMATCH = 1e-8
"""Steps are the same if they agree to this, since their equations are solved only so well."""
NOISY_MISMATCH = 1e-4
"""A solver that takes differences of f, or works in single precision, may be this far off."""
MIN_IMPROVEMENT = 1000
"""A slip is named only if it brings the steps this many times nearer to the solver's."""
NEAR_MISMATCH = 1e-2
"""A slip that the battery's runs can't see changes the steps by less than this."""
COEFFICIENT_MARGIN = 100
"""A fitted coefficient may be this many times as far off as its steps are."""
MAX_SLIPS = 2
"""With more differences than this, besides its times, a solver may be meant as another method."""
MAX_STAGES = 6
"""A tableau with more stages has more coefficients than a fit can find."""

Known = KnownMethod | KnownRosenbrock


@dataclass(frozen=True)
class Fitted:
    """Coefficients that give a solver's steps."""

    method: Coefficients
    mismatch: float
    known: Known | None = None
    differences: Sequence[Difference] = ()

    @property
    def _tolerance(self) -> float:
        """How nearly an order condition can be known to hold."""
        return max(ROUNDED_TOLERANCE, COEFFICIENT_MARGIN * self.mismatch)

    @cached_property
    def order(self) -> int:
        if self.known and not self.differences:
            return self.known.order
        failure = self.method.failure(self._tolerance)
        return failure.order - 1 if failure else MAX_ORDER

    @property
    def has_only_wrong_times(self) -> bool:
        """Whether all that differs from the known method is c."""
        return {difference.label.kind for difference in self.differences} == {"times"}

    def explain(self, expected: float) -> str:
        """Say which method this is and, if it lacks the expected order, what is at fault."""
        if self.known and not self.differences:
            return coefficient_sentences.same_tableau(self.known.title, self.order, expected)
        if self.order >= expected:
            return coefficient_sentences.meets_conditions(self.order)
        if self.known:
            nearest = coefficient_sentences.nearest_but(self.known.title, self.differences)
        else:
            a, b, c = (_simplest(values, self._tolerance) for values in self.method[:3])
            nearest = sentences.other_tableau(a.tolist(), b.tolist(), c.tolist())
        failure = self.method.failure(self._tolerance)
        return paragraph([nearest, coefficient_sentences.tableau_fails(str(failure))])


def _simplest(values: Floats, precision: float) -> Floats:
    """Return the values as they were probably typed."""
    typed = [simplest_within(value, precision) for value in values.ravel().tolist()]
    return np.reshape(typed, values.shape)


class Fitter:
    """Seeks one family's coefficients in one solver's steps, on one kind of problem."""

    def __init__(self, rule: StepFunction, rosenbrock: bool, kind: Kind = "nonlinear") -> None:
        self._rule, self._rosenbrock = rule, rosenbrock
        autonomous = rosenbrock or rule.needs.autonomous
        self._steps = Steps(rule, kind, autonomous, seed=1)
        self._other_steps = replace(self._steps, seed=2)
        is_noisy = rule.single_precision or rule.difference_step
        self._tolerance = NOISY_MISMATCH if is_noisy else EXACT_MISMATCH
        known: Sequence[Known] = KNOWN_ROSENBROCK if rosenbrock else KNOWN_IMPLICIT
        self._known = [] if autonomous and rule.needs.scalar else known

    def mismatch(self, method: Coefficients) -> float:
        """Return how far a method is from the solver, on steps that no fit has seen."""
        return self._other_steps.mismatch(method)

    @cached_property
    def _mismatches(self) -> list[tuple[Known, float]]:
        """Each known method with its mismatch, from the lowest order up."""
        by_order = sorted(self._known, key=lambda known: known.order)
        return [(known, self._steps.mismatch(notations_of(known)[0].method)) for known in by_order]

    def known_method(self) -> Fitted | None:
        """Return the known method whose steps the solver takes, if there is one."""
        for known, mismatch in self._mismatches:
            method = notations_of(known)[0].method
            if mismatch <= self._tolerance and self.mismatch(method) <= 10 * self._tolerance:
                return Fitted(method, mismatch, known)
        return None

    def one_slip(self, order: float, only_slight: bool = False) -> Fitted | None:
        """Return a known method of at least this order, with one number changed."""
        for known, mismatch in self._mismatches:
            if known.order < order or (only_slight and mismatch > NEAR_MISMATCH):
                continue
            if mismatch > EXACT_MISMATCH and (found := self._with_one_slip(known, mismatch)):
                return found
        return None

    def _with_one_slip(self, known: Known, mismatch: float) -> Fitted | None:
        edits = [(each, i) for each in notations_of(known) for i in range(len(each.values))]
        builds = [partial(_build_with, notation, [i]) for notation, i in edits]
        starts = np.array([notation.values[i] for notation, i in edits])
        values, mismatches = fit_each(self._steps, builds, starts)
        # Several notations may describe one slip, and then the likeliest speaks for them.
        for index in np.flatnonzero(mismatches <= 10 * mismatches.min() + 1e-13):
            notation, i = edits[index]
            if found := self._confirmed(known, mismatch, notation, [i], values[[index]]):
                return found
        return None

    def several_slips(self, order: float) -> Fitted | None:
        """Return a known method with a few numbers changed, or else any Runge–Kutta method."""
        found = []
        unnamed = None
        for known, mismatch in self._mismatches:
            notation = notations_of(known)[0]
            if known.order < order or not self._could_have_times(notation.method.c):
                continue
            values = fit(self._steps, notation.build, notation.values)
            if self._steps.mismatch(notation.build(values)) > self._tolerance:
                continue
            unnamed = unnamed or self._unnamed(notation.build(values))
            changes = np.abs(values - notation.values)
            changed = np.flatnonzero(changes > changes.max() / MIN_IMPROVEMENT).tolist()
            kinds = [notation.labels[i].kind for i in changed]
            if changed and len(kinds) - kinds.count("times") <= MAX_SLIPS:
                slips = fit(self._steps, partial(_build_with, notation, changed), values[changed])
                found.append(self._confirmed(known, mismatch, notation, changed, slips))
        named = min(filter(None, found), key=lambda each: len(each.differences), default=None)
        return named or self.any_tableau() or unnamed

    def any_tableau(self) -> Fitted | None:
        """Return a tableau with a stage at each time at which the solver calls f, if one fits."""
        if self._steps.autonomous:
            return None
        times = self._stage_times
        # A call at the start of the step may only serve a first guess, or a Jacobian.
        for c in ([time for time in times if time], times):
            if 0 < len(c) <= MAX_STAGES:
                rows = np.outer(c, np.ones(len(c))) / len(c)
                notation = tableau_notation(Tableau(rows.tolist(), [1 / len(c)] * len(c), c))
                values = fit(self._steps, notation.build, notation.values)
                if found := self._unnamed(notation.build(values)):
                    return found
        return None

    def _unnamed(self, method: Coefficients) -> Fitted | None:
        """Return a tableau that is no known one. A Rosenbrock method's steps don't fix its own."""
        mismatch = self.mismatch(method)
        return (
            Fitted(method, mismatch)
            if mismatch <= EXACT_MISMATCH and not self._rosenbrock
            else None
        )

    @cached_property
    def _stage_times(self) -> list[float]:
        """The distinct times of the solver's calls of f, in steps after t."""
        times: dict[float, float] = {}

        def f(t: float, y: Floats) -> Floats:
            times.setdefault(round(t, 3), t)
            return np.ones_like(y)

        size = 1 if self._rule.needs.scalar else 2
        equations = Equations(f, lambda t, y: np.zeros((size, size)), lambda t, y: np.zeros(size))
        self._rule.independent_step(equations, 0.0, np.ones(size), 1.0)
        return list(times.values())

    def _could_have_times(self, c: Floats) -> bool:
        """Return whether the solver calls f at about as many times as a method with these does."""
        extra = len(self._stage_times) - len(np.unique(c.round(3)))
        return self._rule.needs.autonomous or extra in (0, 1)

    def _confirmed(
        self, known: Known, unedited: float, notation: Notation, indices: list[int], values: Floats
    ) -> Fitted | None:
        """Return the method with these slips, if it gives steps that it was not fitted to."""
        mismatch = self.mismatch(_build_with(notation, indices, values))
        if mismatch > min(NOISY_MISMATCH, unedited / MIN_IMPROVEMENT):
            return None
        simpler = (_simplest(values, 10.0**-digits) for digits in range(3, 14))
        allowed = 10 * mismatch + STAGE_TOLERANCE
        fits = (
            each
            for each in simpler
            if self.mismatch(_build_with(notation, indices, each)) <= allowed
        )
        typed = next(fits, values).tolist()
        differences = [
            Difference(notation.labels[i], value, float(notation.values[i]))
            for i, value in zip(indices, typed, strict=True)
        ]
        return Fitted(_build_with(notation, indices, values), mismatch, known, differences)


def _build_with(notation: Notation, indices: list[int], values: Floats | float) -> Coefficients:
    return notation.build(notation.with_values(indices, values))


def tableaus_with_easy_equations(rule: StepFunction, order: float) -> Iterator[tuple[Kind, Fitted]]:
    """Yield a solver's tableau on each kind of problem that a short iteration solves exactly."""
    if rule.needs.autonomous:  # without forcing, these problems show too little of a tableau
        return
    kinds: list[Kind] = ["linear"] if rule.needs.scalar else ["linear", "one-way"]
    for kind in kinds:
        fitter = Fitter(rule, rosenbrock=False, kind=kind)
        # An explicit method's stages merge here, and could pass for some unknown implicit one.
        found = fitter.known_method() or (None if rule.tableau else fitter.any_tableau())
        if found and found.order >= order:
            yield kind, found
