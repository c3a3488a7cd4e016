"""Decides whether each column of a grid table is the size, a quantity, an error or none of them."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np

from testbench.readers.tables.header import RATE_NAME, bare_name
from testbench.readers.tables.table import NumberTable

Role = Literal["size", "quantity", "error", "ignore"]

SPACING_NAME = re.compile(
    r"h(?:max|min|mean|avg)?|d[xyzt]|(?:Δ|δ|delta)[xt]|spacing|(?:step|mesh|cell|grid)size|timestep"
)
POINTS_PER_AXIS_NAME = re.compile(r"n|n[xyzt]|n?steps|resolution|n?points")
TIME_STEP_NAME = re.compile(r"(?:d|Δ|δ|delta|n)t|timestep|stepsize|n?steps")
CELL_COUNT_NAME = re.compile(
    r"(?:n|num|numberof|active|nactive)?"
    r"(?:cells|elements|elems?|triangles|nodes|vertices|particles|dofs?|unknowns)|cellcount"
)
MESH_NAME = re.compile(r"mesh|grid")
"""A column with such a name may number the grids, or may count their cells."""
_SIZE_NAMES = (SPACING_NAME, CELL_COUNT_NAME, POINTS_PER_AXIS_NAME)
"""The kinds of name that give a grid's size."""
_COUNTER = re.compile(
    r"|i|k|index|id|(?:ref|refinement)?(?:level|lvl|lev)|refs?|refinements?|cycle|grid|mesh|run|case"
    r"|step|(?:n|num|cg|gmres|newton|solver)?(?:its?|iters?|iterations?)|degree"
)
_COST = re.compile(r"(?:cpu|wall|run|solve|solver|assembly|elapsed)(?:time)?|seconds|secs|memory")
_FUNCTION_OF_SIZE = re.compile(
    r"(?:sqrt|log\d*|ln)?(?:1/)?(?:sqrt)?(?:h|n|dx|dt|dofs|cells)(?:(?:\^|\*\*)[\d/]+|[²³2])?"
)
_POWER_OF_COUNT = re.compile(
    r"(?P<outer>sqrt|√|cbrt|∛)?(?P<inverse>(?:1(?:\.0?)?|(?P<extent>a|area|v|vol|volume))/)?"
    rf"(?P<inner>sqrt|√|cbrt|∛)?(?:n|{CELL_COUNT_NAME.pattern})"
    r"(?:(?:\^|\*\*)(?P<power>-?(?:\d{1,2}\.?\d*|\.\d+))(?:/(?P<divisor>[1-9])\.?0?)?)?"
)
_ROOTS = {None: 1, "sqrt": 2, "√": 2, "cbrt": 3, "∛": 3}
_ERROR = re.compile(r"(?<![a-z])err(?![a-z])|error|fehler|^err|err$", re.IGNORECASE)
_NORM = re.compile(
    r"(?<![a-z])e?(?:l[\W_]*(?:1|2|inf(?:ty|inity)?|∞|oo|max)|h[\W_]*(?:1|div|curl))"
    r"(?:semi|norm|seminorm)?(?![a-z\d])|^(?:rmse|mae|(?:max|inf|energy|sup)[\W_]*norm)$|^(?:\|\||‖)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"order|eoc", re.IGNORECASE)

RATE_TOLERANCE = 0.03
"""A printed rate is within this fraction of the one that its errors give."""
MAX_COLUMNS_BEFORE_RATE = 8
"""A rate is looked for among those of this many columns before it."""


def name_key(name: str) -> str:
    """Return the form of a name that the patterns match, which for `h=sqrt(1/N)` is h."""
    return re.sub(r"[\s_\-#.]", "", bare_name(name.partition("=")[0])).lower()


def _formula(name: str) -> str:
    """Return a name in lower case, without its spaces, brackets and LaTeX's marks."""
    return re.sub(r"[\s(){}_#$\\]|\[.*\]", "", name).replace("−", "-").lower()


def power_of_count(name: str) -> float | None:
    """Return p to two decimals if a name is a formula for N^p, such as `sqrt(1/N)`, but not N."""
    match = _POWER_OF_COUNT.fullmatch(_formula(name))
    if not match:
        return None
    power = float(match["power"] or 1) / int(match["divisor"] or 1)
    power /= _ROOTS[match["outer"]] * _ROOTS[match["inner"]]
    if power == 1 and (match["extent"] or not match["inverse"]):  # V/N may be a force in newtons.
        return None
    return round(-power if match["inverse"] else power, 2)


def is_root_of_count(name: str) -> bool:
    """Return whether a name is a formula for the spacing of N cells in 2 or 3 dimensions."""
    return power_of_count(name.rpartition("=")[2]) in (-0.5, -0.33)


def dimensions_in_name(name: str) -> int | None:
    """Return the dimensions that a formula for h² implies: 2 for `h^2=1/N`, 3 for `N^(-2/3)`."""
    left, _, right = name.rpartition("=")
    power = power_of_count(right)
    if power == -1 and _formula(left) in ("h^2", "h**2", "h²", "h2"):
        return 2
    return 3 if power in (-0.66, -0.67) else None


def is_bookkeeping(name: str) -> bool:
    """Return whether a name is that of a counter or a cost."""
    key = name_key(name)
    return bool(key and (_COUNTER.fullmatch(key) or _COST.fullmatch(key)))


def is_size(name: str) -> bool:
    """Return whether a name is that of a spacing, or of a count of cells or points."""
    return any(pattern.fullmatch(name_key(name)) for pattern in _SIZE_NAMES)


def is_named_as_error(name: str) -> bool:
    """Return whether a name says outright that its column is an error."""
    return bool(_ERROR.search(name))


def is_norm(name: str) -> bool:
    """Return whether a name is that of a norm over a grid, such as L2, so of a field's error."""
    return bool(_NORM.search(name))


def column_role(
    table: NumberTable, column: int, coarsest_row: int, given_roles: Mapping[str, Role]
) -> Role:
    """Return the role of a column other than the one that gives the grid's size."""
    if not table.names:
        return "quantity"
    name = table.names[column]
    if name in given_roles:
        return given_roles[name]
    key = name_key(name)
    finite_values = np.nan_to_num(table.values[:, column], posinf=0, neginf=0)
    is_whole = not (finite_values % 1).any()
    is_count = is_whole and (_COUNTER.fullmatch(key) or is_size(name))
    # A flow rate, a pressure p or a heat-transfer coefficient H is a quantity like any other.
    formula = re.sub(r"[\s(){}_\-]", "", name.partition("=")[0]).lower()
    is_other_size = (
        not is_whole
        and (SPACING_NAME.fullmatch(key) or _FUNCTION_OF_SIZE.fullmatch(formula))
        and name[0] != "H"
    )
    is_formula = power_of_count(name.rpartition("=")[2]) is not None
    is_about_grid = is_count or is_other_size or is_formula
    if is_about_grid or _COST.fullmatch(key) or is_rate(table, column, coarsest_row):
        return "ignore"
    if table.name(column + 1) == "EOC" or is_named_as_error(name) or is_norm(name):
        return "error"
    return "quantity"


def is_rate(table: NumberTable, column: int, coarsest_row: int) -> bool:
    """Return whether a column is a rate, by its name or since it follows from one before it."""
    name, values = table.names[column], table.values[:, column]
    coarsest_is_blank = not np.isfinite(values[coarsest_row]) or values[coarsest_row] == 0
    if RATE_NAME.search(name) and (coarsest_is_blank or _ORDER.search(name)):
        return True
    if coarsest_is_blank and np.isfinite(values).sum() == len(values) - 1 and column > 1:
        return not is_named_as_error(name) and not is_norm(name) and _matches_rates(table, column)
    return bool(RATE_NAME.search(name)) and _matches_rates(table, column)


def _matches_rates(table: NumberTable, column: int) -> bool:
    """Return whether a column holds an earlier one's ratios, or its slopes against some size.

    The size may halve, or be either of the first two columns as a count in 1, 2 or 3 dimensions.
    Each rate may be printed beside either of its two rows.
    """
    values = table.values[:, column]
    earlier = table.values[:, :column].T[-MAX_COLUMNS_BEFORE_RATE:]
    with np.errstate(all="ignore"):
        log_ratios = np.abs(np.diff(np.log(np.abs(earlier))))
        size_log_ratios = [np.log(2)]
        size_log_ratios += [row / dimensions for row in log_ratios[:2] for dimensions in (1, 2, 3)]
        slopes = [row / size for row in log_ratios for size in size_log_ratios]
        candidates = np.array([*np.exp(log_ratios), *slopes])
        if not candidates.size:
            return False
        return any(
            (np.abs(candidates / np.abs(printed) - 1) < RATE_TOLERANCE).all(axis=1).any()
            for printed in (values[1:], values[:-1])
        )
