"""This module defines the keys of an SPH case file.

Every number in the file may be a formula in the parameters.
"""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from testbench.base.toml import Formula, Number, Positive, Section

MAX_SHAPES = 32
"""A case may have this many regions, and this many bodies."""
MAX_SPACINGS = 8
"""A study may list this many spacings."""

Pair = Annotated[list[Formula], Field(min_length=2, max_length=2)]
Side = Literal["left", "right", "bottom", "top"]
SchemeName = Literal["classic", "delta", "corrected"]
KernelName = Literal["poly6", "cubic", "quintic", "wendland-c2", "wendland-c4"]
StepperName = Literal["leapfrog", "midpoint", "heun", "rk4"]


class RangesTable(Section):
    """This is an interval in x and one in y, as under [periodic] and [bounds]."""

    x: Pair | None = None
    y: Pair | None = None


class ShapeTable(RangesTable):
    """This is a rectangle by `x` and `y`, or a circle by `centre` and `radius`."""

    centre: Pair | None = None
    radius: Formula | None = None


class SolidTable(ShapeTable):
    """These are the keys that the tank and the bodies share: a shape and its motion."""

    slip: StrictBool = False
    rpm: Formula | None = None
    angle: Formula | None = None
    pivot: Pair | None = None
    shift: Pair = Field(default=["0", "0"])


class TankTable(SolidTable):
    """This is [tank]."""

    open: list[Side] = Field(default=[])
    sliding: dict[Side, Formula] = Field(default={})


class BodyTable(SolidTable):
    """This is one entry of [[bodies]]."""

    submerged: StrictBool = False


class FluidTable(Section):
    """This is [fluid]."""

    regions: Annotated[list[ShapeTable], Field(min_length=1, max_length=MAX_SHAPES)]
    density: Formula = "1000"
    viscosity: Formula = "0.001"
    gravity: Pair = Field(default=["0", "0"])
    attraction: Formula = "0"
    speed: Formula | None = None
    sound_speed: Formula | None = None
    stiffness: Formula | None = None
    artificial_viscosity: Formula = "0.02"


class InitialTable(Section):
    """This is [initial], whose fields are formulas in x and y."""

    u: Formula | None = None
    v: Formula | None = None
    p: Formula | None = None


class StateTable(Section):
    """This is one entry of [exact_states]."""

    initial: Formula
    derivative: Formula


class QuantityTable(Section):
    """This is one entry of [quantities]: a reduction over the particles, or a gauge."""

    total: Formula | None = None
    mean: Formula | None = None
    rms: Formula | None = None
    max: Formula | None = None
    level: Formula | None = None
    at: Pair | None = None
    of: Formula | None = None


class MeasuredTable(Section):
    """This is one entry of [[measured]]."""

    source: str
    quantity: str
    values: Annotated[list[Number], Field(min_length=2, max_length=1000)]
    t: list[Number] | None = None
    x: list[Number] | None = None
    y: list[Number] | None = None
    unit: Formula = "1"
    time_unit: Formula = "1"
    align: Number | None = None
    tolerance: Positive | None = None


class StudyTable(Section):
    """This is [study]."""

    spacings: Annotated[list[Positive], Field(max_length=MAX_SPACINGS)] = Field(default=[])
    quick_spacings: Annotated[list[Formula], Field(max_length=MAX_SPACINGS)] = Field(default=[])
    until: Formula | None = None
    order: Positive | None = None
    averages: list[str] = Field(default=[])
    scheme: SchemeName | None = None


class CaseFile(Section):
    """This is the content of an SPH case file, with its formulas still as text."""

    title: str = ""
    description: str = ""
    credit: str = ""
    span: Pair
    spacing: Formula
    scheme: SchemeName = "delta"
    kernel: KernelName | None = None
    stepper: StepperName | None = None
    smoothing: Positive | None = None
    dt: Formula | None = None
    parameters: dict[str, Formula] = Field(default={})
    definitions: dict[str, Formula] = Field(default={})
    fluid: FluidTable
    tank: TankTable | None = None
    bodies: Annotated[list[BodyTable], Field(max_length=MAX_SHAPES)] = Field(default=[])
    periodic: RangesTable = Field(default_factory=RangesTable)
    bounds: RangesTable = Field(default_factory=RangesTable)
    initial: InitialTable = Field(default_factory=InitialTable)
    quantities: dict[str, QuantityTable] = Field(default={})
    exact: dict[str, Formula] = Field(default={})
    exact_states: dict[str, StateTable] = Field(default={})
    measured: list[MeasuredTable] = Field(default=[])
    study: StudyTable = Field(default_factory=StudyTable)
    targets: dict[str, Formula] = Field(default={})
    units: dict[str, str] = Field(default={})
