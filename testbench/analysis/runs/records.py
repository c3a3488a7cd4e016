"""What one run gives of a quantity, and what is worked out from several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from testbench.analysis.cells import Mosaics
from testbench.base.arrays import Bools, Floats

Kind = Literal["values", "field", "series", "history"]
"""What each run gives: single numbers, values in space, values in time, or a solver's history."""


@dataclass(frozen=True, eq=False)
class Sampled:
    """One quantity of one run, at some points in space or in time."""

    axes: Sequence[str]
    points: Floats
    """The coordinates, with a row for each axis."""
    values: Floats
    rounding: float = 0.0
    """The most that printing or single precision can have changed a value."""
    interpolation_error: Floats | None = None
    """The estimated error of each value, if it was interpolated from the run's own."""
    cells: Mosaics | None = None
    """The shapes of the cells, if a file gives them."""
    cell_axes: Sequence[int] = ()
    """Which coordinate of those shapes each axis is."""


@dataclass(frozen=True)
class LocalOrders:
    """The figures that Celik et al. ask for on a profile, from the three finest runs."""

    lowest: float
    mean: float
    highest: float
    oscillating: float
    """The fraction of the points at which the two differences have opposite signs."""


@dataclass(frozen=True, eq=False)
class Pointwise:
    """The error band of a field, a profile or a time series, at each point of the finest run."""

    name: str
    runs: Sequence[Sampled]
    """The quantity in each run, finest first."""
    uncertainty: Floats
    """Half the width of the band."""
    converges: Bools
    """Whether the differences between the runs shrink there."""
    mean_differences: Sequence[float]
    """The mean size of the difference between each run and the next coarser."""
    local_orders: LocalOrders | None
    interpolation: str
    """How the runs were brought to common points, as a phrase."""
    is_scattered: bool = False
    """Whether the points form no rectangular grid, so that the band is a local mean square."""
    unrefined: Sequence[str] = ()
    """The axes along which the quantity varies, but the grids are not refined."""
    along: Mapping[str, float] = field(default_factory=dict)
    """Where the field was cut, if it was."""
    counts_points: bool = False
    """Whether the finding's `cells` are counts of points, since the mesh's cells are not known."""

    @property
    def coordinates(self) -> dict[str, Floats]:
        """The finest run's coordinates, by name."""
        return dict(zip(self.runs[0].axes, self.runs[0].points, strict=True))

    @property
    def values(self) -> Floats:
        """The finest run's values."""
        return self.runs[0].values


@dataclass(frozen=True, eq=False)
class History:
    """One run's history of a quantity, and the single value that it comes to."""

    samples: Sampled
    value: float
    error: float
    """The iterative error of a final value, or half the 95% interval of a mean."""
    averaged_from: float | None = None
    """The time or the iteration at which the start-up ends, if the value is a mean."""
