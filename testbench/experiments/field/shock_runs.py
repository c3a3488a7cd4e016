"""A run on a discontinuous solution, with its exact cell averages and its profile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from testbench.analysis.cells import bricks_around
from testbench.analysis.judge.thresholds import MAX_EXACT_ERROR
from testbench.base.arrays import Floats
from testbench.contracts import ROUND_OFF, Sample
from testbench.diagnosis.waves import MAX_REMAINING_FRACTION, SLOWEST_ORDER, Profile
from testbench.experiments.field.errors import PRINTED_DIGITS, FieldError, FieldRun
from testbench.experiments.field.reference import FieldReference
from testbench.problems.field.riemann import SYSTEMS
from testbench.problems.field.waves import WavePattern
from testbench.results.findings import Why

MIN_JUMP_ERROR = 0.05
"""A field that does not jump still takes up this fraction of its size from a jump in another."""
MAX_ROUND_LEVELS = 5
"""A field with no more different values than this has short ones by nature, and not by rounding."""
MAX_JUMP_SCATTER = 0.2
"""Where a jump falls in its cell scatters an error by up to this fraction."""


@dataclass(frozen=True, eq=False)
class ShockRun(FieldRun):
    """A run with what the checks on its waves need. A run that failed has no profile."""

    profile: Profile | None = None


def to_shock_run(
    run: FieldRun,
    reference: FieldReference,
    averages: bool,
    pattern_at: Callable[[float], WavePattern],
) -> ShockRun:
    """Add a run's profile, and hold any averages against exact ones in place of a quadrature."""
    shared = {spec.name: getattr(run, spec.name) for spec in fields(FieldRun)}
    if not run.errors:
        return ShockRun(**shared)
    errors = {name: _without_false_rounding(error) for name, error in run.errors.items()}
    pattern = pattern_at(next(iter(errors.values())).t or 0.0)
    sizes = {name: reference.sizes[name].largest for name in errors}
    if averages and pattern.axis:
        for name, error in errors.items():
            means = _exact_averages(pattern, name, error)
            if means is not None:
                computed = error.values + error.exact
                exact = means / sizes[name]
                errors[name] = replace(error, values=computed - exact, exact=exact)
    has_all_fields = len(errors) == len(reference.fields)
    profile = _profile(pattern, errors, sizes) if has_all_fields else None
    return replace(ShockRun(**shared), errors=errors, profile=profile)


def _without_false_rounding(error: FieldError) -> FieldError:
    """Drop the floor of printed digits from a field that is a few plateaus, such as 0 and 1."""
    levels = np.unique((error.values + error.exact).round(12))
    if error.floored_by == PRINTED_DIGITS and len(levels) <= MAX_ROUND_LEVELS:
        return replace(error, floor=MAX_EXACT_ERROR, floored_by=ROUND_OFF)
    return error


def _exact_averages(pattern: WavePattern, name: str, error: FieldError) -> Floats | None:
    """Return a field's exact average in each cell, or None unless the cells form a tensor grid."""
    cells = bricks_around(error.mesh)
    if not cells:
        return None
    axis = list(pattern.case.box).index(pattern.axis or "")
    centres, first, cell_of = np.unique(cells.centres[axis], return_index=True, return_inverse=True)
    starts, ends = (centres + side * cells.widths[axis, first] for side in (-0.5, 0.5))
    return pattern.averages(name, starts, ends)[cell_of]


def spacing_across_waves(pattern: WavePattern, error: FieldError) -> float:
    """Return the spacing along the waves' axis, since a planar flow needs no other refined."""
    grid = error.mesh.grid
    if not (grid and pattern.axis):
        return error.mesh.h
    return pattern.length / grid.cells[list(pattern.case.box).index(pattern.axis)]


def _profile(
    pattern: WavePattern, errors: Mapping[str, FieldError], sizes: Mapping[str, float]
) -> Profile | None:
    """Return the fields on the first one's points, averaged over the other axes if they can be."""
    first = next(iter(errors.values()))
    axis = list(pattern.case.box).index(pattern.axis) if pattern.axis else 0
    if not pattern.axis and any(error.mesh is not first.mesh for error in errors.values()):
        return None

    def along_axis(error: FieldError) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the places, their weights, and the computed and the exact field."""
        cells = bricks_around(error.mesh)
        weights = cells.volumes / cells.volumes.sum() if cells else error.mesh.weights
        x, rows = error.mesh.points[axis], [error.values + error.exact, error.exact]
        if not pattern.axis:
            order = x.argsort()
            return error.mesh.points[:, order], weights[order], rows[0][order], rows[1][order]
        x, place = np.unique(x, return_inverse=True)
        # A node may have no weight, and its value is still wanted.
        weights = np.maximum(weights, 1e-100)
        summed = np.bincount(place, weights).astype(float)
        computed, exact = (np.bincount(place, weights * row) / summed for row in rows)
        return x[None], summed, computed, exact

    points, weights, *_ = along_axis(first)
    computed, exact, across = {}, {}, 0.0
    for name, error in errors.items():
        places, _, *rows = along_axis(error)
        if pattern.axis:
            means = np.interp(error.mesh.points[axis], places[0], rows[0] - rows[1])
            hidden, whole = np.abs([error.values - means, error.values]) @ error.mesh.weights
            across = max(across, float(hidden / (whole + error.floor + MAX_EXACT_ERROR)))
        if error.mesh is not first.mesh:  # as on a staggered grid
            rows = [np.interp(points[0], places[0], row) for row in rows]
        computed[name], exact[name] = (sizes[name] * row for row in rows)
    floor = max(error.floor for error in errors.values())
    h = spacing_across_waves(pattern, first)
    return Profile(pattern, h, points, weights, computed, exact, sizes, floor, across)


def shock_sample(
    reference: FieldReference, pattern: WavePattern, name: str, norm: str, run: FieldRun, h: float
) -> Sample:
    """Return a field's error in one norm, with what the jumps' places in their cells can add."""
    error = run.errors.get(name)
    if not error:
        sample = Sample.from_run(run, h, None, 0)
        crashed = run.status == "failed"
        return replace(sample, unusable=Why("crashed", run.message)) if crashed else sample
    sizes = np.abs(error.values)
    if density := weighting_density(pattern, name):
        sizes *= reference.exact(density, error.mesh.points, error.t)
        sizes /= reference.sizes[density].largest
    floor = max(
        error.floor, MAX_EXACT_ERROR
    )  # A code's own steps, and their round-off, are unknown.
    if norm == "Linf":
        sample = Sample.from_run(run, h, float(sizes.max()), floor, error.floored_by)
        return replace(sample, saturates=False)
    power = 1 if norm == "L1" else 2
    size = float(error.mesh.weights @ sizes**power) ** (1 / power)
    jumps = np.array([abs(wave.right[name] - wave.left[name]) for wave in pattern.jumps])
    halves = np.append(jumps / 2 / reference.sizes[name].largest, MIN_JUMP_ERROR)
    half_a_cell = float((halves**power).sum() * h / pattern.length) ** (1 / power)
    return replace(
        Sample.from_run(run, h, size, floor, error.floored_by),
        possible_floor=half_a_cell,
        stderr=MAX_JUMP_SCATTER * half_a_cell / max(size, half_a_cell),
        saturates=False,
    )


def is_still_changing(coarse: FieldError, fine: FieldError) -> bool:
    """Return whether two runs differ so much that finer ones may yet lose the whole error."""
    first, second = (replace(error, values=error.values + error.exact) for error in (fine, coarse))
    change, error = (fine.mesh.weights @ np.abs(e.values) for e in (first.minus(second), fine))
    still_to_come = change / ((coarse.mesh.h / fine.mesh.h) ** SLOWEST_ORDER - 1)
    return bool(still_to_come > MAX_REMAINING_FRACTION * error)


def weighting_density(pattern: WavePattern, name: str) -> str | None:
    """Return the field by which this one's error is weighted, if it is a velocity in a vacuum."""
    problem = pattern.riemann
    if name == "u" and problem and problem.has_vacuum:
        return SYSTEMS[problem.system].fields[0]
    return None
