"""This module evaluates an SPH case's formulas, which stay text so that it can be pickled."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import Expr
from testbench.expressions.scope import Scope, check_name, read_parameters
from testbench.problems.sph.schema import CaseFile

FIELDS = ("u", "v", "p")
"""These are the fields that each particle has: the velocity's components and the pressure."""
VARIABLES = ("x", "y", "t", "dx", *FIELDS)
"""These names have a meaning in SPH formulas, so a user can't define them."""
MAX_MAGNITUDE = 1e30
"""Below this, the powers of a length or a speed that the schemes take can't overflow."""
MIN_MAGNITUDE = 1e-30
"""Above this, the inverse powers of a positive number can't overflow either."""


@dataclass(frozen=True)
class Formulas:
    """These are the names that a case defines, with methods to evaluate formulas in them.

    A method that takes a `key` names it in any error.
    """

    parameters: tuple[tuple[str, float], ...]
    definitions: tuple[tuple[str, str], ...]
    """These include the parameters that are worked out from others."""
    states: tuple[str, ...]
    """These are the names under [exact_states], which the exact solution may use."""

    def read(self, text: str, variables: Collection[str] = ()) -> Expr:
        """Return the graph of `text`, which may depend on the parameters and on `variables`."""
        return _parse(self, text, tuple(variables))

    def values(self, roots: Sequence[Expr], variables: Mapping[str, Floats | float]) -> Floats:
        """Return a row for each graph in `roots`."""
        return evaluate(roots, {**dict(self.parameters), **variables})

    def field(self, text: str, variables: Mapping[str, Floats | float]) -> Floats:
        """Return the values of `text`, in the shape of the `variables`."""
        return self.values([self.read(text, variables)], variables)[0]

    def number(self, key: str, text: str, variables: Mapping[str, float] | None = None) -> float:
        """Return the value of `text`, which must be finite and at most `MAX_MAGNITUDE` in size."""
        with prefix_errors(key):
            value = float(self.field(text, variables or {}))
            if not math.isfinite(value) or abs(value) > MAX_MAGNITUDE:
                raise InputError(f"is {value:g}; give a finite number below {MAX_MAGNITUDE:g}.")
        return value

    def positive(self, key: str, text: str, variables: Mapping[str, float] | None = None) -> float:
        """Return the value of `text`, which must be at least `MIN_MAGNITUDE`."""
        value = self.number(key, text, variables)
        if value < MIN_MAGNITUDE:
            bound = MIN_MAGNITUDE if value > 0 else 0
            raise InputError(f"{key}: is {value:g}; give a number greater than {bound:g}.")
        return value

    def not_negative(self, key: str, text: str) -> float:
        value = self.number(key, text)
        if value < 0:
            raise InputError(f"{key}: is {value:g}; give 0 or more.")
        return value

    def pair(self, key: str, texts: Sequence[str]) -> tuple[float, float]:
        return self.number(key, texts[0]), self.number(key, texts[1])

    def interval(self, key: str, texts: Sequence[str]) -> tuple[float, float]:
        """Return two numbers, of which the first must be the smaller."""
        low, high = self.pair(key, texts)
        if high - low < MIN_MAGNITUDE:
            raise InputError(f"{key}: runs from {low:g} to {high:g}. Put the smaller one first.")
        return low, high


def read_formulas(file: CaseFile) -> Formulas:
    """Return the file's parameters and definitions, after checking their names."""
    section_of: dict[str, str] = {}
    for section in ("parameters", "definitions", "exact_states"):
        for name in getattr(file, section):
            with prefix_errors(f"{section}.{name}"):
                check_name(name)
                if name in VARIABLES:
                    raise InputError(f"{', '.join(VARIABLES)} are taken in SPH. Rename it.")
                if section_of.setdefault(name, section) != section:
                    raise InputError(f"is also under [{section_of[name]}]. Rename one of them.")
    numbers, derived = read_parameters(file.parameters)
    definitions = derived | file.definitions
    formulas = Formulas(
        tuple(numbers.items()), tuple(definitions.items()), tuple(file.exact_states)
    )
    _scope(formulas)  # which refuses any bad definition now
    for name in derived:
        formulas.number(f"parameters.{name}", name)
    return formulas


@lru_cache(maxsize=32)
def _scope(formulas: Formulas) -> Scope:
    names = [*dict(formulas.parameters), *VARIABLES, *formulas.states]
    return Scope(names, dict(formulas.definitions))


@lru_cache(maxsize=1024)
def _parse(formulas: Formulas, text: str, variables: tuple[str, ...]) -> Expr:
    scope = _scope(formulas)
    scope.operation_count = (
        0  # the scope outlives any one reading of the file, so its limit is per formula
    )
    return scope.read(text, [*variables, *dict(formulas.parameters)])
