"""Decides whether brackets round a number are a spreadsheet's minus sign, or only a wrapper."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.readers.tables.header import RATE_NAME
from testbench.readers.tables.numbers import is_number
from testbench.readers.tables.rows import Rows, parse_rows
from testbench.readers.tables.style import CURRENCY, Style, normalise

_SPREADSHEET_SEPARATORS = (",", ";", "\t")
_EDGE = rf"""\s,;|&"'{CURRENCY}"""
_BRACKETED_CELL = re.compile(rf"(?<![^{_EDGE}])[(（]([^()（）]{{1,60}})[)）](?![^{_EDGE}])")
"""This matches brackets round all of a cell, unlike those of `f(0.1)` or `1.23(4)`."""
_ACCOUNTING_ZERO = re.compile(rf'(?<=[ {CURRENCY}])-(?=  +(?:[,;\t"{CURRENCY}]|$))')
"""Accounting formats show zero as a dash, padded to the place of the decimals."""


def apply_bracket_signs(
    lines: Sequence[str], rows: Rows, names: Sequence[str]
) -> tuple[Rows, dict[int, int]]:
    """Negate the cells whose brackets are minus signs. `rows` were parsed with brackets dropped.

    Also return, for each column in which their meaning can't be told, the line of the first.
    """
    style = rows.style
    negate = partial(_negate_cell, style)
    negated_lines = [
        _BRACKETED_CELL.sub(negate, line) if "(" in line or "（" in line else line for line in lines
    ]
    if all(negated_lines[i] == lines[i] for i in (rows.lines - 1).tolist()):
        return rows, {}
    if style.separator in _SPREADSHEET_SEPARATORS and any(
        _ACCOUNTING_ZERO.search(line) for line in lines if "-  " in line
    ):
        rows = parse_rows([_ACCOUNTING_ZERO.sub("0", line) for line in lines], style)
        negated_lines = [_ACCOUNTING_ZERO.sub("0", line) for line in negated_lines]
    # On a second reading, the cells whose signs differ are those that had brackets.
    signed = parse_rows(negated_lines, style)
    in_one_reading = np.setxor1d(signed.lines, rows.lines)
    if len(in_one_reading):
        raise InputError(
            f"line {in_one_reading[0]}: the brackets can't be interpreted. Write minus signs in "
            "their place."
        )
    has_value = ~np.isnan(rows.values)
    bracketed = has_value & (np.signbit(signed.values) != np.signbit(rows.values))
    # Brackets round every cell, or round a negative number, are only wrappers.
    if (bracketed == has_value).all() or (bracketed & (rows.values < 0)).any():
        return rows, {}
    ambiguous = {}
    for j in np.flatnonzero(bracketed.any(axis=0)).tolist():
        name = names[j] if j < len(names) else ""
        are_minus = _are_minus_signs(bracketed[:, j], rows.values[:, j], name, style)
        if not are_minus:
            signed.values[:, j] = np.where(has_value[:, j], rows.values[:, j], signed.values[:, j])
        if are_minus is None:
            ambiguous[j] = int(rows.lines[bracketed[:, j].argmax()])
    return signed, ambiguous


def _negate_cell(style: Style, cell: re.Match[str]) -> str:
    """Return a cell with the other sign in place of its brackets, if it is a single number."""
    text = normalise(cell[1]).strip()
    preceding = cell.string[max(0, cell.start() - 30) : cell.start()]
    is_quoted = preceding.rstrip(f" {CURRENCY}").endswith('"')
    parts = [text] if is_quoted else style.split(text)
    if len(parts) != 1 or not is_number(style.standardise(text)):
        return cell[0]
    return text[1:] if text[0] == "-" else f"-{text.lstrip('+')}"


def _are_minus_signs(bracketed: Bools, values: Floats, name: str, style: Style) -> bool | None:
    """Return whether the brackets in one column are minus signs, or None if that can't be told."""
    if (values < 0).any():  # Nobody writes negatives in two ways.
        return None
    if not bracketed[~np.isnan(values)].all():
        return True
    # Papers put the order in brackets beside each error but the first.
    first_is_empty = bool(np.isnan(values[0]))
    named_as_rate = bool(RATE_NAME.search(name))
    if style.separator in _SPREADSHEET_SEPARATORS:
        return not (first_is_empty and named_as_rate)
    return False if first_is_empty or named_as_rate else None
