"""Finds the columns of a grid table that hold another column's standard errors."""

import re
from collections.abc import Collection

from testbench.readers.tables.table import NumberTable

_MARK = r"(?:std?[\W_]*err(?:or)?|standard[\W_]*error|sem|s\.?e\.?|±|\+/-)"
_NAME = re.compile(rf"(?:(.*?)[\W_]+)??{_MARK}(?:[\W_]+(?:of\s+)?(.*?)\)?)?", re.IGNORECASE)


def standard_error_columns(table: NumberTable, settled: Collection[str]) -> dict[int, int]:
    """Return the column of standard errors for each column that has one.

    It belongs to the column that it names, as `drag_stderr` does, or else to the one before it.
    A column whose role is `settled` by the user is not one.
    """
    found = {}
    for column, name in enumerate(table.names):
        match = _NAME.fullmatch(name.strip())
        if not match or name in settled or column == 0:
            continue
        stem = (match[1] or match[2] or "").lower()
        named = [j for j, other in enumerate(table.names) if other.lower() == stem]
        is_before = table.names[column - 1].lower().startswith(stem)
        # SE alone is also the south-east, and a strain energy.
        is_doubtful = name.lower() in ("se", "sem") and "err" not in table.names[column - 1].lower()
        if (named or is_before) and not is_doubtful:
            values = table.finite_column(column)
            if (values < 0).any():
                line = table.lines[values.argmin()]
                raise table.error_at(line, f"{table.title(column)} must be 0 or more.")
            found[named[0] if named else column - 1] = column
    return found
