"""This module defines the file of a field case, and writes out what its [riemann] stands for."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.toml import Formula, Section, validate
from testbench.problems.field.riemann import SYSTEMS, RiemannProblem, SystemName, check_state

MAX_FIELDS = 50
"""A case may have this many fields, each with its equation."""
MAX_AXES = 3
"""A box has at most this many coordinates."""
MAX_STATE_SIZE = 1e50
"""The numbers of a Riemann problem are under this, so that their powers do not overflow."""

Ends = Annotated[list[Formula], Field(min_length=2, max_length=2)]
Formulas = dict[str, Formula]


class RiemannSection(Section):
    """This is [riemann], which stands for the [equations] and the [exact] of a Riemann problem."""

    system: SystemName
    gamma: Formula | None = None
    g: Formula | None = None
    at: Formula
    left: Formulas
    right: Formulas


class FieldFile(Section):
    """This is the content of a field case file, with its formulas still as text."""

    title: str = ""
    description: str = ""
    credit: str = ""
    span: Ends | None = None
    up_to_constant: list[str] | None = None
    domain: dict[str, Ends]
    parameters: Formulas = Field(default_factory=dict)
    definitions: Formulas = Field(default_factory=dict)
    equations: Annotated[Formulas, Field(max_length=MAX_FIELDS)] = Field(default_factory=dict)
    exact: Formulas = Field(default_factory=dict)
    riemann: RiemannSection | None = None

    @property
    def axes(self) -> list[str]:
        """Return the coordinates in the file's order, except that x, y and z keep their own."""
        return sorted(self.domain) if self.domain.keys() <= {*"xyz"} else list(self.domain)


def read_field_file(table: dict[str, Any]) -> FieldFile:
    """Return a file's content. [riemann] gives it equations, and γ or g as a parameter."""
    file = validate(FieldFile, table)
    if not 1 <= len(file.domain) <= MAX_AXES:
        raise InputError(
            f"domain: has {len(file.domain)} coordinates. Give one to three, as in x = [0, 1]."
        )
    if not file.riemann:
        if not file.equations:
            raise InputError("equations: is missing or empty. Add one for each field.")
        return file
    for key in ("equations", "exact", "up_to_constant"):
        if getattr(file, key):
            raise InputError(f"{key}: does not go with [riemann], which sets it. Leave it out.")
    if not file.span:
        raise InputError(
            "span: is missing, and [riemann] needs it. Add span = [0, 0.2] at the top."
        )
    system = SYSTEMS[file.riemann.system]
    equations = {
        name: f"d({density}, t) + d({flux}, {file.axes[0]})"
        for name, (density, flux) in zip(system.fields, system.laws, strict=True)
    }
    parameters = file.parameters | _constant_as_parameter(file.riemann, file)
    return file.model_copy(update={"equations": equations, "parameters": parameters})


def _constant_as_parameter(section: RiemannSection, file: FieldFile) -> dict[str, str]:
    """Return γ or g by its name, unless the system has neither or the file defines it already."""
    system = SYSTEMS[section.system]
    given = section.model_dump(include={"gamma", "g"}, exclude_none=True)
    if foreign := sorted(given.keys() - {system.constant}):
        raise InputError(f"riemann.{foreign[0]}: is not for {section.system}. Leave it out.")
    name = system.constant
    if name is None:
        return {}
    if name not in file.parameters | file.definitions:
        return {name: given.get(name, repr(system.default))}
    if given.get(name, name) != name:
        raise InputError(f"riemann.{name}: is defined elsewhere in the file too. Give it once.")
    return {}


def read_riemann_problem(
    section: RiemannSection, value_of: Callable[[str], float], ends: tuple[float, float], t0: float
) -> RiemannProblem:
    """Return the problem in [riemann], given its box's `ends` and the value of any formula."""
    system = SYSTEMS[section.system]

    def number(key: str, text: str) -> float:
        with prefix_errors(f"riemann.{key}"):
            value = value_of(text)
            if value and not 1 / MAX_STATE_SIZE < abs(value) < MAX_STATE_SIZE:
                raise InputError(f"is {value:g}. Give 0, or a size from 1e-50 to 1e50.")
        return value

    def state(side: str, texts: dict[str, str]) -> dict[str, float]:
        with prefix_errors(f"riemann.{side}"):
            if unknown := sorted(texts.keys() - {*system.fields}):
                raise InputError(
                    f"unknown key '{unknown[0]}'. {suggest(unknown[0], system.fields)}"
                )
            if missing := [name for name in system.fields if name not in texts]:
                raise InputError(f"has no {missing[0]}. Give {', '.join(system.fields)}.")
        values = {name: number(f"{side}.{name}", texts[name]) for name in system.fields}
        with prefix_errors(f"riemann.{side}"):
            check_state(section.system, values)
        return values

    left, right = state("left", section.left), state("right", section.right)
    if left == right or (len(left) > 1 and not (left[system.fields[0]] or right[system.fields[0]])):
        raise InputError("riemann: left and right are the same, so there is no wave. Change one.")
    at = number("at", section.at)
    if not ends[0] < at < ends[1]:
        raise InputError(f"riemann.at: is {at:g}. Put it between {ends[0]:g} and {ends[1]:g}.")
    constant = number(system.constant, system.constant) if system.constant else 0.0
    if system.constant and not constant > system.lowest:
        raise InputError(
            f"riemann.{system.constant}: is {constant:g}; give over {system.lowest:g}."
        )
    return RiemannProblem(section.system, left, right, at, constant, t0)
