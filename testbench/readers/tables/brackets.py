"""Brackets round one number: a spreadsheet's minus sign, or only a wrapper."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.readers.tables.header import DERIVED
from testbench.readers.tables.numbers import number
from testbench.readers.tables.rows import Rows, rows_in
from testbench.readers.tables.style import CURRENCY, Style, plain

_SPREADSHEETS = (",", ";", "\t")
_EDGE = rf"""\s,;|&"'{CURRENCY}"""
_CELL = re.compile(rf"(?<![^{_EDGE}])[(（]([^()（）]{{1,60}})[)）](?![^{_EDGE}])")
"""Unlike the brackets of `f(0.1)` or `1.23(4)`."""
_ZERO = re.compile(rf'(?<=[ {CURRENCY}])-(?=  +(?:[,;\t"{CURRENCY}]|$))')
"""Accounting formats show it as a dash, padded to the place of the decimals."""


def signed(lines: Sequence[str], rows: Rows, names: Sequence[str]) -> tuple[Rows, dict[int, int]]:
    """`rows` has dropped all brackets, and this gives them their meaning.

    With the rows comes, for each column in which there is no telling, the line of its first.
    """
    style, flip = rows.style, partial(_flipped, rows.style)
    flipped = [_CELL.sub(flip, x) if "(" in x or "（" in x else x for x in lines]
    if all(flipped[i] == lines[i] for i in (rows.lines - 1).tolist()):
        return rows, {}
    if style.separator in _SPREADSHEETS and any(_ZERO.search(x) for x in lines if "-  " in x):
        rows = rows_in([_ZERO.sub("0", line) for line in lines], style)
        flipped = [_ZERO.sub("0", line) for line in flipped]
    # Read again, and the cells whose signs differ are those that had brackets.
    other = rows_in(flipped, style)
    for line in np.setxor1d(other.lines, rows.lines)[:1]:
        raise InputError(
            f"line {line}: its brackets are unclear. Write minus signs in their place."
        )
    known = ~np.isnan(rows.values)
    marked = known & (np.signbit(other.values) != np.signbit(rows.values))
    if (marked == known).all() or (marked & (rows.values < 0)).any():
        return rows, {}
    unclear = {}
    for j in np.flatnonzero(marked.any(axis=0)).tolist():
        negative = _mean_minus(marked[:, j], rows.values[:, j], "".join(names[j : j + 1]), style)
        if not negative:
            other.values[:, j] = np.where(known[:, j], rows.values[:, j], other.values[:, j])
        if negative is None:
            unclear[j] = int(rows.lines[marked[:, j].argmax()])
    return other, unclear


def _flipped(style: Style, cell: re.Match[str]) -> str:
    """With the other sign in place of its brackets, if it is one number and not a pair."""
    text, before = plain(cell[1]).strip(), cell.string[max(0, cell.start() - 30) : cell.start()]
    quoted = before.rstrip(f" {CURRENCY}").endswith('"')
    parts = [text] if quoted else style.split(text)
    if len(parts) != 1 or number(style.standard(text)) is None:
        return cell[0]
    return text[1:] if text[0] == "-" else f"-{text.lstrip('+')}"


def _mean_minus(marked: Bools, values: Floats, name: str, style: Style) -> bool | None:
    """Of the brackets in one column. None if there is no telling."""
    if (values < 0).any():  # nobody writes negatives in two ways
        return None
    if not marked[~np.isnan(values)].all():
        return True
    # Papers put the order in brackets beside each error but the first.
    like_orders = bool(np.isnan(values[0])), bool(DERIVED.search(name))
    if style.separator in _SPREADSHEETS:
        return not all(like_orders)
    return False if any(like_orders) else None
