"""A user's Butcher tableau is read from a TOML file, and checked against its claimed order."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from testbench.base.errors import InputError, prefix_errors
from testbench.base.toml import Formula, Section, read_toml, validate
from testbench.expressions.scope import Scope
from testbench.methods.rules import Control, Method, Tableau, padded
from testbench.methods.trees import MAX_ORDER, attained_order, first_failure

MAX_STAGES = 40
"""A tableau with more stages is refused."""

Order = Annotated[int, Field(ge=1, le=MAX_ORDER)]
Row = Annotated[list[Formula], Field(max_length=MAX_STAGES)]


class TableauFile(Section):
    """The keys of a tableau file. Each coefficient is a number or a constant expression."""

    name: str = ""
    order: Order
    a: Annotated[list[Row], Field(max_length=MAX_STAGES)]
    b: Row
    c: Row | None = None
    b_embedded: Row | None = None


def load_tableau(path: Path) -> Method:
    """Return the method in a tableau file, or refuse it if it misses the order that it claims."""
    table = read_toml(path)
    if "A" in table and "a" not in table:  # Textbooks write the matrix with a capital.
        table["a"] = table.pop("A")
    with prefix_errors(path):
        file = validate(TableauFile, table)
        tableau = _build_tableau(file)
        if failure := first_failure(tableau.a, tableau.b, tableau.c, file.order):
            raise InputError(
                f"order: is {file.order}, but the tableau has order {failure.order - 1}: "
                f"{failure}. Correct the order or the coefficients; give fractions, as in "
                '"1/6", or at least ten digits.'
            )
    control = Control() if tableau.errors else None
    return Method(file.name or path.stem, "user", file.order, tableau, str(path), control)


def _build_tableau(file: TableauFile) -> Tableau:
    """Evaluate the coefficients, and check their shapes and any embedded method."""
    stages = len(file.b)
    rows = [_evaluate_row(f"a[{i}]", row) for i, row in enumerate(file.a, 1)]
    if len(rows) == stages - 1:  # An explicit method's empty first row is often left out.
        rows.insert(0, [])
    if not stages or len(rows) != stages or max(map(len, rows)) > stages:
        raise InputError(f"a: b has {stages} weights, so give {stages} rows of at most {stages}.")
    weights = _evaluate_row("b", file.b)
    times = [] if file.c is None else _evaluate_row("c", file.c, stages)
    without_estimate = Tableau(rows, weights, times)
    if file.b_embedded is None:
        return without_estimate

    embedded = padded([_evaluate_row("b_embedded", file.b_embedded, stages)], stages)[0]
    embedded_order = attained_order(without_estimate.a, embedded, without_estimate.c)
    if without_estimate.implicit:
        raise InputError("b_embedded: an implicit tableau takes fixed steps only. Remove it.")
    if embedded_order == 0 or np.allclose(embedded, without_estimate.b, rtol=0, atol=1e-12):
        raise InputError("b_embedded: give the weights of a second method; they add up to 1.")
    error_weights = (without_estimate.b - embedded).tolist()
    return Tableau(rows, weights, times, [error_weights], min(embedded_order, file.order))


def _evaluate_row(key: str, texts: list[str], count: int | None = None) -> list[float]:
    """Return the values of a row of coefficients, which must have `count` entries if given."""
    with prefix_errors(key):
        if count is not None and len(texts) != count:
            raise InputError(f"has {len(texts)} entries; give {count}, one for each stage.")
        return [Scope(()).read(text).value for text in texts]
