"""This module defines the keys of an ODE case file, and the limits on a case's size."""

from typing import Annotated, Literal

from pydantic import Field

from testbench.base.toml import Formula, Number, Positive, Section
from testbench.expressions.tables import Between

MAX_STATES = 300
"""A case in formulas may have this many states. A Python case with more is called large."""
MAX_FUNCTION_STATES = 100_000
"""A case in Python may have this many states."""
MAX_DENSE_STATES = 2000
"""A Jacobian of unknown sparsity may have this many states. Its LU factors take about a second."""
MAX_LISTED_STATES = 30
"""More states than this are not looked at one by one. If unnamed, they count as a grid's."""
MAX_EVENTS = 100
"""A case may have this many events."""
MAX_BODIES = 20
"""A case may have this many bodies, whose forces are written out for every pair."""
MAX_TABLES = 50
"""A case may have this many tables."""
MAX_TABLE_ROWS = 1_000_000
"""A table may have this many rows."""

Formulas = dict[str, Formula]


class EventSection(Section):
    """This is one entry of [[events]]."""

    when: Formula
    name: str = ""
    direction: Literal["rising", "falling", "either"] = "either"
    stop: bool = False
    set: Formulas = Field(default_factory=dict)
    rest: Formulas = Field(default_factory=dict)


class BodySection(Section):
    """This is one entry of [bodies]."""

    mass: Formula
    position: Annotated[list[Formula], Field(min_length=1, max_length=3)]
    velocity: list[Formula]


class TableSection(Section):
    """This is one entry of [tables]."""

    file: str
    column: Formula | None = None
    between: Between = "linear"


class PublishedSection(Section):
    """This is [published], which gives final states from the literature."""

    credit: str
    final: dict[str, Number]


class OdeFile(Section):
    """This is the content of an ODE case file, with its formulas still as text."""

    title: str = ""
    description: str = ""
    credit: str = ""
    span: list[Formula]
    method: str | None = None
    dt: Formula | None = None
    rtol: Positive | None = None
    atol: Positive | None = None
    max_step: Formula | None = None
    break_points: Annotated[list[Formula], Field(max_length=10_000)] = Field(default_factory=list)
    pair_potential: Formula | None = None
    parameters: Formulas = Field(default_factory=dict)
    definitions: Formulas = Field(default_factory=dict)
    tables: Annotated[dict[str, TableSection], Field(max_length=MAX_TABLES)] = Field(
        default_factory=dict
    )
    bodies: dict[str, BodySection] = Field(default_factory=dict)
    derivatives: Formulas = Field(default_factory=dict)
    constraints: Formulas = Field(default_factory=dict)
    initial: Formulas = Field(default_factory=dict)
    exact: Formulas = Field(default_factory=dict)
    invariants: Formulas = Field(default_factory=dict)
    events: list[EventSection] = Field(default_factory=list)
    compare: dict[str, Annotated[list[Number], Field(max_length=12)]] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    published: PublishedSection | None = None
