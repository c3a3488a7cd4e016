"""What is asked of one case: by a recipe's entry, a command or a function."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from testbench.adapters.program import DEFAULT_TIMEOUT, Program
from testbench.analysis.cost import DEFAULT_TARGET
from testbench.analysis.order import Claim
from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.jobs import Job
from testbench.base.toml import Number, Positive, Section
from testbench.contracts import Problem, Setting, Study
from testbench.problems.catalogue import AnyCase

Ladder = Annotated[list[Positive], Field(min_length=3, max_length=40)]
Orders = float | Mapping[str, float] | None
UNNAMED = ""
"""The key of an order that is claimed without saying for what."""


def _by_name(order: Any) -> Any:
    return order if isinstance(order, Mapping) else {} if order is None else {UNNAMED: order}


def orders_of(order: Orders) -> dict[str, float]:
    """By name. A user's stepper may be named as it was given, with its file."""
    for value in _by_name(order).values():
        require_positive("order", value)
    return {os.fspath(name).rpartition(".py:")[2]: x for name, x in _by_name(order).items()}


def require_known(orders: Mapping[str, float], names: Sequence[str]) -> None:
    for name in orders.keys() - {UNNAMED, *names}:
        raise InputError(f"order: nothing here is called '{name}'. {suggest(name, names)}")


class Choices(Section):
    """What may be chosen for all of a recipe's cases, and again for one of them."""

    methods: list[str] | None = None
    schemes: list[str] | None = None
    studies: list[Study] | None = None
    order: Annotated[dict[str, Positive], BeforeValidator(_by_name)] = Field(default_factory=dict)
    form: str | None = None
    within: Positive | None = None
    steps: Ladder | None = None
    tolerances: Ladder | None = None
    spacings: Ladder | None = None
    energy_dt: Positive | None = None
    energy_until: Number | None = None
    target_error: Positive = DEFAULT_TARGET
    full: bool = False
    averages: bool = False

    @property
    def chosen(self) -> tuple[Study, ...]:
        return tuple(self.studies or get_args(Study))

    def claim(self, *names: str) -> Claim | None:
        """The user's, under the first of these names that has one."""
        orders = orders_of(self.order)
        return next((Claim(orders[name]) for name in names if name in orders), None)


@dataclass(frozen=True)
class Request:
    case: AnyCase
    choices: Choices = field(default_factory=Choices)
    methods: Sequence[Any] = ()
    """Methods or schemes, in place of the choices' own."""
    program: Program | None = None
    tables: Sequence[Any] = ()
    """Paths, or tables that are in memory."""
    own: Setting | None = None
    """For following the invariants, in place of the choices' own."""
    name: str = ""
    version: str = ""
    """Like `name`, of its program, its tables or its only method."""
    scenario: str = ""
    timeout: float = DEFAULT_TIMEOUT
    """On each run of a user's Python."""

    @property
    def joins(self) -> bool:
        """Whether it is one solver, to be shown beside any others of its case."""
        return bool(self.program or self.tables or self.name)


@dataclass(frozen=True)
class Subject:
    """A request made ready to run."""

    problem: Problem
    experiments: Mapping[Any, Sequence[Study]]
    """Each `Experiment`, with the studies that are chosen for it."""
    description: Job
    """What the problem is, for a report."""
    evidence: list[Job]
    """What else a report shows of it."""
    unsuitable: dict[str, str]
    target: float
    scenario: str = ""
    parts: Sequence[str] = ()
    """What else an order may be claimed for, besides an experiment or an axis."""
