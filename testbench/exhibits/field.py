"""What a report shows of a field case: its equations, its meshes, its solution and its error."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from testbench.analysis.surface import largest_in_bins
from testbench.base.arrays import Floats
from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.exhibits.field_mesh import mesh_figure, solution_figure, spacing_title
from testbench.experiments.field.errors import FieldError, FieldRun
from testbench.experiments.field.experiment import FieldExperiment
from testbench.experiments.field.reference import FieldReference
from testbench.problems.field.case import FieldCase
from testbench.results.exhibits import Chart, Exhibit, Panel, Particles, Snapshot, series
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Equation
from testbench.sentences.phrases import listed

MAX_MAPPED_GRIDS = 6
"""Only so many of the finest grids have their error mapped."""
MAX_ERROR_BINS = {1: 256, 2: 33, 3: 33}
"""The most bins a side in a map of the error, by the number of dimensions."""
MAX_ORDER_BINS = {1: 32, 2: 16, 3: 8}
"""The same for a map of the local order."""
COLOUR_DECADES = 2
"""How far under a grid's largest error its colours go. A boundary value may have none at all."""


class _BinnedValues(NamedTuple):
    """One panel of a map: a value for each bin of the box that an error lies in."""

    title: str
    error: FieldError
    values: Floats

    def centres(self) -> list[Floats]:
        """Return the centres of the bins along each of the first two axes."""
        fractions = (np.arange(len(self.values)) + 0.5) / len(self.values)
        return [low + fractions * (high - low) for low, high in self.error.mesh.box[:2]]


def exhibit_jobs(subject: Subject) -> list[Job]:
    return [Job(subject.problem.name, 0.0, describe, (subject.problem,))]


def illustrate_finding(
    experiment: FieldExperiment, finding: Finding, runs: Sequence[FieldRun]
) -> list[CaseResult]:
    """Return a field's figures. They go with its finding in one norm, to be shown once."""
    norms = experiment.chosen_norms or ["Linf"]
    shown_with = "Linf" if "Linf" in norms else min(norms, key=lambda norm: norm == "H1")
    if not (isinstance(finding, Convergence) and finding.norm == shown_with):
        return []
    draw = _time_figures if finding.refined == "dt" else _space_figures
    return [CaseResult(experiment.problem.name, solution=draw(finding, runs, experiment.reference))]


def describe(case: FieldCase) -> CaseResult:
    """Return the case's equations and solution, for the head of its section."""
    file = case.file
    origin = "made up here" if case.made_up_exact else "the case's own"
    ranges = dict(case.box)
    if case.span:
        ranges["t"] = case.span
    domain = ", ".join(f"{axis} from {low:g} to {high:g}" for axis, (low, high) in ranges.items())
    equations = [Equation("definition", name, text) for name, text in file.definitions.items()]
    for name, text in file.equations.items():
        equations.append(Equation("other", f"S_{name}", text, "the source"))
    for name, text in (file.exact | case.made_up_exact).items():
        equations.append(Equation("other", name, text, "exact"))
    return CaseResult(
        case.name,
        case.title,
        "external",
        description=case.description,
        credit=file.credit,
        equations=equations,
        parameters=case.parameters,
        span=[end for ends in ranges.values() for end in ends],
        reference=f"A manufactured solution, {origin}, for {domain}. The sources make it exact.",
    )


def _time_figures(
    finding: Convergence, runs: Sequence[FieldRun], reference: FieldReference
) -> list[Exhibit]:
    """Return a map of the last change as the step is halved, if the finding did not pass."""
    name = finding.field or ""
    errors = [run.errors[name] for run in runs if name in run.errors]
    if finding.passed or len(errors) < 2:
        return []
    caption = (
        f"The change in {name} from {finding.method} when its step is last halved, on one grid."
    )
    return [_error_map(caption, {"": errors[-2].minus(errors[-1])}, reference.axes)]


def _space_figures(
    finding: Convergence, runs: Sequence[FieldRun], reference: FieldReference
) -> list[Exhibit]:
    """Return the meshes, the solution and the maps, each under the h of the finding's table."""
    name = finding.field or ""
    pairs = zip(finding.levels, runs, strict=True)
    grids = {level.h: run.errors[name] for level, run in pairs if name in run.errors}
    if not grids:
        return []
    h, finest = list(grids.items())[-1]
    last_run = next(run for run in reversed(runs) if name in run.errors)
    sharing = [other for other, error in last_run.errors.items() if error.mesh is finest.mesh]
    figures = []
    if name == sharing[0]:
        meshes = {spacing: error.mesh for spacing, error in grids.items()}
        figures += mesh_figure(f"{listed(sharing)} from {finding.method}", meshes, reference.axes)
    label = f"{name} from {finding.method}"
    figures.append(solution_figure(name, label, finest, h, reference))
    return [*figures, *_maps(finding, label, grids, reference.axes)]


def _maps(
    finding: Convergence, label: str, grids: Mapping[float, FieldError], axes: Sequence[str]
) -> list[Exhibit]:
    """Return maps of the error and of the local order in space."""
    errors = {h: grids[h] for h in list(grids)[-MAX_MAPPED_GRIDS:] if grids[h].is_above_floor}
    if not errors:
        return []
    caption = f"The error of {label} on each grid, as a fraction of its size."
    maps = [_error_map(caption, {spacing_title(h): x for h, x in errors.items()}, axes)]
    if len(errors) > 1:
        (coarse_h, coarse), (fine_h, fine) = list(errors.items())[-2:]
        bins = max(2, min(MAX_ORDER_BINS[len(axes)], _bins_a_side(coarse) // 2))
        ratios = _largest_by_bin(coarse, bins) / _largest_by_bin(fine, bins)
        orders = np.log(ratios) / math.log(coarse_h / fine_h)
        highest = 1 + round(max(finding.expected_order or 0, finding.order or 0, 1))
        caption = (
            f"The local order of {label}, from the largest error in each patch on the two finest "
            "grids. The map is ragged where the error changes sign."
        )
        panel = _BinnedValues("", fine, orders.clip(0, highest))
        if (region := fine.mesh.region) and len(axes) == 2:
            # A patch that only clips a wall has too few points for an order.
            centres = np.reshape(np.meshgrid(*panel.centres(), indexing="ij"), (2, -1))
            is_outside = region.depths(centres)[0] < 0
            panel.values.flat[np.flatnonzero(is_outside & ~is_outside.all())] = np.nan
        maps.append(_draw_map(caption, "local order", [panel], axes, [0.0, highest]))
    return maps


def _bins_a_side(error: FieldError) -> int:
    """Return the most bins a side that leave few of them without a point."""
    mesh = error.mesh
    if not mesh.grid:
        return max(2, int(len(error.values) ** (1 / len(mesh.box)) / 1.5))
    if mesh.even:
        return min(map(len, mesh.grid.lines))
    widest = max(
        np.diff(line).max(initial=0) / np.ptp(ends)
        for line, ends in zip(mesh.grid.lines, mesh.box, strict=True)
    )
    return max(2, int(1 / (widest or 1) + 1e-6))


def _largest_by_bin(error: FieldError, bins: int) -> Floats:
    """Return the largest error in each bin, and in three dimensions the largest along z."""
    largest = largest_in_bins(error.mesh, error.peaks, bins)
    if largest.ndim == 3:
        largest = np.fmax.reduce(largest, axis=2)
    return np.maximum(largest, error.floor)


def _error_map(caption: str, errors: Mapping[str, FieldError], axes: Sequence[str]) -> Exhibit:
    """Return a panel for the logarithm of each error, by its title, all on one scale."""
    panels = []
    for title, error in errors.items():
        sizes = _largest_by_bin(error, min(MAX_ERROR_BINS[len(axes)], _bins_a_side(error)))
        sizes = np.maximum(sizes, error.norms["Linf"] / 10**COLOUR_DECADES)
        panels.append(_BinnedValues(title, error, np.log10(sizes)))
    lowest = float(np.nanmin([np.nanmin(panel.values) for panel in panels]))
    highest = float(np.nanmax([np.nanmax(panel.values) for panel in panels]))
    return _draw_map(caption, "log₁₀ of the error", panels, axes, [lowest, highest])


def _draw_map(
    caption: str,
    quantity: str,
    panels: Sequence[_BinnedValues],
    axes: Sequence[str],
    limits: list[float],
) -> Exhibit:
    """Return curves in one dimension, and otherwise patches that are coloured between `limits`."""
    if len(axes) == 1:
        curves = [
            series(panel.title or quantity, panel.centres()[0], panel.values) for panel in panels
        ]
        return Chart(caption, [Panel(axes[0], quantity, curves)])
    snapshots = []
    for panel in panels:
        has_value = np.isfinite(panel.values)
        x, y = (grid[has_value].tolist() for grid in np.meshgrid(*panel.centres(), indexing="ij"))
        width, height = (np.diff(panel.error.mesh.box[:2])[:, 0] / len(panel.values)).tolist()
        shades = panel.values[has_value].round(3).tolist()
        snapshots.append(Snapshot(panel.title, 0.0, x, y, shades, cell=[width, height]))
    finest = min(max(snapshot.cell) for snapshot in snapshots)
    snapshots = [replace(snapshot, spacing=finest) for snapshot in snapshots]
    if len(axes) == 3:
        caption += f" Each patch has the largest along {axes[2]}."
    if list(axes[:2]) != ["x", "y"]:
        caption += f" {axes[0]} is across and {axes[1]} is up."
    return Particles(caption, quantity, snapshots, limits=limits)
