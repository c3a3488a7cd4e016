"""A table of numbers, once read."""

from dataclasses import dataclass, field, replace

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.readers.tables.header import LONGEST_NAME
from testbench.readers.tables.numbers import Printed

SAMPLE = 400
"""About this many cells of a column are looked at to count its digits."""
LARGEST = 1e100
"""No measurement is larger, and the square of a ratio of two such still has room."""


@dataclass(frozen=True, eq=False)
class NumberTable:
    source: str
    names: list[str]
    """Empty if it has no header."""
    values: Floats
    """A row for each row. Columns of words are left out."""
    lines: Ints
    """The line that each row came from."""
    cells: list[list[str]]
    """Rows from all over the table, as they were printed."""
    labels: list[str] = field(default_factory=list)
    """The word that each row begins with, if they do."""
    gaps: dict[int, int] = field(default_factory=dict)
    """For a column with empty cells, which read as NaN, the line of the first."""
    notes: list[str] = field(default_factory=list)
    """What was passed over."""
    wordy: list[str] = field(default_factory=list)
    """The names of the columns that were left out, for holding words or nothing."""
    unclear: dict[int, int] = field(default_factory=dict)
    """For a column whose brackets may or may not be minus signs, the line of the first."""

    def title(self, column: int) -> str:
        name = "".join(self.names[column:][:1])
        return f"'{name:.{LONGEST_NAME}}'" if name else f"column {column + 1}"

    def printed(self, column: int) -> Printed:
        return Printed.of(row[column] for row in self.cells)

    def column(self, column: int) -> Floats:
        if column in self.gaps:
            raise self.fault(self.gaps[column], f"{self.title(column)} has no value. Fill it in.")
        self.require_clear(column)
        return self.values[:, column]

    def measured(self, column: int) -> Floats:
        """A column in which nothing may have blown up. What has all but underflowed is 0."""
        values = self.column(column)
        for row in np.flatnonzero(~(np.abs(values) < LARGEST))[:1]:
            what = f"over {LARGEST:g}" if np.isfinite(values[row]) else "not finite"
            said = f"{self.title(column)} is {what}. Correct it or remove the row."
            raise self.fault(self.lines[row], said)
        return np.where(np.abs(values) < 1 / LARGEST, 0, values)

    def require_clear(self, column: int) -> None:
        if column in self.unclear:
            raise self.fault(
                self.unclear[column],
                f"the brackets in {self.title(column)} may be minus signs, as spreadsheets write "
                "them, or may not. Remove them, and write any minus signs.",
            )

    def fault(self, line: int, message: str) -> InputError:
        return InputError(f"{self.source}: line {line}: {message}")

    def transposed(self) -> "NumberTable":
        """For a table of few rows, so that `cells` has them all."""
        for column in sorted(self.gaps | self.unclear):
            self.column(column)
        stride = self.values.shape[1] // SAMPLE + 1
        return replace(
            self,
            names=self.labels,
            values=self.values.T,
            lines=np.full(self.values.shape[1], self.lines[0]),
            cells=[list(x) for x in zip(*(row[::stride] for row in self.cells), strict=True)],
            labels=[],
            notes=[*self.notes, "Its rows were read as columns."],
        )
