"""A run of a code, as the error of each of its fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from testbench.analysis import scatter
from testbench.analysis.cells import Bricks, Cells, bricks_around, cell_means
from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, round_off
from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError, prefix_errors
from testbench.contracts import ROUND_OFF, SINGLE_PRECISION_FLOOR
from testbench.experiments.field.meshes import build_field_mesh, prepare_cells
from testbench.experiments.field.norms import (
    SEMINORM,
    ErrorSizes,
    ExactField,
    exact_with_gradient,
    gradient_scale,
    mean_error,
    measure_error,
)
from testbench.experiments.field.reference import FieldReference
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.columns import (
    MAX_OVERSHOOT,
    PointValues,
    describe_array_names,
    extract_field,
)
from testbench.results.findings import Why
from testbench.results.records import Status
from testbench.sentences import fields as field_sentences
from testbench.sentences import floors as floor_sentences

MIN_FIELD_POINTS = 3
"""A field with fewer points is refused."""
MAX_RELATIVE_ERROR = 1e6
"""An error of this many times the solution's size means that the run blew up."""
PRINTING_MARGIN = 3
"""An error must be this many times the most that printing can add, to show its slope."""
PRINTED_DIGITS = Why("too-few-digits", floor_sentences.field_digits())

_MeshCache = list[tuple[PointValues, Mesh]]
"""The meshes that have been made for one run, each with a field on it. Most fields share theirs."""


class BlownUp(InputError):
    """A field is not finite, or is huge. That is bad input in a file, and divergence in a run."""


@dataclass(frozen=True, eq=False)
class FieldError:
    """The error of one field at each of its points, as a fraction of that field's size."""

    source: str
    mesh: Mesh
    values: Floats
    exact: Floats
    """The solution at the same points, on the same scale."""
    t: float | None
    floor: float
    floored_by: Why
    notes: Sequence[str] = ()
    """Sentences on how the field was read."""
    step_error: Mapping[str, float] = field(default_factory=dict)
    """In each norm, how much of the error may be the time step's."""
    solution: ExactField | None = None
    """The solution within the mesh's elements. In a difference of two runs it has cancelled."""
    gradient: Floats | None = None
    """The error of the derivatives that were given at the points, with a row for each axis."""
    gradient_scale: float = 1
    """The size of the exact gradient, on the scale of `values`."""
    cells_from_file: bool = False

    @cached_property
    def _sizes(self) -> ErrorSizes:
        return measure_error(self)

    @property
    def norms(self) -> dict[str, float]:
        return self._sizes.norms

    @property
    def peaks(self) -> Floats:
        """The size of the error at each point or, if that is larger, in the elements beside it."""
        return self._sizes.peaks

    @property
    def has_gradient(self) -> bool:
        return bool(self.mesh.elements) or self.gradient is not None

    def floor_in(self, norm: str) -> float:
        return self.floor * self.floor_factor(norm)

    def floor_factor(self, norm: str) -> float:
        """Return how much a norm magnifies a floor under the values, as a difference does."""
        is_printed_gradient = self.gradient is not None and self.floored_by == PRINTED_DIGITS
        if norm != SEMINORM or is_printed_gradient:
            return 1
        return max(1, 1 / (self.mesh.h * self.gradient_scale))

    @cached_property
    def irregularity(self) -> float:
        """How much the error depends on where the points of an irregular mesh lie, from 0 to 1."""
        mesh = self.mesh
        return 0.0 if mesh.regular else scatter.irregularity(mesh.points, mesh.h, self.values)

    @property
    def worst_at(self) -> list[float]:
        """The coordinates of the largest error."""
        return self.mesh.points[:, self.peaks.argmax()].tolist()

    @property
    def is_above_floor(self) -> bool:
        return self.norms["Linf"] > self.floor

    def minus(self, other: "FieldError") -> "FieldError":
        """Return the difference between two runs on one mesh.

        Particles have moved a little, and may be in another order, so each takes the nearest.
        """
        return replace(self.plus(-1, other), solution=None)

    def plus(self, factor: float, other: "FieldError") -> "FieldError":
        """Return this error with a multiple of another's values, and gradient, added to its own."""
        nearest: slice | Ints = slice(None)
        if not np.array_equal(self.mesh.points, other.mesh.points):
            from scipy.spatial import KDTree  # slow to import

            nearest = KDTree(other.mesh.points.T).query(self.mesh.points.T)[1]
        gradient = None
        if self.gradient is not None and other.gradient is not None:
            gradient = self.gradient + factor * other.gradient[:, nearest]
        return replace(self, values=self.values + factor * other.values[nearest], gradient=gradient)


@dataclass(frozen=True, eq=False)
class FieldRun:
    """One run of a code, or one grid's files."""

    errors: Mapping[str, FieldError] = field(default_factory=dict)
    """The error of each field, by name. A run that failed has none."""
    status: Status = "finished"
    message: str = ""
    steps: int = 0
    timeout_fraction: float = 0
    """The fraction of its time limit that the run took."""
    refusal: InputError | None = None
    """Why the output could not be read."""
    seconds: float = 0
    evaluations: int = 0

    def has_same_fields(self, other: "FieldRun") -> bool:
        if not (self.errors and other.errors):
            return False
        pairs = zip(self.errors.values(), other.errors.values(), strict=False)
        return all(np.array_equal(mine.values, theirs.values) for mine, theirs in pairs)


def field_errors(
    array_sets: Sequence[Arrays], reference: FieldReference, averages: bool, steps: int = 0
) -> dict[str, FieldError]:
    """Return the error of each of the reference's fields that the arrays hold."""
    errors: dict[str, FieldError] = {}
    meshes: _MeshCache = []
    array_sets = [reference.derive(arrays) for arrays in array_sets]
    # A VTK file may have a field at its points and then in its cells, where averages belong.
    preferred_first = array_sets[::-1] if averages else array_sets
    with prefix_errors(array_sets[0].source):
        for name in reference.fields:
            candidates = (extract_field(arrays, name, reference) for arrays in preferred_first)
            given = next(filter(None, candidates), None)
            if given:
                _require_time_in_span(given.t, reference, steps)
                given = prepare_cells(given, reference)
                _require_usable(given, name, reference)
                given = _drop_points_in_solids(given, reference)
                errors[name] = _measure_field(given, name, reference, averages, steps, meshes)
    return errors


def require_fields(
    errors: Mapping[str, FieldError], array_sets: Sequence[Arrays], wanted: Sequence[str]
) -> None:
    """Refuse arrays in which any of the `wanted` fields was not found."""
    for name in wanted:
        if name not in errors:
            present = describe_array_names(array_sets)
            raise InputError(
                f"{array_sets[0].source}: has no field '{name}'. {present} Add the field, or "
                "rename it."
            )


def _require_time_in_span(t: float | None, reference: FieldReference, steps: int) -> None:
    """Refuse a field that is at the start, or further past the end than a last step goes."""
    if t is None or not reference.span:
        return
    start, end = reference.span
    if t <= start:
        raise InputError(
            f"the last time is t = {t:g}, and the case starts at {start:g}, so nothing has been "
            "solved. Save the end of the run."
        )
    step = 1 / steps if steps else 0
    if not t <= end + (MAX_OVERSHOOT + step) * reference.duration:
        raise InputError(
            f"the last time is t = {t:g}, outside the case's span of {start:g} to {end:g}. Save "
            "the field within that, or give the case a later end. If this is not the time, "
            "rename it."
        )


def _require_usable(given: PointValues, name: str, reference: FieldReference) -> None:
    """Refuse a field that has too few points, or is not finite."""
    if len(given.values) < MIN_FIELD_POINTS:
        raise InputError(f"has too few points ({len(given.values)}). Save the whole field.")
    columns = [*zip(reference.axes, given.points, strict=True), (name, given.values)]
    if given.gradient is not None and not given.topology:
        columns += zip((f"{name}_{axis}" for axis in reference.axes), given.gradient, strict=True)
    for column, row in columns:
        bad = np.flatnonzero(~np.isfinite(row))
        if not len(bad):
            continue
        line = f"line {given.extras['line'][bad[0]]:.0f}: " if "line" in given.extras else ""
        coordinates = zip(reference.axes, given.points[:, bad[0]], strict=True)
        place = ", ".join(f"{axis} = {value:g}" for axis, value in coordinates)
        fault = "NaN or missing" if np.isnan(row[bad[0]]) else "infinite"
        raise BlownUp(
            f"{line}{column} is {fault} at {place} (not finite at {len(bad):,} of {len(row):,} "
            "points). The run blew up, or left points unset."
        )


def _drop_points_in_solids(given: PointValues, reference: FieldReference) -> PointValues:
    compared = reference.points_to_compare(given.points, given.t, given.likely_coordinate_rounding)
    if compared is None or compared.all():
        return given
    note = field_sentences.particles_in_solids(float(np.mean(~compared)))
    return replace(given.subset(compared), notes=[*given.notes, note])


def _measure_field(
    given: PointValues,
    name: str,
    reference: FieldReference,
    averages: bool,
    steps: int,
    meshes: _MeshCache,
) -> FieldError:
    """Compare a field with the exact values at its points, or the exact means over its cells."""
    widths = [given.extras.get(f"d{axis}") for axis in reference.axes]
    cells: Cells | None = given.arrays.cells
    if all(width is not None and (width > 0).all() for width in widths):
        cells = cells or Bricks(given.points, np.array(widths))
    if averages and given.arrays.nodes is None:  # the points are then no nodes of elements
        given = replace(given, topology=None)
    mesh = _mesh_for(given, cells, reference, meshes)

    def exact(points: Floats) -> Floats:
        return reference.exact(name, points, given.t)

    inferred_cells = bricks_around(mesh) if averages else None
    if inferred_cells and (mesh.even or not cells):
        cells = inferred_cells
    if averages and not cells:
        columns = " and ".join(f"d{axis}" for axis in reference.axes)
        raise InputError(
            "averages need the cells, and these points are not the centres of a grid that fills "
            f"the box. Add each cell's {columns}, or save it as VTK."
        )
    size, slopes = reference.sizes[name]
    with_gradient = exact_with_gradient(reference, name, given.t)
    solution = gradient = None
    with np.errstate(all="ignore"):
        true = cell_means(exact, cells) if averages and cells else exact(mesh.points)
        values, true = (given.values - true) / size, true / size
        if with_gradient and mesh.elements:
            solution = ExactField(true, with_gradient)
        elif with_gradient and given.gradient is not None:
            # At a singular corner the exact gradient is not finite, so there is none to miss.
            gradient = given.gradient / size - with_gradient(mesh.points)[1:]
            gradient[~np.isfinite(gradient)] = 0
        if name in reference.free:
            values, true = values - mean_error(mesh, values, solution), true - mesh.weights @ true
    if not np.abs(values).max() < MAX_RELATIVE_ERROR:
        raise BlownUp(
            f"{name} is over {MAX_RELATIVE_ERROR:,.0f} times its exact size. The run blew up."
        )
    floors = _floors(given, mesh, reference, steps, size, slopes.sum())
    return FieldError(
        given.source,
        mesh,
        values,
        true,
        given.t,
        floor=float(sum(floors.values())),
        floored_by=max(floors, key=floors.__getitem__),
        notes=given.notes,
        solution=solution,
        gradient=gradient,
        gradient_scale=gradient_scale(reference, name),
        cells_from_file=given.arrays.cells_are == "saved",
    )


def _mesh_for(
    given: PointValues, cells: Cells | None, reference: FieldReference, meshes: _MeshCache
) -> Mesh:
    """Return the mesh of a field's points, which is made and added to `meshes` if it is new."""
    for other, mesh in meshes:
        theirs, ours = [each.topology.nodes if each.topology else () for each in (other, given)]
        if np.array_equal(other.points, given.points) and np.array_equal(theirs, ours):
            return mesh
    volumes = cells.volumes if isinstance(cells, Bricks) else given.extras.get("volume")
    if volumes is not None and not (
        np.isfinite(volumes).all() and 0 <= volumes.min() < volumes.sum()
    ):
        raise InputError("has a volume or a mass that is negative, or not a number. Correct it.")
    mesh = build_field_mesh(given, volumes, reference)
    meshes.append((given, mesh))
    return mesh


def _floors(
    given: PointValues, mesh: Mesh, reference: FieldReference, steps: int, size: float, slope: float
) -> dict[Why, float]:
    """Return each floor under a field's error, by its cause.

    Differences of order k on n cells magnify round-off by up to n^k, and at random by n^(k/2).
    """
    n, k = mesh.across, reference.derivative_order
    coordinate_rounding = 0 if mesh.even else given.likely_coordinate_rounding
    single = round_off(0, single=True) + SINGLE_EPSILON * n ** (k / 2) if given.single else 0.0
    return {
        ROUND_OFF: round_off(steps) + EPSILON * n**k,
        SINGLE_PRECISION_FLOOR: single,
        PRINTED_DIGITS: PRINTING_MARGIN * (given.rounding / size + coordinate_rounding * slope),
    }
