"""The keys of an ODE case file."""

from typing import Annotated, Literal

from pydantic import Field

from testbench.base.toml import Formula, Number, Positive, Section
from testbench.expressions.tables import Between

MAX_STATES = 300
"""In formulas. A Python function may have more, and is then a large case."""
MAX_FUNCTION_STATES = 100_000
MAX_DENSE = 2000
"""States of a Jacobian whose sparsity is not known. Its LU factors take about a second."""
MANY = 30
"""More states than this are not looked at one by one; with no names, they are a grid's."""
MAX_EVENTS = 100
MAX_BODIES = 20
MAX_TABLES, MAX_TABLE_ROWS = 50, 1_000_000

Formulas = dict[str, Formula]


class EventSection(Section):
    when: Formula
    name: str = ""
    direction: Literal["rising", "falling", "either"] = "either"
    stop: bool = False
    set: Formulas = Field(default_factory=dict)
    rest: Formulas = Field(default_factory=dict)


class BodySection(Section):
    mass: Formula
    position: Annotated[list[Formula], Field(min_length=1, max_length=3)]
    velocity: list[Formula]


class TableSection(Section):
    file: str
    column: Formula | None = None
    between: Between = "linear"


class PublishedSection(Section):
    credit: str
    final: dict[str, Number]


class OdeFile(Section):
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
    initial: Formulas = Field(default_factory=dict)
    exact: Formulas = Field(default_factory=dict)
    invariants: Formulas = Field(default_factory=dict)
    events: list[EventSection] = Field(default_factory=list)
    compare: dict[str, Annotated[list[Number], Field(max_length=12)]] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    published: PublishedSection | None = None
