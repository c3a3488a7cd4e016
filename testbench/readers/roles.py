"""What each column of a grid table is: the grid's size, a quantity, an error, or none of those."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np

from testbench.readers.tables.header import DERIVED, bare
from testbench.readers.tables.table import NumberTable

Role = Literal["size", "quantity", "error", "ignore"]

SPACING = re.compile(
    r"h(?:max|min|mean|avg)?|d[xyzt]|(?:Δ|δ|delta)[xt]|spacing|(?:step|mesh|cell|grid)size|timestep"
)
ACROSS = re.compile(r"n|n[xyzt]|n?steps|resolution|n?points")
TIME = re.compile(r"(?:d|Δ|δ|delta|n)t|timestep|stepsize|n?steps")
CELLS = re.compile(
    r"(?:n|num|numberof|active|nactive)?"
    r"(?:cells|elements|elems?|triangles|nodes|vertices|particles|dofs?|unknowns)|cellcount"
)
SIZES = (SPACING, CELLS, ACROSS)
_COUNTER = re.compile(
    r"|i|k|index|id|(?:ref|refinement)?(?:level|lvl|lev)|refs?|refinements?|cycle|grid|mesh|run|case"
    r"|step|(?:n|num|cg|gmres|newton|solver)?(?:its?|iters?|iterations?)|degree"
)
_COST = re.compile(r"(?:cpu|wall|run|solve|solver|assembly|elapsed)(?:time)?|seconds|secs|memory")
_OF_SIZE = re.compile(
    r"(?:sqrt|log\d*|ln)?(?:1/)?(?:sqrt)?(?:h|n|dx|dt|dofs|cells)(?:(?:\^|\*\*)[\d/]+|[²³2])?"
)
_ERROR = re.compile(r"(?<![a-z])err(?![a-z])|error|fehler|^err|err$", re.IGNORECASE)
_NORM = re.compile(
    r"(?<![a-z])e?(?:l[\W_]*(?:1|2|inf(?:ty|inity)?|∞|oo|max)|h[\W_]*(?:1|div|curl))"
    r"(?:semi|norm|seminorm)?(?![a-z\d])|^(?:rmse|mae|(?:max|inf|energy|sup)[\W_]*norm)$|^(?:\|\||‖)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"order|eoc", re.IGNORECASE)
AGREES = 0.03
"""A printed rate is within this fraction of the one that its errors give."""


def key(name: str) -> str:
    """Of `h=sqrt(1/N)`, h."""
    return re.sub(r"[\s_\-#.]", "", bare(name.partition("=")[0])).lower()


def is_size(name: str) -> bool:
    return any(kind.fullmatch(key(name)) for kind in SIZES)


def is_sure_error(name: str) -> bool:
    return bool(_ERROR.search(name))


def is_norm(name: str) -> bool:
    """Whether it names a norm over a grid, such as L2, so that the error is a field's."""
    return bool(_NORM.search(name))


def role_of(table: NumberTable, column: int, coarsest: int, given: Mapping[str, Role]) -> Role:
    """Of a column that is not the grid's size."""
    if not table.names:
        return "quantity"
    name, values = table.names[column], table.values[:, column]
    if name in given:
        return given[name]
    whole = not (np.nan_to_num(values, posinf=0, neginf=0) % 1).any()
    counts = (_COUNTER.fullmatch(key(name)) or is_size(name)) and whole
    # A flow rate, a pressure p or a heat-transfer coefficient H is a quantity like any other.
    formula = re.sub(r"[\s(){}_\-]", "", name.partition("=")[0])
    second = (SPACING.fullmatch(key(name)) or _OF_SIZE.fullmatch(formula.lower())) and not whole
    if counts or (second and name[0] != "H") or _COST.fullmatch(key(name)):
        return "ignore"
    if is_rate(table, column, coarsest):
        return "ignore"
    rated = table.names[column + 1 :][:1] == ["EOC"]
    return "error" if rated or is_sure_error(name) or is_norm(name) else "quantity"


def is_rate(table: NumberTable, column: int, coarsest: int) -> bool:
    """By its name, or since it is worked out from the rows of a column just before it."""
    name, values = table.names[column], table.values[:, column]
    blank = not np.isfinite(values[coarsest]) or values[coarsest] == 0
    if DERIVED.search(name) and (blank or _ORDER.search(name)):
        return True
    if blank and np.isfinite(values).sum() == len(values) - 1 and column > 1:
        return not is_sure_error(name) and not _NORM.search(name) and _follows(table, column)
    return bool(DERIVED.search(name)) and _follows(table, column)


def _follows(table: NumberTable, column: int) -> bool:
    """Whether it has another's ratios, or slopes against some size, beside either of two rows."""
    values, columns = table.values[:, column], table.values[:, :column].T[-8:]
    with np.errstate(all="ignore"):
        drops = np.abs(np.diff(np.log(np.abs(columns))))
        steps = [np.log(2), *(x / dimensions for x in drops[:2] for dimensions in (1, 2, 3))]
        rates = np.array([*np.exp(drops), *(x / step for x in drops for step in steps)])
        return any(
            (np.abs(rates / np.abs(part) - 1) < AGREES).all(axis=1).any()
            for part in (values[1:], values[:-1])
            if rates.size
        )
