"""This module builds a checked `FormulaCase` from the content of a case file."""

import copyreg
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.toml import validate
from testbench.expressions.graph import ZERO, Expr, nodes, symbols
from testbench.expressions.operations import COMPARISONS, FUNCTIONS, OPERATIONS, SHORTHANDS
from testbench.expressions.parser import start_value
from testbench.expressions.scope import check_name, read_parameters
from testbench.expressions.tables import Table
from testbench.problems.ode.bodies import body_starts, mechanics
from testbench.problems.ode.exact import check_exact
from testbench.problems.ode.formulas import FormulaCase, FormulaEvent, Formulas
from testbench.problems.ode.inputs import TableScope
from testbench.problems.ode.schema import (
    MAX_EVENTS,
    MAX_STATES,
    EventSection,
    OdeFile,
    TableSection,
)

ReadSamples = Callable[[str, TableSection], Table]
"""Given a table's name and its section, this reads the samples from the table's file."""


def build_ode_case(name: str, table: dict[str, Any], read: ReadSamples | None) -> FormulaCase:
    """Return the case in a parsed TOML file, after checking its exact solution and comparisons."""
    file = validate(OdeFile, table)
    tables = {}
    for key, section in file.tables.items():
        with prefix_errors(f"tables.{key}"):
            assert read, "no built-in case has tables"
            tables[key] = read(key, section)
    case = assemble(name, file, tables)
    check_exact(case)
    for parameter, values in case.file.compare.items():
        with prefix_errors(f"compare.{parameter}"):
            for value in values:
                case.with_parameters({parameter: value})
    return case


def assemble(name: str, file: OdeFile, tables: Mapping[str, Table] | None = None) -> FormulaCase:
    """Parse the formulas of a validated case file, and put them together as a case."""
    body_initials = body_starts(file)
    states = (*body_initials, *file.derivatives, *file.constraints)
    _check_structure(file, states, body_initials)
    reader = _FormulaReader(file, states, tables or {})
    initial_variables = [*reader.parameters, "t", "t0"]
    bodies = mechanics(file, reader.scope, list(reader.parameters))
    derivatives = bodies.derivatives | reader.section("derivatives", file.derivatives)
    constraints = reader.section("constraints", file.constraints)
    starts = reader.section("initial", body_initials | file.initial, initial_variables)
    exact = reader.section("exact", file.exact, [*initial_variables, *map(start_value, states)])
    events = tuple(reader.event(i, event) for i, event in enumerate(file.events, 1))
    if len({event.name for event in events}) < len(events):
        raise InputError("events: two events have the same name. Give each its own.")
    right_hand_sides = tuple(map((derivatives | constraints).__getitem__, states))
    equations = Formulas(
        states, tuple(reader.parameters), right_hand_sides, events, tables or {}, tuple(constraints)
    )
    _check_constraints(file, equations)
    _check_rest_states(equations)
    step_keys = {"dt": file.dt, "max_step": file.max_step}
    steps = {key: text for key, text in step_keys.items() if text is not None}
    case = FormulaCase(
        name=name,
        file=file,
        equations=equations,
        parameters=reader.parameters,
        starts=tuple(starts[state] for state in states),
        ends=(reader.constant("span", file.span[0]), reader.constant("span", file.span[1])),
        exact=tuple(exact[state] for state in states) if exact else (),
        invariants=constraints | bodies.invariants | reader.section("invariants", file.invariants),
        constraints=tuple(constraints),
        breaks=tuple(reader.constant("break_points", text) for text in file.break_points),
        steps={key: reader.constant(key, text) for key, text in steps.items()},
        method=file.method,
    ).checked()
    if not constraints:
        return case
    return case.with_mass(np.diag([float(state in derivatives) for state in states]))


def _rebuild_case(
    name: str,
    file: OdeFile,
    tables: Mapping[str, Table],
    method: str | None,
    changes: dict[str, float],
    until: float | None,
) -> FormulaCase:
    """Build a pickled case again, with the changes that had been made to it."""
    case = replace(assemble(name, file, tables), method=method)
    return case.with_parameters(changes).ending_at(until)


def _reduce_case(case: FormulaCase) -> tuple[Callable[..., FormulaCase], tuple[object, ...]]:
    """Pickle a case as the content of its file, because graph nodes are compared by identity."""
    tables = case.equations.tables
    return _rebuild_case, (
        case.name,
        case.file,
        tables,
        case.method,
        dict(case.changes),
        case.until,
    )


copyreg.pickle(FormulaCase, _reduce_case)


def _check_structure(
    file: OdeFile, states: tuple[str, ...], body_initials: Collection[str]
) -> None:
    """Check a file's sizes and names, before any of its formulas is read."""
    if not states:
        raise InputError('derivatives: is missing. Add [derivatives], with lines such as y = "-y".')
    if len(states) > MAX_STATES:
        raise InputError(f"derivatives: {len(states)} states are over the limit of {MAX_STATES}.")
    if len(file.events) > MAX_EVENTS:
        raise InputError(f"events: {len(file.events)} events are over the limit of {MAX_EVENTS}.")
    if len(file.span) != 2:
        raise InputError(
            f"span: has {len(file.span)} numbers. Write [start, end], with points in decimals."
        )
    function_names = {*FUNCTIONS, *SHORTHANDS, "piecewise", "sum", "not"}
    for name in file.tables:
        if name in function_names:
            raise InputError(f"tables.{name}: is the name of a function. Rename the table.")
    section_of: dict[str, str] = {}
    for section, names in [
        ("bodies", body_initials),
        ("derivatives", file.derivatives),
        ("constraints", file.constraints),
        ("parameters", file.parameters),
        ("definitions", file.definitions),
        ("tables", file.tables),
    ]:
        for name in names:
            with prefix_errors(f"{section}.{name}"):
                check_name(name)
                if section_of.setdefault(name, section) != section:
                    raise InputError(f"is also under [{section_of[name]}]. Rename one of them.")
    _require_states(
        "initial", file.initial, [*file.derivatives, *file.constraints], require_all=True
    )
    _require_states("exact", file.exact, states, require_all=bool(file.exact))
    _require_states("published.final", file.published.final if file.published else {}, states)
    known = ["t", *section_of, *file.invariants]
    if body_initials:
        known.append("energy")
    for name in file.units:
        if name not in known:
            raise InputError(f"units.{name}: nothing has that name. {suggest(name, known)}")


def _check_constraints(file: OdeFile, equations: Formulas) -> None:
    """Refuse a constraint that can determine nothing, and what a DAE can't be combined with."""
    formulas = dict(zip(equations.states, equations.derivatives, strict=True))
    for name in file.constraints:
        if formulas[name].op in (*COMPARISONS, "and", "or", "not"):
            raise InputError(
                f"constraints.{name}: is a condition. Give a quantity that is zero: for x = y, "
                'write "x - y".'
            )
        if name not in symbols(equations.derivatives):
            raise InputError(
                f"constraints.{name}: no equation uses {name}, so nothing determines it. Name each "
                "constraint after its unknown, such as the multiplier of its force."
            )
        if name in file.invariants:
            raise InputError(
                f"invariants.{name}: is also under [constraints]. Rename the invariant."
            )
    for number, event in enumerate(equations.events, 1):
        if event.set and file.constraints:
            raise InputError(
                f"events[{number}].set: a DAE's states can't be reset, as they would leave its "
                "constraints. Stop at the event, and start another run from there."
            )


def _check_rest_states(equations: Formulas) -> None:
    """Refuse an event whose `rest` holds a position still without setting its velocity to zero."""
    for number, event in enumerate(equations.events, 1):
        for i, j in equations.velocity_of.items():
            position, velocity = equations.states[i], equations.states[j]
            if position in event.rest and event.rest.get(velocity) is not ZERO:
                raise InputError(
                    f"events[{number}].rest: holds {position} still. Add {velocity} = 0 to it."
                )


def _require_states(
    section: str, names: Collection[str], states: Collection[str], require_all: bool = False
) -> None:
    """Refuse a key that is not a state, and with `require_all` a state that has no key."""
    for name in names:
        if name not in states:
            raise InputError(f"{section}.{name}: is not a state. {suggest(name, states)}")
    if not require_all:
        return
    for state in states:
        if state not in names:
            raise InputError(f"{section}.{state}: is missing. Add {state} = ... under [{section}].")


class _FormulaReader:
    """A reader of the formulas in one file, whose errors name the key at fault."""

    def __init__(self, file: OdeFile, states: tuple[str, ...], tables: Mapping[str, Table]) -> None:
        self.states = states
        self.parameters, derived = read_parameters(file.parameters)
        self.run_time_variables = [*states, *self.parameters, "t", "t0"]
        variables = [*self.run_time_variables, *map(start_value, states)]
        self.scope = TableScope(tables, variables, derived | file.definitions, states)

    def formula(self, key: str, text: str, allowed: Collection[str] | None = None) -> Expr:
        """Read a formula in the `allowed` variables.

        By default it is a formula that is evaluated during a run, so it must also be compilable.
        """
        with prefix_errors(key):
            if allowed is not None:
                return self.scope.read(text, allowed)
            result = self.scope.read(text, self.run_time_variables)
            for node in nodes([result]):
                if node.op in OPERATIONS and not OPERATIONS[node.op].compiled:
                    raise InputError(
                        f"{node.op}() is for [exact] and [initial]. Use a number here."
                    )
        return result

    def constant(self, key: str, text: str) -> Expr:
        """Read a formula that may depend only on the parameters."""
        return self.formula(key, text, self.parameters)

    def section(
        self, section: str, texts: Mapping[str, str], allowed: Collection[str] | None = None
    ) -> dict[str, Expr]:
        """Read every formula in a section, and return them by key."""
        return {key: self.formula(f"{section}.{key}", text, allowed) for key, text in texts.items()}

    def event(self, number: int, event: EventSection) -> FormulaEvent:
        """Read and check an event. Events are numbered from 1."""
        key = f"events[{number}]"
        _require_states(f"{key}.set", event.set, self.states)
        _require_states(f"{key}.rest", event.rest, self.states)
        when = self.formula(f"{key}.when", event.when)
        if when.op in (*COMPARISONS, "and", "or", "not"):
            raise InputError(
                f"{key}.when: is a condition. Give a quantity that crosses zero, and a direction: "
                'for y < 1, when = "y - 1" and direction = "falling".'
            )
        if not symbols([when]) & {"t", *self.states}:
            raise InputError(f"{key}.when: never changes. Make it depend on t or on a state.")
        rest = self.section(f"{key}.rest", event.rest)
        if rest and not event.set:
            raise InputError(f"{key}.rest: only an event with `set` can accumulate. Add `set`.")
        if rest and "t" in symbols([*rest.values(), when]):
            raise InputError(
                f"{key}.rest: nothing can be held still on a moving surface. Remove it."
            )
        changes = self.section(f"{key}.set", event.set)
        return FormulaEvent(
            event.name or event.when, event.direction, event.stop, when, changes, rest
        )
