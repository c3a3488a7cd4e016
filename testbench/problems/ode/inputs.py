"""This module parses the tables in a case's formulas, and finds the times of their kinks."""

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

SCAN_POINTS = 2**14 + 1
"""A table's argument is first sampled at this many times.

It may turn back, but not many times between two of them.
"""
MAX_KINKS = 4_000_000
"""Each kink is a break point, so a table that gives more than this is refused."""


class TableScope(Scope):
    """The formulas of this scope may call the tables by name."""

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
        return _TableParser(text, self.states, self.tables).parse_all()


class _TableParser(Parser):
    """This parser reads a table's name, with one argument in brackets, as a lookup."""

    def __init__(self, text: str, states: Collection[str], tables: Mapping[str, Table]) -> None:
        super().__init__(text, states)
        self.tables = tables

    def operand(self) -> Expr:
        """Parse a table's lookup if one comes next, and otherwise an ordinary operand."""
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
        return self.tables[name].called_with(argument)

    def call(self, name: str) -> Expr:
        """Parse a function's call, but refuse an unknown name that is close to a table's."""
        known = (
            name in FUNCTIONS or name in SHORTHANDS or name in (*self.states, "sum", "piecewise")
        )
        if not known:
            similar = difflib.get_close_matches(name, self.tables, n=1, cutoff=0.75)
            if similar:
                raise InputError(f"unknown table '{name}'. Did you mean '{similar[0]}'?")
        return super().call(name)


@lru_cache(maxsize=8)
def kink_times(
    node: Expr, constants: tuple[tuple[str, float], ...], span: tuple[float, float]
) -> Floats:
    """Return the times in the span at which a table's argument, a formula in t, passes a sample."""
    table = table_in(node)
    argument = node.args[0]
    start, end = sorted(span)
    if argument.name == "t":
        return table.knots[(start <= table.knots) & (table.knots <= end)]

    def table_interval(t: Floats) -> Floats:
        values = evaluate([argument], dict(constants, t=t))[0]
        return np.searchsorted(table.knots, values, "right")

    grid = np.linspace(start, end, SCAN_POINTS)
    on_grid = table_interval(grid)
    low, high = grid[:-1], grid[1:]
    low_interval, high_interval = on_grid[:-1], on_grid[1:]
    kinks = []
    while len(low):  # bisect every interval that holds a kink, down to the last bit
        has_kink = low_interval != high_interval
        low = low[has_kink]
        high = high[has_kink]
        low_interval = low_interval[has_kink]
        high_interval = high_interval[has_kink]
        if len(low) > MAX_KINKS:
            raise InputError(
                f"tables.{table.name}: the argument crosses a sample more than {MAX_KINKS:,} "
                "times. Use fewer rows or a shorter span."
            )
        middle = (low + high) / 2
        can_split = (low < middle) & (middle < high) & (high - low > 1e-20 * (end - start))
        kinks.append(high[~can_split])
        low, middle, high, low_interval, high_interval = (
            array[can_split] for array in (low, middle, high, low_interval, high_interval)
        )
        middle_interval = table_interval(middle)
        low, high = np.c_[low, middle].ravel(), np.c_[middle, high].ravel()
        low_interval = np.c_[low_interval, middle_interval].ravel()
        high_interval = np.c_[middle_interval, high_interval].ravel()
    return np.unique(np.concatenate(kinks))
