"""The finding of a grid study on one quantity."""

from dataclasses import dataclass, field

from testbench.analysis.richardson import GridVerdict
from testbench.analysis.runs.records import History, Pointwise
from testbench.results.findings import Finding


@dataclass(frozen=True)
class Extrapolation(Finding):
    """What refining the grid does to one quantity. Only a monotone one has an order and a limit.

    Attributes
    ----------
    quantity : str
        The name of the column or the field.
    verdict : str
        How the values behave as the grid is refined: monotone, oscillatory, diverging or flat. It
        is unresolved if there are only two grids, or if other errors hide the grid's.
    order : float or None
        The observed order of convergence, or None unless the verdict is "monotone".
    extrapolated : float or None
        The limit as h tends to 0. It is None for errors, for a field, or if there is no order.
    gci : float or None
        The grid convergence index: half the error band of the finest value, as a fraction of it.
        For a field it is the largest half-band, as a fraction of the largest value.
    message : str
        The finding in sentences, whose wording may change between releases.
    h : list[float]
        The size of each grid's cells or steps, finest first.
    values : list[float]
        The quantity on each grid, finest first. For a field it is the root mean square.
    used : int
        How many of the finest grids the figures come from.
    reading : str
        How the table's columns were read, and how `h` was got from them.
    expected_order : float or None
        The order that was claimed, if any.
    is_error : bool
        Whether the column holds errors, which tend to 0 and so give the order directly.
    floor : float or None
        For a column of errors, the constant at which they level off, if they do.
    zone : str or None
        The name of the table, if the file holds several.
    next_run : float or None
        If the finding is undecided, the `h` of the grid to add.
    uncertainty : float or None
        Half the error band of the finest value, in the quantity's unit. For a field, the largest.
    band_order, safety_factor : float or None
        The order and the factor of safety with which the band was computed.
    target_h : float or None
        The `h` at which `gci` would fall to the target error, if one was given.
    cells : list[int]
        The number of cells, or else of points, in each grid, if that is known.
    run_errors : list[float]
        For a history, the iterative or the sampling error of each of `values`.
    parts_at : float or None
        For a time series, the time at which the two finest runs part for good, if they do.
    unconverged_in : dict or None
        For a field, the range of each coordinate over the points that do not converge.
    pointwise : object or None
        For a field, a profile or a time series: the finest run's `coordinates` by name, and its
        `values`, `uncertainty` and `converges` as arrays.
    histories : list
        For a history, each run's `samples`, its `value`, and the time it is `averaged_from`.
    id : str
        A name for the finding that is the same from run to run.
    outcome : {"pass", "fail", "undecided", "measured"}
        What was decided. `passed` is true for "pass" and "measured".
    reason : str
        Why, as a stable code. `message` says it in words.

    Examples
    --------
    >>> import testbench as tb
    >>> finding = tb.gci({"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01]})[0]
    >>> finding.quantity, finding.verdict, finding.used
    ('drag', 'monotone', 3)
    """

    quantity: str
    verdict: GridVerdict
    order: float | None = None
    extrapolated: float | None = None
    gci: float | None = None
    message: str = ""
    h: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    used: int = 0
    reading: str = ""
    expected_order: float | None = None
    is_error: bool = False
    floor: float | None = None
    zone: str | None = None
    next_run: float | None = None
    uncertainty: float | None = None
    band_order: float | None = None
    safety_factor: float | None = None
    target_h: float | None = None
    cells: list[int] = field(default_factory=list)
    run_errors: list[float] = field(default_factory=list)
    parts_at: float | None = None
    unconverged_in: dict[str, list[float]] | None = None
    pointwise: Pointwise | None = field(default=None, repr=False, compare=False)
    histories: list[History] = field(default_factory=list, repr=False, compare=False)

    def _identity(self) -> list[str | None]:
        return ["gci", self.zone, self.quantity]

    @property
    def label(self) -> str:
        """The quantity's name, after that of its zone if it has one."""
        return f"{self.zone}, {self.quantity}" if self.zone else self.quantity
