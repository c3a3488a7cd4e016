"""A field case: equations in a box, a solution, and the sources that make it one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError, located, require_number, suggest
from testbench.base.toml import Formula, Section, validate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import Expr, substitute_all, symbols
from testbench.expressions.partials import VARIABLES, PartialsScope, expanded, jets_in, jets_of
from testbench.expressions.scope import check_name, read_parameters
from testbench.problems.field.invention import LEVELS, invent

MAX_FIELDS = 50
PROBES = 2000
"""Points at which formulas are tried."""

Ends = Annotated[list[Formula], Field(min_length=2, max_length=2)]
Formulas = dict[str, Formula]


class Domain(Section):
    x: Ends | None = None
    y: Ends | None = None
    z: Ends | None = None


class FieldFile(Section):
    title: str = ""
    description: str = ""
    credit: str = ""
    span: Ends | None = None
    up_to_constant: list[str] | None = None
    domain: Domain
    parameters: Formulas = Field(default_factory=dict)
    definitions: Formulas = Field(default_factory=dict)
    equations: Annotated[Formulas, Field(min_length=1, max_length=MAX_FIELDS)]
    exact: Formulas = Field(default_factory=dict)


@dataclass(frozen=True, repr=False, eq=False)
class FieldCase:
    name: str
    file: FieldFile
    until: float | None = None
    """Where a solver stops, if not at the end of the file's span."""

    def __repr__(self) -> str:
        return f"<field case {self.name!r}: {', '.join(self.fields)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Graph nodes are compared by identity, so a copy builds its own.
        return FieldCase, (self.name, self.file, self.until)

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return " ".join(self.file.description.split())

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.file.model_dump_json(), self.until)

    @property
    def fields(self) -> list[str]:
        return list(self.file.equations)

    @property
    def variables(self) -> list[str]:
        """The coordinates, and t unless it is steady."""
        return [*self.file.domain.model_dump(exclude_none=True), *["t"] * bool(self.file.span)]

    @cached_property
    def parameters(self) -> dict[str, float]:
        return read_parameters(self.file.parameters)[0]

    @cached_property
    def scope(self) -> PartialsScope:
        definitions = read_parameters(self.file.parameters)[1] | self.file.definitions
        return PartialsScope([*VARIABLES, *self.parameters, *self.fields], definitions)

    @cached_property
    def box(self) -> dict[str, tuple[float, float]]:
        given = self.file.domain.model_dump(exclude_none=True)
        if not given:
            raise InputError("domain: is empty. Give one to three of x, y and z, as in x = [0, 1].")
        return {axis: self._interval(f"domain.{axis}", ends) for axis, ends in given.items()}

    @cached_property
    def span(self) -> tuple[float, float] | None:
        if not self.file.span:
            return None
        start, end = self._interval("span", self.file.span)
        return start, end if self.until is None else self.until

    @cached_property
    def equations(self) -> dict[str, Expr]:
        """As they were typed, with their derivatives still to be carried out."""
        return self._read("equations", self.file.equations, self.fields)

    @cached_property
    def operators(self) -> dict[str, Expr]:
        """The same in jet variables."""
        found = {}
        for name, equation in self.equations.items():
            with located(f"equations.{name}"):
                found[name] = expanded(equation, self.fields)
        return found

    @cached_property
    def made_up(self) -> dict[str, str]:
        """A formula for each field that the file gives none for."""
        missing = [name for name in self.fields if name not in self.file.exact]
        for level in LEVELS:
            texts = invent(missing, self._ranges, self.operators, level)
            sources = self._applied(list(self.operators.values()), self._solution(texts))
            if np.isfinite(self.values(sources, self.probes)).all():
                break
        return texts

    @cached_property
    def exact(self) -> dict[str, Expr]:
        return self._solution(self.made_up)

    @cached_property
    def sources(self) -> dict[str, Expr]:
        return dict(zip(self.fields, self.applied(list(self.operators.values())), strict=True))

    @cached_property
    def free(self) -> list[str]:
        """Fields that are known only up to a constant.

        Unless the file says, they are those that act like an incompressible flow's pressure: only
        by their gradient, and not at all in their own equation.
        """
        if self.file.up_to_constant is not None:
            return self.file.up_to_constant
        return [
            name
            for name, own in self.operators.items()
            if not jets_in([own], [name])
            and all(by in self.box for _, by in jets_in(self.operators.values(), [name]))
        ]

    @cached_property
    def probes(self) -> dict[str, Floats]:
        """Points that are spread all through the box and the span."""
        fractions = np.random.default_rng(0).random((len(self._ranges), PROBES))
        pairs = zip(self._ranges.items(), fractions, strict=True)
        return {name: low + (high - low) * each for (name, (low, high)), each in pairs}

    def applied(self, operators: Sequence[Expr]) -> list[Expr]:
        """Formulas in jet variables, with the solution put in."""
        return self._applied(operators, self.exact)

    def values(self, roots: Sequence[Expr], at: Mapping[str, Any]) -> Floats:
        return evaluate(roots, {**self.parameters, **at})

    def nudged(self, ulps: int) -> "FieldCase":
        """A user's code has the problem written into it, so there is nothing to disturb."""
        return self

    def with_parameters(self, values: Mapping[str, float]) -> "FieldCase":
        for name, value in values.items():
            if name not in self.parameters:
                raise InputError(f"unknown parameter '{name}'. {suggest(name, self.parameters)}")
            require_number(name, value)
            if not math.isfinite(value):
                raise InputError(f"parameter '{name}' is {value}; give a finite number.")
        texts = self.file.parameters | {name: repr(float(x)) for name, x in values.items()}
        return replace(self, file=self.file.model_copy(update={"parameters": texts})).checked()

    def ending_at(self, until: float | None) -> "FieldCase":
        if until is None:
            return self
        require_number("until", until)
        if not self.span:
            raise InputError(f"{self.name} is steady, so it has no until. Leave it out.")
        if not self.span[0] < until < math.inf:
            raise InputError(f"until is {until:g}; give a time after {self.span[0]:g}.")
        return replace(self, until=float(until))

    def checked(self) -> "FieldCase":
        _check_names(self.file)
        used = {name for name, _ in jets_in(self.operators.values(), self.fields)}
        for name in (name for name in self.fields if name not in used):
            raise InputError(
                f"equations: none has '{name}' in it. Name each equation after one of the fields."
            )
        for what, roots in (("exact.{}:", self.exact), ("the source of {}", self.sources)):
            for name, row in zip(roots, self.values([*roots.values()], self.probes), strict=True):
                for i in np.flatnonzero(~np.isfinite(row))[:1]:
                    place = ", ".join(f"{key} = {x[i]:.3g}" for key, x in self.probes.items())
                    raise InputError(
                        f"{what.format(name)} is not finite at {place}. Give an [exact] solution "
                        "that is smooth in the whole box, and that the equations allow."
                    )
        return self

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        span = self.file.span
        return self.box | ({"t": self._interval("span", span)} if span else {})

    def _interval(self, key: str, ends: Sequence[str]) -> tuple[float, float]:
        with located(key):
            roots = [expanded(self.scope.read(text, self.parameters)) for text in ends]
            low, high = self.values(roots, {}).tolist()
            if not 0 < high - low < math.inf:
                raise InputError(f"runs from {low:g} to {high:g}. Give the lower end first.")
        return low, high

    def _read(self, key: str, texts: Mapping[str, str], also: Iterable[str]) -> dict[str, Expr]:
        found, allowed = {}, [*self.variables, *self.parameters, *also]
        for name, text in texts.items():
            with located(f"{key}.{name}"):
                root = self.scope.resolve(self.scope.parse(text))
                for stray in sorted(symbols([root]) - {*allowed}):
                    mend = "Add span = [0, 1]" if stray == "t" else "Add it to [domain]"
                    mend = mend if stray in VARIABLES else "Put its formula under [definitions]"
                    raise InputError(f"has '{stray}', which it can't depend on here. {mend}.")
                found[name] = root
        return found

    @cached_property
    def _given(self) -> dict[str, Expr]:
        return self._read("exact", self.file.exact, ())

    def _solution(self, made_up: Mapping[str, str]) -> dict[str, Expr]:
        both = self._given | self._read("exact", made_up, ())
        with located("exact"):
            return {name: expanded(both[name]) for name in self.fields}

    def _applied(self, operators: Sequence[Expr], exact: Mapping[str, Expr]) -> list[Expr]:
        with located("exact"):
            return substitute_all(operators, jets_of(operators, exact))


def build_field_case(name: str, table: dict[str, Any]) -> FieldCase:
    """Use it inside `located(path)`, so that errors name the file."""
    return FieldCase(name, validate(FieldFile, table)).checked()


def _check_names(file: FieldFile) -> None:
    seen = dict.fromkeys(file.domain.model_fields_set, "domain")
    for section in ("parameters", "definitions", "equations"):
        for name in getattr(file, section):
            with located(f"{section}.{name}"):
                check_name(name)
                if name in seen or name in VARIABLES:
                    where = f"in [{seen[name]}] too" if name in seen else "a coordinate"
                    raise InputError(f"that name is {where}. Rename it.")
            seen[name] = section
    for key, names in (("exact", file.exact), ("up_to_constant", file.up_to_constant or ())):
        for name in (name for name in names if name not in file.equations):
            raise InputError(f"{key}: '{name}' has no equation. {suggest(name, file.equations)}")
    for name, text in file.equations.items():
        if text.count("=") == 1 and not {"<", ">", "!"} & set(text):
            raise InputError(
                f"equations.{name}: has an = sign. Put every term on one side and write that side "
                "only: it equals the source."
            )
