"""A table as CSV and as Markdown."""

import re

from testbench.reporting.document import Table, Text
from testbench.reporting.wording import with_unit
from testbench.results.tables import to_csv


def table_to_csv(table: Table) -> str:
    return to_csv(*table_data(table))


def table_data(table: Table) -> tuple[list[str], list[list[object]]]:
    """Return the headings and the rows, with numbers at full precision.

    A column's unit goes in its heading or, if its cells differ in unit, in a column of its own.
    So does the ± of its numbers, and the ≤ of any that is only a bound.
    """
    headings: list[str] = []
    columns: list[list[object]] = []
    for i, name in enumerate(table.columns):
        cells = table.cells_in_column(i)
        units = {cell.unit for cell in cells if cell.value is not None}
        unit = min(units) if len(units) == 1 else ""
        headings.append(with_unit(name, unit))
        columns.append([_cell_value(cell) for cell in cells])
        if any(cell.spread for cell in cells):
            headings.append(with_unit(f"{name}, ±", unit))
            columns.append([cell.spread for cell in cells])
        bounds: list[object] = ["≤" if _is_upper_bound(cell) else "" for cell in cells]
        if any(bounds):
            headings.append(f"{name}, bound")
            columns.append(bounds)
        if len(units) > 1:
            headings.append(f"{name}, unit")
            columns.append([cell.unit for cell in cells])
    return headings, [list(row) for row in zip(*columns, strict=True)]


def _is_upper_bound(cell: Text) -> bool:
    return cell.value is not None and cell.text.startswith("≤")


def _cell_value(cell: Text) -> float | str:
    return cell.text.replace("\u00a0", " ") if cell.value is None else cell.value


def table_to_markdown(table: Table) -> str:
    """Return the caption, the table if it has rows, and the notes."""
    paragraphs = [f"Table: {_escape_markdown(table.caption)}"]
    if table.rows:
        grid = [
            [_escape_markdown(heading) for heading in table.columns],
            ["---:" if kind == "number" else "---" for kind in table.column_kinds()],
            *([_escape_markdown(cell.text) for cell in row.cells] for row in table.rows),
        ]
        paragraphs.append("\n".join(f"| {' | '.join(cells)} |" for cells in grid))
    paragraphs += [_escape_markdown(note.text) for note in table.notes if note.text]
    return "\n\n".join(paragraphs) + "\n"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&#!])", r"\\\1", text).replace("\n", " ")
