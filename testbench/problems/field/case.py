"""This module defines a field case: equations in a box, a solution, and the sources it needs.

In a formula "in jet variables", each derivative of a field is a symbol of its own.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError, prefix_errors, require_number, suggest
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ZERO, Expr, nodes, substitute_all, symbols
from testbench.expressions.partials import (
    VARIABLES,
    PartialsScope,
    expand_derivatives,
    jet_formulas,
    jets_in,
)
from testbench.expressions.scope import check_name, read_parameters
from testbench.problems.description import qualified
from testbench.problems.field.fluxes import broken_flux
from testbench.problems.field.interfaces import Interface, envelopes, find_interfaces
from testbench.problems.field.made_up import MEAN_LEVELS, make_up_solution, radius_from_axis
from testbench.problems.field.riemann import RiemannProblem
from testbench.problems.field.schema import FieldFile, read_field_file, read_riemann_problem
from testbench.problems.field.switches import Crossings, find_crossings

SAMPLE_POINT_COUNT = 2000
"""Formulas are evaluated at this many random points, to see that they are finite or nonzero."""
FIRST_INSTANT = 1e-14
"""After this fraction of the span a fan still looks like a jump, and a diffusing step does not."""
MIN_JUMP = 1e-4
"""A field that jumps by less than this fraction of its size has only rounded constants."""


@dataclass(frozen=True, repr=False, eq=False)
class FieldCase:
    """A field case is a system of PDEs with a manufactured solution, for a user's code to solve."""

    name: str
    file: FieldFile
    until: float | None = None
    """A solver stops here, if not at the end of the file's span."""
    changes: Mapping[str, float] = field(default_factory=dict)
    """These parameters were set after the case was written. `file` has their new values."""

    def __repr__(self) -> str:
        return f"<field case {self.name!r}: {', '.join(self.fields)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Graph nodes are compared by identity, so a copy builds its own.
        return FieldCase, (self.name, self.file, self.until, self.changes)

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return qualified(" ".join(self.file.description.split()), self.changes)

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.file.model_dump_json(), self.until)

    @property
    def fields(self) -> list[str]:
        return list(self.file.equations)

    @property
    def variables(self) -> list[str]:
        """Return the coordinates, followed by t unless the case is steady."""
        return [*self.file.axes, "t"] if self.file.span else self.file.axes

    @cached_property
    def parameters(self) -> dict[str, float]:
        return read_parameters(self.file.parameters)[0]

    @cached_property
    def scope(self) -> PartialsScope:
        definitions = read_parameters(self.file.parameters)[1] | self.file.definitions
        return PartialsScope(
            [*VARIABLES, *self.file.axes, *self.parameters, *self.fields], definitions
        )

    @cached_property
    def box(self) -> dict[str, tuple[float, float]]:
        """Return the ends of the domain along each axis."""
        domain = self.file.domain
        return {axis: self._interval(f"domain.{axis}", domain[axis]) for axis in self.file.axes}

    @cached_property
    def span(self) -> tuple[float, float] | None:
        """Return the start and the end in time, or None if the case is steady."""
        if not self.file.span:
            return None
        start, end = self._interval("span", self.file.span)
        return start, end if self.until is None else self.until

    @cached_property
    def equations(self) -> dict[str, Expr]:
        """Return the equations as they were typed, with their derivatives not yet carried out."""
        return self._parse_section("equations", self.file.equations, self.fields)

    @cached_property
    def operators(self) -> dict[str, Expr]:
        """Return the equations in jet variables."""
        operators = {}
        for name, equation in self.equations.items():
            with prefix_errors(f"equations.{name}"):
                operators[name] = expand_derivatives(equation, self.fields)
        return operators

    @cached_property
    def riemann(self) -> RiemannProblem | None:
        """Return the problem in [riemann], if there is one. Its waves run along the first axis."""
        if not (self.file.riemann and self.span):
            return None
        ends = self.box[self.file.axes[0]]
        return read_riemann_problem(self.file.riemann, self._number, ends, self.span[0])

    @cached_property
    def interfaces(self) -> list[Interface]:
        """Return the surfaces across which a coefficient jumps."""
        return find_interfaces(self)

    @cached_property
    def is_discontinuous(self) -> bool:
        """Return whether a given solution jumps at any time, as a Riemann problem's does at first.

        One that is made up jumps only at an interface, where a grid can be put.
        """
        if self.riemann or not self.file.exact:
            return bool(self.riemann)
        exact = list(self.exact.values())
        sizes = np.abs(self.values(exact, self.sample_points)).max(axis=1, keepdims=True)
        surfaces = self.crossings(exact)
        if self.span:  # A jump that opens into a fan is gone by any later time.
            start, end = self.span
            just_after = {**self.parameters, "t": start + FIRST_INSTANT * (end - start)}
            surfaces = [*surfaces, *find_crossings(exact, self.box, just_after)]
        return any((np.abs(surface.jumps(exact)) > MIN_JUMP * sizes).any() for surface in surfaces)

    @cached_property
    def made_up_exact(self) -> dict[str, str]:
        """Return a made-up formula for each field that [exact] leaves out.

        It is about the first of `MEAN_LEVELS` that gives finite sources. If that makes a flux jump
        at an interface, it is shaped so that it does not.
        """
        missing = [name for name in self.fields if name not in self.file.exact]
        if self.riemann or not missing:
            return {}
        make_up = partial(make_up_solution, missing, self._ranges, self.operators, self.parameters)
        for level in MEAN_LEVELS:
            texts = make_up(level)
            if self._has_finite_sources(texts):
                break
        if not (self.interfaces and broken_flux(self, self._solution(texts))):
            return texts
        for shapes in envelopes(
            self, radius_from_axis(self._ranges, self.operators, self.parameters)
        ):
            shaped = make_up(level, shapes)
            if self._has_finite_sources(shaped) and not broken_flux(self, self._solution(shaped)):
                return shaped
        return texts

    @cached_property
    def exact(self) -> dict[str, Expr]:
        """Return the solution for each field, whether given or made up."""
        return self._solution(self.made_up_exact)

    @cached_property
    def sources(self) -> dict[str, Expr]:
        """Return each equation applied to the solution, which is the source that it must equal."""
        if self.riemann:
            return dict.fromkeys(self.fields, ZERO)
        return dict(
            zip(self.fields, self.substitute_exact(list(self.operators.values())), strict=True)
        )

    @cached_property
    def up_to_constant(self) -> list[str]:
        """Return the fields that are known only up to a constant.

        Unless the file says, they are those that act like an incompressible flow's pressure: only
        by their gradient, and not at all in their own equation.
        """
        if self.file.up_to_constant is not None:
            return self.file.up_to_constant
        return [
            name
            for name, own_equation in self.operators.items()
            if not jets_in([own_equation], [name])
            and all(
                len(by) == 1 and "t" not in by for _, by in jets_in(self.operators.values(), [name])
            )
        ]

    @cached_property
    def sample_points(self) -> dict[str, Floats]:
        """Return the coordinates of random points throughout the box and the span."""
        fractions = np.random.default_rng(0).random((len(self._ranges), SAMPLE_POINT_COUNT))
        pairs = zip(self._ranges.items(), fractions, strict=True)
        return {name: low + (high - low) * fraction for (name, (low, high)), fraction in pairs}

    def substitute_exact(self, operators: Sequence[Expr]) -> list[Expr]:
        """Return formulas in jet variables with the solution substituted."""
        return self._substitute(operators, self.exact)

    def values(self, roots: Sequence[Expr], at: Mapping[str, Floats | float]) -> Floats:
        """Return a row for each formula in `roots`, at the coordinates `at`."""
        return evaluate(roots, {**self.parameters, **at})

    def crossings(self, roots: Sequence[Expr]) -> list[Crossings]:
        """Return points on each surface, in the box and the span, where a formula switches."""
        span = {"t": self._ranges["t"]} if self.span else None
        return find_crossings(roots, self.box, self.parameters, span)

    def nudged(self, ulps: int) -> "FieldCase":
        """Return the case unchanged: a user's code has the problem written into it."""
        return self

    def with_parameters(self, values: Mapping[str, float]) -> "FieldCase":
        """Return the case with other values of its parameters."""
        for name, value in values.items():
            if name not in self.parameters:
                raise InputError(f"unknown parameter '{name}'. {suggest(name, self.parameters)}")
            require_number(name, value)
            if not math.isfinite(value):
                raise InputError(f"parameter '{name}' is {value}; give a finite number.")
        texts = self.file.parameters | {name: repr(float(value)) for name, value in values.items()}
        file = self.file.model_copy(update={"parameters": texts})
        return replace(self, file=file, changes={**self.changes, **values}).checked()

    def ending_at(self, until: float | None) -> "FieldCase":
        """Return the case with its span ending at `until`, or unchanged for None."""
        if until is None:
            return self
        require_number("until", until)
        if not self.span:
            raise InputError(f"{self.name} is steady, so it has no until. Leave it out.")
        if not self.span[0] < until < math.inf:
            raise InputError(f"until is {until:g}; give a time after {self.span[0]:g}.")
        return replace(self, until=float(until))

    def checked(self) -> "FieldCase":
        """Return the case, after refusing bad names, unused fields and unfit solutions."""
        _check_names(self.file)
        used = {name for name, _ in jets_in(self.operators.values(), self.fields)}
        for name in self.fields:
            if name not in used:
                raise InputError(
                    f"equations: none has '{name}' in it. Name each equation after one of the "
                    "fields."
                )
        exact, sources = self.exact, self.sources
        self._require_finite({f"exact.{name}:": root for name, root in exact.items()})
        self._require_finite({f"the source of {name}": root for name, root in sources.items()})
        if not self.file.exact:
            self.require_continuous_fluxes()
        elif self.interfaces:
            self.require_continuous_fluxes([interface.crossings for interface in self.interfaces])
        return self

    def require_continuous_fluxes(self, surfaces: Sequence[Crossings] | None = None) -> None:
        """Refuse a solution whose flux jumps on these surfaces, or by default anywhere."""
        fault = None if self.riemann else broken_flux(self, self.exact, surfaces)
        if fault and self.file.exact:
            raise InputError(
                f"exact: {fault}. The source would need a delta function there, so a correct code "
                "would converge to something else. Give a solution whose flux is continuous, or "
                "leave out [exact] to have one made up."
            )
        if fault:
            raise InputError(
                f"equations: no solution could be made up whose flux is continuous: {fault}. Give "
                "one under [exact]."
            )

    def _has_finite_sources(self, made_up: Mapping[str, str]) -> bool:
        sources = self._substitute(list(self.operators.values()), self._solution(made_up))
        return bool(np.isfinite(self.values(sources, self.sample_points)).all())

    def _number(self, text: str) -> float:
        """Return the value of a formula in the parameters."""
        root = expand_derivatives(self.scope.read(text, self.parameters))
        return float(self.values([root], {})[0])

    def _require_finite(self, formulas: Mapping[str, Expr]) -> None:
        """Refuse a formula that is not finite at some sample point. Its key names it."""
        rows = self.values([*formulas.values()], self.sample_points)
        for label, row in zip(formulas, rows, strict=True):
            not_finite = np.flatnonzero(~np.isfinite(row))
            if len(not_finite):
                i = not_finite[0]
                point = ", ".join(
                    f"{axis} = {at[i]:.3g}" for axis, at in self.sample_points.items()
                )
                raise InputError(
                    f"{label} is not finite at {point}. Give an [exact] solution that is smooth "
                    "in the whole box, and that the equations allow."
                )

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        """Return the box, with the file's span as the range of t."""
        span = self.file.span
        return self.box | ({"t": self._interval("span", span)} if span else {})

    def _interval(self, key: str, ends: Sequence[str]) -> tuple[float, float]:
        """Return the values of two ends, of which the first must be the lower."""
        with prefix_errors(key):
            low, high = map(self._number, ends)
            if not 0 < high - low < math.inf:
                raise InputError(f"runs from {low:g} to {high:g}. Give the lower end first.")
        return low, high

    def _parse_section(
        self, key: str, texts: Mapping[str, str], extra_names: Iterable[str]
    ) -> dict[str, Expr]:
        """Parse the formulas under `key`, in the variables, the parameters and `extra_names`."""
        allowed = {*self.variables, *self.parameters, *extra_names}
        formulas = {}
        for name, text in texts.items():
            with prefix_errors(f"{key}.{name}"):
                root = self.scope.resolve(self.scope.parse(text))
                undeclared = symbols([root]) - allowed
                if undeclared:
                    raise _undeclared_error(min(undeclared))
                by = [node.args[1] for node in nodes([root]) if node.op == "d"]
                if any(variable.name not in self.variables for variable in by):
                    raise InputError(f"a derivative must be by {' or '.join(self.variables)}.")
                formulas[name] = root
        return formulas

    @cached_property
    def _given_exact(self) -> dict[str, Expr]:
        texts = self.riemann.formulas(self.file.axes[0]) if self.riemann else self.file.exact
        return self._parse_section("exact", texts, ())

    def _solution(self, made_up: Mapping[str, str]) -> dict[str, Expr]:
        """Return the given and the `made_up` formulas, with their derivatives carried out."""
        formulas = self._given_exact | self._parse_section("exact", made_up, ())
        with prefix_errors("exact"):
            return {name: expand_derivatives(formulas[name]) for name in self.fields}

    def _substitute(self, operators: Sequence[Expr], exact: Mapping[str, Expr]) -> list[Expr]:
        with prefix_errors("exact"):
            return substitute_all(operators, jet_formulas(operators, exact))


def build_field_case(name: str, table: dict[str, Any]) -> FieldCase:
    """Return the case in a file's content. Call it inside `prefix_errors(path)`."""
    return FieldCase(name, read_field_file(table)).checked()


def _undeclared_error(name: str) -> InputError:
    """Return the error for a formula that uses a name which is not available to it."""
    if name == "t":
        advice = "Add span = [0, 1]"
    elif name in VARIABLES:
        advice = "Add it to [domain]"
    else:
        advice = "Put its formula under [definitions]"
    return InputError(f"can't depend on '{name}' here. {advice}.")


def _check_names(file: FieldFile) -> None:
    """Refuse a name that is used twice or has no equation, and an equation with an = sign."""
    for axis in file.domain:
        with prefix_errors(f"domain.{axis}"):
            if axis == "t":
                raise InputError("time is not a part of the box. Put span = [0, 1] at the top.")
            check_name(axis)
    section_of = dict.fromkeys(file.domain, "domain")
    for section in ("parameters", "definitions", "equations"):
        for name in getattr(file, section):
            with prefix_errors(f"{section}.{name}"):
                check_name(name)
                if name in section_of or name in VARIABLES:
                    where = f"in [{section_of[name]}] too" if name in section_of else "a coordinate"
                    raise InputError(f"that name is {where}. Rename it.")
            section_of[name] = section
    for key, names in (("exact", file.exact), ("up_to_constant", file.up_to_constant or ())):
        for name in names:
            if name not in file.equations:
                raise InputError(
                    f"{key}: '{name}' has no equation. {suggest(name, file.equations)}"
                )
    for name, text in file.equations.items():
        if text.count("=") == 1 and not {"<", ">", "!"} & set(text):
            raise InputError(
                f"equations.{name}: has an = sign. Put every term on one side and write that side "
                "only: it equals the source."
            )
