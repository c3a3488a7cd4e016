"""The table of numbers that every reader of text gives."""

from dataclasses import dataclass, field, replace

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.readers.tables.header import MAX_NAME_LENGTH
from testbench.readers.tables.numbers import PrintedPrecision
from testbench.sentences import columns as column_sentences

INSPECTED_ROWS = 400
"""About this many rows are inspected to find a table's style and to count its digits."""
MAX_MAGNITUDE = 1e100
"""No measurement is larger, and values within this keep their products and ratios finite."""


@dataclass(frozen=True, eq=False)
class NumberTable:
    """A table's numbers, with what is needed to quote its lines and to bound its rounding."""

    source: str
    """What messages call the table, such as its path."""
    names: list[str]
    """The name of each column of `values`. There are none if the table has no header."""
    values: Floats
    """The numbers, by row and column. Columns of words are left out."""
    lines: Ints
    """The line that each row came from."""
    printed_rows: list[list[str]]
    """The cells of some rows from all over the table, as they were printed."""
    row_labels: list[str] = field(default_factory=list)
    """The word that each row begins with, if they do."""
    empty_cells: dict[int, int] = field(default_factory=dict)
    """For each column with empty cells, which read as NaN, the line of the first."""
    notes: list[str] = field(default_factory=list)
    """Sentences about how it was read, such as what was skipped."""
    text_columns: list[str] = field(default_factory=list)
    """The names of the columns that were left out, for holding words or nothing."""
    ambiguous_brackets: dict[int, int] = field(default_factory=dict)
    """For each column whose brackets may or may not be minus signs, the line of the first."""

    def name(self, column: int) -> str:
        """Return a column's name, which is empty if it has none."""
        return self.names[column] if column < len(self.names) else ""

    def title(self, column: int) -> str:
        """Return what messages call a column: its name in quotes, or else its number."""
        name = self.name(column)
        return f"'{name:.{MAX_NAME_LENGTH}}'" if name else f"column {column + 1}"

    def precision(self, column: int) -> PrintedPrecision:
        """Return the digits with which a column was printed."""
        return PrintedPrecision.from_cells(row[column] for row in self.printed_rows)

    def column(self, column: int) -> Floats:
        """Return a column, or raise InputError if it has an empty cell or ambiguous brackets."""
        if column in self.empty_cells:
            message = f"{self.title(column)} has no value. Fill it in."
            raise self.error_at(self.empty_cells[column], message)
        self.require_known_signs(column)
        return self.values[:, column]

    def finite_column(self, column: int) -> Floats:
        """Return a column in which nothing may have blown up. A value near underflow becomes 0."""
        values = self.column(column)
        blown_up = ~(np.abs(values) < MAX_MAGNITUDE)
        if blown_up.any():
            row = blown_up.argmax()
            fault = f"over {MAX_MAGNITUDE:g}" if np.isfinite(values[row]) else "not finite"
            message = f"{self.title(column)} is {fault}. Correct it or remove the row."
            raise self.error_at(self.lines[row], message)
        return np.where(np.abs(values) < 1 / MAX_MAGNITUDE, 0, values)

    def require_known_signs(self, column: int) -> None:
        """Raise InputError if a column's brackets may or may not be minus signs."""
        if column in self.ambiguous_brackets:
            raise self.error_at(
                self.ambiguous_brackets[column],
                f"the brackets in {self.title(column)} may be minus signs, as spreadsheets write "
                "them, or may not. Remove them, and write any minus signs.",
            )

    def error_at(self, line: int, message: str) -> InputError:
        """Return an error that names the table and one of its lines."""
        return InputError(f"{self.source}: line {line}: {message}")

    def transposed(self) -> "NumberTable":
        """Return the table with its rows as columns. `printed_rows` must have every row."""
        for column in sorted(self.empty_cells | self.ambiguous_brackets):
            self.column(column)  # This raises the error for the first such column.
        stride = self.values.shape[1] // INSPECTED_ROWS + 1
        thinned = [row[::stride] for row in self.printed_rows]
        return replace(
            self,
            names=self.row_labels,
            values=self.values.T,
            lines=np.full(self.values.shape[1], self.lines[0]),
            printed_rows=[list(cells) for cells in zip(*thinned, strict=True)],
            row_labels=[],
            notes=[*self.notes, column_sentences.transposed()],
        )
