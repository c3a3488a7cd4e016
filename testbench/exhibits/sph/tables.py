"""Tables for the report, without digits that a chaotic flow or a clock would not repeat."""

from collections.abc import Iterable

from testbench.results.exhibits import Table, finite

Cell = str | int | float | None


def rounded_table(caption: str, columns: Iterable[str], rows: Iterable[Iterable[Cell]]) -> Table:
    """Return a table whose floats have four significant digits."""
    headings = [column.replace("_", " ") for column in columns]
    return Table(caption, headings, [[_round_cell(cell) for cell in row] for row in rows])


def _round_cell(cell: Cell) -> Cell:
    return finite(float(f"{cell:.4g}")) if isinstance(cell, float) else cell
