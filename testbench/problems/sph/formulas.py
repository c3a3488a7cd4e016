"""The formulas of one case. They are kept as text, so that a case can be pickled."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, located
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import Expr
from testbench.expressions.scope import Scope, check_name, read_parameters
from testbench.problems.sph.schema import CaseFile

FIELDS = ("u", "v", "p")
VARIABLES = ("x", "y", "t", "dx", *FIELDS)
LARGEST, SMALLEST = 1e30, 1e-30
"""Between these, the powers of a length or a speed that the schemes take can't overflow."""


@dataclass(frozen=True)
class Formulas:
    parameters: tuple[tuple[str, float], ...]
    definitions: tuple[tuple[str, str], ...]
    """Parameters that are worked out from others are among them."""
    states: tuple[str, ...]
    """Of the differential equations that the reference may be written in."""

    def read(self, text: str, variables: Collection[str] = ()) -> Expr:
        """`text`, which may depend on the parameters and on `variables`."""
        return _read(self, text, tuple(variables))

    def values(self, roots: Sequence[Expr], variables: Mapping[str, Any]) -> Floats:
        return evaluate(roots, {**dict(self.parameters), **variables})

    def field(self, text: str, variables: Mapping[str, Any]) -> Floats:
        return self.values([self.read(text, variables)], variables)[0]

    def number(self, key: str, text: str, variables: Mapping[str, float] | None = None) -> float:
        with located(key):
            value = float(self.field(text, variables or {}))
            if not math.isfinite(value) or abs(value) > LARGEST:
                raise InputError(f"is {value:g}; give a finite number below {LARGEST:g}.")
        return value

    def positive(self, key: str, text: str, variables: Mapping[str, float] | None = None) -> float:
        value = self.number(key, text, variables)
        if value < SMALLEST:
            least = SMALLEST if value > 0 else 0
            raise InputError(f"{key}: is {value:g}; give a number greater than {least:g}.")
        return value

    def not_negative(self, key: str, text: str) -> float:
        value = self.number(key, text)
        if value < 0:
            raise InputError(f"{key}: is {value:g}; give 0 or more.")
        return value

    def pair(self, key: str, texts: Sequence[str]) -> tuple[float, float]:
        return self.number(key, texts[0]), self.number(key, texts[1])

    def interval(self, key: str, texts: Sequence[str]) -> tuple[float, float]:
        low, high = self.pair(key, texts)
        if high - low < SMALLEST:
            raise InputError(f"{key}: runs from {low:g} to {high:g}. Put the smaller one first.")
        return low, high


def read_formulas(file: CaseFile) -> Formulas:
    seen: dict[str, str] = {}
    for section in ("parameters", "definitions", "exact_states"):
        for name in getattr(file, section):
            with located(f"{section}.{name}"):
                check_name(name)
                if name in VARIABLES:
                    raise InputError(f"{', '.join(VARIABLES)} are taken in SPH. Rename it.")
                if seen.setdefault(name, section) != section:
                    raise InputError(f"is also under [{seen[name]}]. Rename one of them.")
    numbers, derived = read_parameters(file.parameters)
    definitions = derived | file.definitions
    formulas = Formulas(
        tuple(numbers.items()), tuple(definitions.items()), tuple(file.exact_states)
    )
    _scope(formulas)
    for name in derived:
        formulas.number(f"parameters.{name}", name)
    return formulas


@lru_cache(maxsize=32)
def _scope(formulas: Formulas) -> Scope:
    names = [*dict(formulas.parameters), *VARIABLES, *formulas.states]
    return Scope(names, dict(formulas.definitions))


@lru_cache(maxsize=1024)
def _read(formulas: Formulas, text: str, variables: tuple[str, ...]) -> Expr:
    scope = _scope(formulas)
    scope.size = 0  # the scope outlives any one reading of the file, so its limit is per formula
    return scope.read(text, [*variables, *dict(formulas.parameters)])
