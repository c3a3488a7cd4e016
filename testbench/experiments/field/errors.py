"""A run of a code, as the error of each of its fields."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from testbench.analysis import scatter
from testbench.analysis.cells import Bricks, Cells, bricks_around, means
from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, round_off
from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, located
from testbench.contracts import ROUND_OFF, SINGLE
from testbench.experiments.field.reference import Reference
from testbench.readers.fields.arrays import Arrays
from testbench.readers.fields.columns import Sampled, names_in, sampled
from testbench.results.findings import Why
from testbench.results.records import Status

FEWEST_POINTS = 3
BLOWN_UP = 1e6
"""An error of this many times the solution's size."""
CLEAR = 3
"""An error must be this many times the most that printing can add, to show its slope."""
DIGITS = Why("too-few-digits", "too small for the digits printed")


class BlownUp(InputError):
    """In a saved file that is bad input; from a run, it shows that the run blew up."""


@dataclass(frozen=True, eq=False)
class Error:
    """One field's, as a fraction of that field's size."""

    source: str
    mesh: Mesh
    values: Floats
    exact: Floats
    """The solution at the same points, on the same scale."""
    t: float | None
    floor: float
    floored_by: Why
    notes: Sequence[str] = ()
    doubt: Mapping[str, float] = field(default_factory=dict)
    """In each norm, how much of it may be the time step's."""

    @cached_property
    def norms(self) -> dict[str, float]:
        return self.mesh.norms(self.values)

    @cached_property
    def irregularity(self) -> float:
        """From 0 to 1: how much it depends on just where the points of an irregular mesh lie."""
        mesh = self.mesh
        return 0.0 if mesh.regular else scatter.irregularity(mesh.points, mesh.h, self.values)

    @property
    def worst_at(self) -> list[float]:
        return self.mesh.points[:, np.abs(self.values).argmax()].tolist()

    def minus(self, other: "Error") -> "Error":
        """Of two runs on one mesh. Particles have moved a little, and may be in another order."""
        theirs = other.values
        if not np.array_equal(self.mesh.points, other.mesh.points):
            from scipy.spatial import KDTree  # slow to import

            theirs = theirs[KDTree(other.mesh.points.T).query(self.mesh.points.T)[1]]
        return replace(self, values=self.values - theirs)


@dataclass(frozen=True, eq=False)
class FieldRun:
    errors: Mapping[str, Error] = field(default_factory=dict)
    status: Status = "finished"
    message: str = ""
    steps: int = 0
    patience: float = 0
    """The fraction of its time limit that it took."""
    refusal: InputError | None = None
    """Why its output could not be read."""
    seconds: float = 0
    evaluations: int = 0

    def is_same(self, other: "FieldRun") -> bool:
        pairs = zip(self.errors.values(), other.errors.values(), strict=False)
        both = bool(self.errors and other.errors)
        return both and all(np.array_equal(a.values, b.values) for a, b in pairs)


def errors_in(
    sets: Sequence[Arrays], reference: Reference, averages: bool, steps: int = 0
) -> dict[str, Error]:
    """Of the fields that are there."""
    errors: dict[str, Error] = {}
    shared: list[tuple[Floats, Mesh]] = []
    with located(sets[0].source):
        for name in reference.fields:
            # A VTK file may have a field twice, and averages belong to cells.
            found = (sampled(arrays, name, reference) for arrays in sets[:: -1 if averages else 1])
            if given := next(filter(None, found), None):
                errors[name] = _error(
                    _checked(given, name, reference), name, reference, averages, steps, shared
                )
    return errors


def require_fields(
    errors: Mapping[str, Error], sets: Sequence[Arrays], wanted: Sequence[str]
) -> None:
    for name in (name for name in wanted if name not in errors):
        raise InputError(
            f"{sets[0].source}: has no field '{name}'. {names_in(sets)} Add it, or rename it."
        )


def _checked(given: Sampled, name: str, reference: Reference) -> Sampled:
    if len(given.values) < FEWEST_POINTS:
        raise InputError(f"has too few points ({len(given.values)}). Save the whole field.")
    if reference.span and not reference.span[0] < (given.t or 0) < math.inf:
        raise InputError(
            f"its last time is t = {given.t:g}, and the case starts at {reference.span[0]:g}, so "
            "nothing has been solved. Save the end of the run."
        )
    for what, row in (*zip(reference.axes, given.points, strict=True), (name, given.values)):
        bad = np.flatnonzero(~np.isfinite(row))
        if len(bad):
            line = f"line {given.extras['line'][bad[0]]:.0f}: " if "line" in given.extras else ""
            place = zip(reference.axes, given.points[:, bad[0]], strict=True)
            raise BlownUp(
                f"{line}{what} is {'NaN or missing' if np.isnan(row[bad[0]]) else 'infinite'} at "
                f"{', '.join(f'{axis} = {x:g}' for axis, x in place)} (not finite at {len(bad):,} "
                f"of {len(row):,} points). The run blew up, or left points unset."
            )
    kept = reference.kept(given.points, given.t, given.likely_blur)
    if kept is None or kept.all():
        return given
    note = f"Particles inside the solids were left out, {np.mean(~kept):.0%} of them all."
    return replace(given.only(kept), notes=[*given.notes, note])


def _error(
    given: Sampled,
    name: str,
    reference: Reference,
    averages: bool,
    steps: int,
    shared: list[tuple[Floats, Mesh]],
) -> Error:
    widths = [given.extras.get(f"d{axis}") for axis in reference.axes]
    cells: Cells | None = given.arrays.cells
    if all(x is not None and (x > 0).all() for x in widths):
        cells = cells or Bricks(given.points, np.array(widths))
    mesh = next((x for points, x in shared if np.array_equal(points, given.points)), None)
    if not mesh:
        volumes = cells.volumes if isinstance(cells, Bricks) else given.extras.get("volume")
        if volumes is not None and not (
            np.isfinite(volumes).all() and 0 <= volumes.min() < volumes.sum()
        ):
            raise InputError(
                "has a volume or a mass that is negative, or not a number. Correct it."
            )
        mesh = reference.mesh(given.points, given.blur, volumes)
        shared.append((given.points, mesh))

    def exact(points: Floats) -> Floats:
        return reference.exact(name, points, given.t)

    around = bricks_around(mesh) if averages else None
    cells = around if mesh.even and around else cells or around
    if averages and not cells:
        raise InputError(
            "averages need the cells, and these points are not the centres of a grid that fills "
            f"the box. Add each cell's {' and '.join(f'd{x}' for x in reference.axes)}, or save it "
            "as VTK."
        )
    size, slopes = reference.sizes[name]
    with np.errstate(all="ignore"):
        true = means(exact, cells) if averages and cells else exact(mesh.points)
        values, true = (given.values - true) / size, true / size
        if name in reference.free:
            values, true = values - mesh.weights @ values, true - mesh.weights @ true
    if not np.abs(values).max() < BLOWN_UP:
        raise BlownUp(f"{name} is over {BLOWN_UP:,.0f} times its exact size. The run blew up.")
    floors = _floors(given, mesh, reference, steps, size, slopes.sum())
    return Error(
        given.source,
        mesh,
        values,
        true,
        given.t,
        float(sum(floors.values())),
        max(floors, key=floors.__getitem__),
        given.notes,
    )


def _floors(
    given: Sampled, mesh: Mesh, reference: Reference, steps: int, size: float, slope: float
) -> dict[Why, float]:
    """Differences on n cells magnify round-off by n to their order. At random, half as much."""
    across = mesh.across
    blur = 0 if mesh.even else given.likely_blur
    single = round_off(0, single=True) + SINGLE_EPSILON * across ** (reference.derivatives / 2)
    return {
        ROUND_OFF: round_off(steps) + EPSILON * across**reference.derivatives,
        SINGLE: single * given.single,
        DIGITS: CLEAR * (given.rounding / size + blur * slope),
    }
