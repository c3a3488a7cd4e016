"""From the content of a case file to a checked `FormulaCase`."""

import copyreg
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from testbench.base.errors import InputError, located, suggest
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


def build_ode_case(name: str, table: dict[str, Any], read: ReadSamples | None) -> FormulaCase:
    file, tables = validate(OdeFile, table), {}
    for key, section in file.tables.items():
        with located(f"tables.{key}"):
            assert read, "no built-in case has tables"
            tables[key] = read(key, section)
    case = assemble(name, file, tables)
    check_exact(case)
    for parameter, values in case.file.compare.items():
        with located(f"compare.{parameter}"):
            for value in values:
                case.with_parameters({parameter: value})
    return case


def assemble(name: str, file: OdeFile, tables: Mapping[str, Table] | None = None) -> FormulaCase:
    of_bodies = body_starts(file)
    states = (*of_bodies, *file.derivatives)
    _check_shape(file, states, of_bodies)
    reader = _Reader(file, states, tables or {})
    with_time = [*reader.parameters, "t", "t0"]
    bodies = mechanics(file, reader.scope, list(reader.parameters))
    derivatives = bodies.derivatives | reader.table("derivatives", file.derivatives)
    starts = reader.table("initial", of_bodies | file.initial, with_time)
    exact = reader.table("exact", file.exact, [*with_time, *map(start_value, states)])
    events = tuple(reader.event(i, event) for i, event in enumerate(file.events, 1))
    if len({event.name for event in events}) < len(events):
        raise InputError("events: two have the same name. Give each its own.")
    slopes = tuple(derivatives[state] for state in states)
    equations = Formulas(states, tuple(reader.parameters), slopes, events, tables or {})
    _check_rests(equations)
    steps = {key: text for key in ("dt", "max_step") if (text := getattr(file, key)) is not None}
    return FormulaCase(
        name=name,
        file=file,
        equations=equations,
        parameters=reader.parameters,
        starts=tuple(starts[state] for state in states),
        ends=(reader.constant("span", file.span[0]), reader.constant("span", file.span[1])),
        exact=tuple(exact[state] for state in states if exact),
        invariants=bodies.invariants | reader.table("invariants", file.invariants),
        breaks=tuple(reader.constant("break_points", text) for text in file.break_points),
        steps={key: reader.constant(key, text) for key, text in steps.items()},
        method=file.method,
    ).checked()


def _rebuilt(
    name: str,
    file: OdeFile,
    tables: Mapping[str, Table],
    method: str | None,
    changes: dict[str, float],
    until: float | None,
) -> FormulaCase:
    case = replace(assemble(name, file, tables), method=method)
    return case.with_parameters(changes).ending_at(until)


# Graph nodes are compared by identity, so a copy is built afresh from the file's content.
copyreg.pickle(
    FormulaCase,
    lambda x: (_rebuilt, (x.name, x.file, x.equations.tables, x.method, dict(x.changes), x.until)),
)


def _check_shape(file: OdeFile, states: tuple[str, ...], of_bodies: Collection[str]) -> None:
    if not states:
        raise InputError('derivatives: is missing. Add [derivatives], with lines such as y = "-y".')
    if len(states) > MAX_STATES:
        raise InputError(f"derivatives: {len(states)} states are over the limit of {MAX_STATES}.")
    if len(file.events) > MAX_EVENTS:
        raise InputError(f"events: {len(file.events)} are over the limit of {MAX_EVENTS}.")
    if len(file.span) != 2:
        raise InputError(
            f"span: has {len(file.span)} numbers. Write [start, end], with points in decimals."
        )
    for name in file.tables.keys() & {*FUNCTIONS, *SHORTHANDS, "piecewise", "sum", "not"}:
        raise InputError(f"tables.{name}: is the name of a function. Rename the table.")
    owners: dict[str, str] = {}
    for section, names in [
        ("bodies", of_bodies),
        ("derivatives", file.derivatives),
        ("parameters", file.parameters),
        ("definitions", file.definitions),
        ("tables", file.tables),
    ]:
        for name in names:
            with located(f"{section}.{name}"):
                check_name(name)
                if owners.setdefault(name, section) != section:
                    raise InputError(f"is also under [{owners[name]}]. Rename one of them.")
    _require_states("initial", file.initial, list(file.derivatives), every=True)
    _require_states("exact", file.exact, states, every=bool(file.exact))
    _require_states("published.final", file.published.final if file.published else {}, states)
    known = ["t", *owners, *file.invariants, *(["energy"] if of_bodies else [])]
    for name in file.units:
        if name not in known:
            raise InputError(f"units.{name}: nothing has that name. {suggest(name, known)}")


def _check_rests(equations: Formulas) -> None:
    for count, event in enumerate(equations.events, 1):
        for i, j in equations.velocity_of.items():
            position, velocity = equations.states[i], equations.states[j]
            if position in event.rest and event.rest.get(velocity) is not ZERO:
                raise InputError(
                    f"events[{count}].rest: holds {position} still. Add {velocity} = 0 to it."
                )


def _require_states(
    section: str, names: Collection[str], states: Collection[str], every: bool = False
) -> None:
    for name in names:
        if name not in states:
            raise InputError(f"{section}.{name}: is not a state. {suggest(name, states)}")
    for state in states if every else ():
        if state not in names:
            raise InputError(f"{section}.{state}: is missing. Add {state} = ... under [{section}].")


class _Reader:
    """Reads formulas in the scope of one file, and names the key of any that is wrong."""

    def __init__(self, file: OdeFile, states: tuple[str, ...], tables: Mapping[str, Table]) -> None:
        self.states = states
        self.parameters, derived = read_parameters(file.parameters)
        self.running = [*states, *self.parameters, "t", "t0"]
        variables = [*self.running, *map(start_value, states)]
        self.scope = TableScope(tables, variables, derived | file.definitions, states)

    def formula(self, key: str, text: str, allowed: Collection[str] | None = None) -> Expr:
        """By default a formula of the running state, which must be fit to compile."""
        with located(key):
            result = self.scope.read(text, self.running if allowed is None else allowed)
            for node in nodes([result]) if allowed is None else ():
                if node.op in OPERATIONS and not OPERATIONS[node.op].compiled:
                    raise InputError(
                        f"{node.op}() is for [exact] and [initial]. Use a number here."
                    )
        return result

    def constant(self, key: str, text: str) -> Expr:
        return self.formula(key, text, self.parameters)

    def table(
        self, section: str, texts: Mapping[str, str], allowed: Collection[str] | None = None
    ) -> dict[str, Expr]:
        return {key: self.formula(f"{section}.{key}", text, allowed) for key, text in texts.items()}

    def event(self, count: int, event: EventSection) -> FormulaEvent:
        key = f"events[{count}]"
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
        rest = self.table(f"{key}.rest", event.rest)
        if rest and not event.set:
            raise InputError(f"{key}.rest: only an event with `set` can accumulate. Add `set`.")
        if "t" in symbols([*rest.values(), when] if rest else []):
            raise InputError(
                f"{key}.rest: nothing can be held still on a moving surface. Remove it."
            )
        changes = self.table(f"{key}.set", event.set)
        return FormulaEvent(
            event.name or event.when, event.direction, event.stop, when, changes, rest
        )
