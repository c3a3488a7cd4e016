"""A table as CSV and as Markdown."""

import re

from testbench.reporting.document import Table, Text
from testbench.reporting.wording import with_unit
from testbench.results.tables import to_csv


def as_csv(table: Table) -> str:
    return to_csv(*data_of(table))


def data_of(table: Table) -> tuple[list[str], list[list[object]]]:
    """Numbers at full precision, and their unit in the heading or, if they differ, in a column."""
    headings: list[str] = []
    columns: list[list[object]] = []
    for i, name in enumerate(table.columns):
        cells = [row.cells[i] for row in table.rows]
        units = {cell.unit for cell in cells if cell.value is not None}
        headings.append(with_unit(name, min(units)) if len(units) == 1 else name)
        columns.append([*map(_datum, cells)])
        if len(units) > 1:
            headings.append(f"{name}, unit")
            columns.append([cell.unit for cell in cells])
    return headings, [list(row) for row in zip(*columns, strict=True)]


def _datum(cell: Text) -> object:
    return cell.text.replace("\u00a0", " ") if cell.value is None else cell.value


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rules = ["---:" if each == "number" else "---" for each in table.alignments()]
    rows = [line([_markdown(cell.text) for cell in row.cells]) for row in table.rows]
    grid = "\n".join([line([*map(_markdown, table.columns)]), line(rules), *rows]) if rows else ""
    parts = [
        f"Table: {_markdown(table.caption)}",
        grid,
        *(_markdown(x.text) for x in table.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&#!])", r"\\\1", text).replace("\n", " ")
