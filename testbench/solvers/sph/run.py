"""What an SPH run gives back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from testbench.base.arrays import Floats, Ints
from testbench.results.records import Status

if TYPE_CHECKING:
    import pandas as pd


class Diverged(ArithmeticError):
    """The run has blown up. It is reported as a status, so users never see this."""


@dataclass(frozen=True, repr=False)
class Frame:
    """The particles at one instant, in the order in which they were made."""

    t: float
    ids: Ints
    x: Floats
    y: Floats
    u: Floats
    v: Floats
    p: Floats
    density: Floats
    mass: Floats
    solid_x: Floats
    solid_y: Floats


@dataclass(frozen=True, repr=False)
class SphRun:
    """What an SPH solve recorded. `api.runs.SphRun` documents the fields for users."""

    case: str
    scheme: str
    spacing: float
    dt: float
    status: Status
    message: str
    t: Floats
    quantities: dict[str, Floats]
    """The quantities at the times `t`. Energies, masses and torques are for a unit of depth."""
    errors: dict[str, float]
    """The error at the end against each of the case's references."""
    error: float | None
    """The first of the errors, which is in the velocity if there is an exact one."""
    impulse: Floats
    """The torque's integral up to each time. Unlike the torque, it misses no pressure wave."""
    steps: int
    evaluations: int
    pairs: int
    """The entries of the neighbour list, summed over the evaluations."""
    seconds: float
    """The time of the steps alone, without compiling, setting up or recording."""
    particles: int
    """The number of fluid particles at the start."""
    lost: int
    """The number of fluid particles that left the tank."""
    last: Frame
    frames: list[Frame] = field(default_factory=list)

    @property
    def final(self) -> dict[str, float]:
        return {name: float(values[-1]) for name, values in self.quantities.items()} | self.errors

    def to_frame(self) -> "pd.DataFrame":
        """Return the quantities as a table, with a column for t and for each of them."""
        import pandas as pd  # slow to import

        return pd.DataFrame({"t": self.t, **self.quantities})

    def __repr__(self) -> str:
        return f"<{self.case} by {self.scheme}, {self.particles} particles: {self.message}>"
