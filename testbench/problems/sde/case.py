"""A stochastic case is dy = f(t, y)·dt + G(t, y)·dW, with a column of G for each noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import ClassVar, Literal, Self, cast, get_args

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError, suggest
from testbench.expressions.calculus import differentiate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, ZERO, Expr, add, multiply, number, symbol, symbols
from testbench.expressions.parser import start_value
from testbench.problems.ode.formulas import FormulaCase

Calculus = Literal["ito", "stratonovich"]
AREA = "area"
"""In [exact], this names the Lévy area of the first two noises."""
EXACT_TOLERANCE = 1e-9
"""An exact formula satisfies the equation to this fraction, which leaves room for round-off."""


def checked_calculus(name: object) -> Calculus | None:
    """Return the calculus that a user named, in any case and with any accent."""
    if name is None:
        return None
    plain = str(name).lower().replace("ô", "o").replace("ō", "o")
    if plain not in get_args(Calculus):
        raise InputError(f"calculus: '{name}' is unknown. {suggest(plain, get_args(Calculus))}")
    return cast(Calculus, plain)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SdeCase:
    """A stochastic differential equation from a case file."""

    name: str
    deterministic: FormulaCase
    """The case without its noise, which has the span, the parameters and the initial values."""
    calculus: Calculus
    """The sense in which the file's equation is meant."""
    noises: tuple[str, ...]
    """The names of the independent Brownian motions."""
    columns: tuple[tuple[Expr, ...], ...]
    """For each noise, what multiplies it in each state's equation."""
    exact: tuple[Expr, ...]
    """The states as formulas in t and the noises, if those are known."""
    texts: Mapping[str, Mapping[str, str]]
    """The formulas of "noise" and "exact" as they were written."""
    portable: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"<stochastic case {self.name!r}: {', '.join(self.states)}>"

    @property
    def title(self) -> str:
        return self.deterministic.title

    @property
    def states(self) -> tuple[str, ...]:
        return self.deterministic.states

    @property
    def span(self) -> tuple[float, float]:
        return self.deterministic.span

    @property
    def duration(self) -> float:
        return self.deterministic.duration

    @property
    def constants(self) -> dict[str, float]:
        """The value of each name that does not change during a run."""
        return {**self.deterministic.parameters, "t0": self.span[0]}

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.deterministic.fingerprint, self.calculus, repr(self.texts))

    def with_parameters(self, values: Mapping[str, float]) -> Self:
        """Return the case with other parameters or, for names of states, initial values."""
        changed = replace(self, deterministic=self.deterministic.with_parameters(values))
        # A formula may hold only for the numbers that it was written with.
        return replace(changed, exact=()) if changed.why_not_exact() else changed

    def ending_at(self, until: float | None) -> Self:
        """Return the case with its span ending at `until`, or unchanged for None."""
        if until is not None and until < self.span[0]:
            raise InputError(f"until: is {until:g}, before the start. Noise runs only forwards.")
        return replace(self, deterministic=self.deterministic.ending_at(until))

    def nudged(self, ulps: int) -> Self:
        return replace(self, deterministic=self.deterministic.nudged(ulps))

    def along(self, noise: int, formulas: Sequence[Expr]) -> list[Expr]:
        """Return the derivative of each formula in the direction in which a noise pushes."""
        return differentiate(formulas, dict(zip(self.states, self.columns[noise], strict=True)))

    def drift(self, calculus: Calculus) -> list[Expr]:
        """Return the drift with which the equation has the same solution in this calculus."""
        written = list(self.deterministic.equations.derivatives)
        if calculus == self.calculus:
            return written
        half = number(0.5 if calculus == "ito" else -0.5)
        terms = [self.along(k, column) for k, column in enumerate(self.columns)]
        return [
            add(drift, multiply(half, reduce(add, row)))
            for drift, row in zip(written, zip(*terms, strict=True), strict=True)
        ]

    @cached_property
    def is_additive(self) -> bool:
        """Whether the noise is the same whatever the states."""
        return not any(symbols(column) & {*self.states} for column in self.columns)

    @cached_property
    def is_forced(self) -> bool:
        """Whether the drift or the noise depends on t."""
        return any("t" in symbols(part) for part in (self.drift(self.calculus), *self.columns))

    @cached_property
    def is_diagonal(self) -> bool:
        """Whether each state has at most one noise, and each noise drives at most one state."""
        acts = np.array([[entry is not ZERO for entry in column] for column in self.columns])
        return bool(acts.sum(axis=0).max() <= 1 and acts.sum(axis=1).max() <= 1)

    @cached_property
    def commutes(self) -> bool:
        """Whether the order in which two noises act makes no difference, near the start."""
        start = self.deterministic.initial[:, None]
        spread = np.random.default_rng(0).uniform(0, 0.1, (len(start), 8))
        t = np.linspace(*self.span, 8)
        values = self.deterministic.variables(t, start + spread * (1 + np.abs(start)))
        return all(
            np.allclose(
                evaluate(self.along(j, self.columns[k]), values),
                evaluate(self.along(k, self.columns[j]), values),
                rtol=1e-9,
                atol=1e-14,
                equal_nan=True,
            )
            for k in range(len(self.noises))
            for j in range(k)
        )

    @property
    def needs_area(self) -> bool:
        """Whether the exact solution depends on a Lévy area."""
        return AREA in symbols(self.exact)

    def exact_variables(
        self, t: Floats | float, w: Floats, area: Floats | float = 0
    ) -> dict[str, Floats | float]:
        """Return the value of each name that [exact] may use. `w` has a row for each noise."""
        starts = zip(map(start_value, self.states), self.deterministic.initial, strict=True)
        noises = zip(self.noises, w, strict=True)
        return {AREA: area, **self.constants, **dict(starts), **dict(noises), "t": t}

    def why_not_exact(self) -> str | None:
        """Return how the exact formulas miss the start or break the chain rule, if they do."""
        if not self.exact:
            return None
        generator = np.random.default_rng(0)
        elapsed = self.duration * np.linspace(0, 1, 33)
        w = np.sqrt(elapsed) * generator.uniform(-1, 1, (len(self.noises), len(elapsed)))
        at = self.exact_variables(self.span[0] + elapsed, w, elapsed / 5)
        y = evaluate(self.exact, at)
        values = self.deterministic.variables(self.span[0] + elapsed, y)
        comparisons = {"the initial value": (y[:, :1], self.deterministic.initial[:, None])}
        # The ordinary chain rule holds in Stratonovich's calculus.
        slopes = {"t": ("the drift", self.drift("stratonovich"))}
        slopes |= {
            w: (f"the noise {w}", [*g]) for w, g in zip(self.noises, self.columns, strict=True)
        }
        for name, (what, expected) in slopes.items():
            rates = {name: ONE}
            if self.needs_area and name in self.noises[:2]:
                first, second = self.noises[:2]
                other, half = (second, -0.5) if name == first else (first, 0.5)
                rates[AREA] = multiply(number(half), symbol(other))
            slope = evaluate(differentiate(self.exact, rates), at)
            comparisons[what] = slope, evaluate(expected, values)
        for what, (found, wanted) in comparisons.items():
            scale = np.abs(wanted).max(axis=1) + np.abs(y).max(axis=1)
            agrees = np.abs(found - wanted).max(axis=1) <= EXACT_TOLERANCE * scale
            if not agrees.all():
                return f"exact.{self.states[agrees.argmin()]}: does not agree with {what}"
        return None
