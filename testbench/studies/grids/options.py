"""The options of a grid study, which the command, the function and a recipe share."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from testbench.analysis.gci import GridClaim
from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.orders import UNNAMED, require_known_orders
from testbench.contracts import MeasureOnly, OrderClaim
from testbench.readers.roles import TIME_STEP_NAME, is_size, name_key
from testbench.readers.tables.numbers import parse_number

ReadAs = Literal["series", "history"]


@dataclass(frozen=True)
class GridOptions:
    """How to read and judge the runs. `tb.gci` describes each option."""

    orders: Mapping[str, float] = field(default_factory=dict)
    dimensions: int | None = None
    column: Mapping[str, str] = field(default_factory=dict)
    size: Mapping[str, Sequence[float]] = field(default_factory=dict)
    along: Mapping[str, float] = field(default_factory=dict)
    averages: bool = False
    kind: ReadAs | None = None
    target: float | None = None
    shares_orders: bool = False
    """Whether the orders are a whole recipe's, so that some may name nothing in this study."""

    def __post_init__(self) -> None:
        if self.dimensions not in (None, 1, 2, 3):
            raise InputError(f"dimensions is {self.dimensions}; give 1, 2 or 3.")
        if self.kind not in (None, "series", "history"):
            raise InputError(f"kind is {self.kind!r:.40}; give 'series' or 'history'.")
        require_positive("target", self.target)
        for name, sizes in self.size.items():
            if not is_size(name):
                known = ["cells", "n", "h", "steps", "dt"]
                raise InputError(f"size: '{name}' is not a kind of size. {suggest(name, known)}")
            for size in sizes:
                require_positive(f"size: one {name}", size)
            if len(set(sizes)) < len(sizes):
                raise InputError(f"size: two runs have the same {name}, so they are not refined.")

    @property
    def first_axis(self) -> str:
        """What the first of some columns with no names is: the time if that is refined, or x."""
        in_time = [TIME_STEP_NAME.fullmatch(name_key(name)) for name in self.size]
        return "t" if self.kind or (in_time and all(in_time)) else "x"

    def claims(self, names: Sequence[str]) -> dict[str, float]:
        """Return the orders that are claimed for any of these names, or with no name."""
        if not self.shares_orders:
            require_known_orders(self.orders, names)
        return {name: order for name, order in self.orders.items() if name in (UNNAMED, *names)}


def claim_for(orders: Mapping[str, float], *names: str | None) -> GridClaim:
    """Return the claim under the first of these names that has one, or else the unnamed claim."""
    keys = [name or UNNAMED for name in (*names, UNNAMED)]
    order = next((orders[key] for key in keys if key in orders), None)
    if order:
        return OrderClaim(order)
    # Once anything is claimed, whatever is not claimed is only measured.
    return MeasureOnly() if orders else None


def parse_size(given: str | Mapping[str, Sequence[float]] | None) -> dict[str, list[float]]:
    """Return the runs' sizes by name, from a mapping or from text such as "h=0.1,0.05,0.025"."""
    advice = "Give a size for each run, as in cells=1152,4608,18432 or h=0.1,0.05,0.025."
    if isinstance(given, str):
        name, _, text = given.partition("=")
        numbers = [parse_number(word) for word in re.split(r"[\s,;]+", text.strip(" ,[]"))]
        if None in numbers:
            raise InputError(f"size: can't read '{given:.80}'. {advice}")
        return {name.strip(): [number for number in numbers if number is not None]}
    try:
        return {str(key): [float(x) for x in sizes] for key, sizes in dict(given or {}).items()}
    except (TypeError, ValueError):
        raise InputError(f"size: can't read {given!r:.80}. {advice}") from None


def parse_along(given: str | Mapping[str, float] | None) -> dict[str, float]:
    """Return the coordinates that a cut fixes, from a mapping or from text such as "x=0.5"."""
    if isinstance(given, str):
        parts = re.split(r"[\s,;]+", re.sub(r"\s*=\s*", "=", given.strip()))
        pairs = [part.partition("=")[::2] for part in parts]
    else:
        pairs = [(name, str(value)) for name, value in (given or {}).items()]
    along = {}
    for name, text in pairs:
        value = parse_number(text.replace("−", "-"))
        if value is None or not math.isfinite(value) or name in along:
            raise InputError(
                f"along: can't read {given!r:.80}. Fix a coordinate, as in x=0.5, or two, as in "
                "x=0.5,z=0."
            )
        along[name] = value
    return along
