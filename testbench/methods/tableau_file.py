"""A user's Butcher tableau, from a TOML file."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from testbench.base.errors import InputError, located
from testbench.base.toml import Formula, Section, read_toml, validate
from testbench.expressions.scope import Scope
from testbench.methods.rules import Control, Method, Tableau, padded
from testbench.methods.trees import MAX_ORDER, attained_order, first_failure

MAX_STAGES = 40

Order = Annotated[int, Field(ge=1, le=MAX_ORDER)]
Row = Annotated[list[Formula], Field(max_length=MAX_STAGES)]


class TableauFile(Section):
    name: str = ""
    order: Order
    a: Annotated[list[Row], Field(max_length=MAX_STAGES)]
    b: Row
    c: Row | None = None
    b_embedded: Row | None = None


def load_tableau(path: Path) -> Method:
    table = read_toml(path)
    if "A" in table and "a" not in table:  # as textbooks write it
        table["a"] = table.pop("A")
    with located(path):
        file = validate(TableauFile, table)
        tableau = _tableau(file)
        if failure := first_failure(tableau.a, tableau.b, tableau.c, file.order):
            raise InputError(
                f"order: is {file.order}, but the tableau has order {failure.order - 1}: "
                f"{failure}. Correct the order or the coefficients; give fractions, as in "
                '"1/6", or at least ten digits.'
            )
    control = Control() if tableau.errors else None
    return Method(file.name or path.stem, "user", file.order, tableau, str(path), control)


def _tableau(file: TableauFile) -> Tableau:
    stages = len(file.b)
    rows = [_numbers(f"a[{i}]", row) for i, row in enumerate(file.a, 1)]
    if len(rows) == stages - 1:  # an explicit method's empty first row is often left out
        rows.insert(0, [])
    if not stages or len(rows) != stages or max(map(len, rows)) > stages:
        raise InputError(f"a: b has {stages} weights, so give {stages} rows of at most {stages}.")
    weights = _numbers("b", file.b)
    times = [] if file.c is None else _numbers("c", file.c, stages)
    plain = Tableau(rows, weights, times)
    if file.b_embedded is None:
        return plain

    embedded = padded([_numbers("b_embedded", file.b_embedded, stages)], stages)[0]
    order = attained_order(plain.a, embedded, plain.c)
    if plain.implicit:
        raise InputError("b_embedded: an implicit tableau takes fixed steps only. Remove it.")
    if order == 0 or np.allclose(embedded, plain.b, rtol=0, atol=1e-12):
        raise InputError("b_embedded: give the weights of a second method; they add up to 1.")
    return Tableau(rows, weights, times, [(plain.b - embedded).tolist()], min(order, file.order))


def _numbers(key: str, texts: list[str], count: int | None = None) -> list[float]:
    with located(key):
        if count not in (None, len(texts)):
            raise InputError(f"has {len(texts)} entries; give {count}, one a stage.")
        return [Scope(()).read(text).value for text in texts]
