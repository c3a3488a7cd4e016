"""The tables in a case's formulas: how they are written, and where their kinks fall in time."""

import difflib
from collections.abc import Collection, Mapping
from functools import lru_cache

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import Expr
from testbench.expressions.operations import FUNCTIONS, SHORTHANDS
from testbench.expressions.parser import Parser
from testbench.expressions.scope import Scope
from testbench.expressions.tables import Table, table_in

GRID = 2**14 + 1
"""Times at which an argument is sampled first. It may turn back, but not many times in between."""
MOST_KINKS = 4_000_000


class TableScope(Scope):
    """Its formulas may call the tables by name."""

    def __init__(
        self,
        tables: Mapping[str, Table],
        variables: Collection[str],
        definitions: Mapping[str, str],
        states: Collection[str],
    ) -> None:
        self.tables = tables
        super().__init__(variables, definitions, states=states)

    def parse(self, text: str) -> Expr:
        return _TableParser(text, self.states, self.tables).whole()


class _TableParser(Parser):
    def __init__(self, text: str, states: Collection[str], tables: Mapping[str, Table]) -> None:
        super().__init__(text, states)
        self.tables = tables

    def operand(self) -> Expr:
        name = self.next.text
        if name not in self.tables:
            return super().operand()
        self.take()
        if not self.accept("("):
            raise InputError(f"'{name}' is a table. Give it its argument, as in {name}(t).")
        argument = self.expression()
        if self.next.text == ",":
            raise InputError(f"{name}() takes one argument.")
        self.expect(")")
        return self.tables[name].of(argument)

    def call(self, name: str) -> Expr:
        known = (
            name in FUNCTIONS or name in SHORTHANDS or name in (*self.states, "sum", "piecewise")
        )
        for meant in [] if known else difflib.get_close_matches(name, self.tables, 1, 0.75):
            raise InputError(f"unknown table '{name}'. Did you mean '{meant}'?")
        return super().call(name)


@lru_cache(maxsize=8)
def kink_times(
    node: Expr, constants: tuple[tuple[str, float], ...], span: tuple[float, float]
) -> Floats:
    """The times inside the span at which a table's argument, a formula in t, passes a sample."""
    table, argument, (start, end) = table_in(node), node.args[0], sorted(span)
    if argument.name == "t":
        return table.knots[(start <= table.knots) & (table.knots <= end)]

    def cells(t: Floats) -> Floats:
        x = evaluate([argument], dict(constants, t=t))[0]
        return np.searchsorted(table.knots, x, "right")

    grid = np.linspace(start, end, GRID)
    on_grid = cells(grid)
    low, high, below, above = grid[:-1], grid[1:], on_grid[:-1], on_grid[1:]
    found = []
    while len(low):  # halve every interval that holds a kink, down to the last bit
        holds = below != above
        low, high, below, above = low[holds], high[holds], below[holds], above[holds]
        if len(low) > MOST_KINKS:
            raise InputError(
                f"tables.{table.name}: its samples are passed over {MOST_KINKS:,} times. Use fewer "
                "rows or a shorter span."
            )
        middle = (low + high) / 2
        wide = (low < middle) & (middle < high) & (high - low > 1e-20 * (end - start))
        found.append(high[~wide])
        low, middle, high, below, above = (x[wide] for x in (low, middle, high, below, above))
        between = cells(middle)
        low, high = np.c_[low, middle].ravel(), np.c_[middle, high].ravel()
        below, above = np.c_[below, between].ravel(), np.c_[between, above].ravel()
    return np.unique(np.concatenate(found))
