"""A film of SPH runs side by side, with the particles coloured by their speed."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.progress import Progress, sub_progress
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.painting import COLOUR_MAP, SOLID_COLOUR
from testbench.reporting.wording import printable
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import simulate
from testbench.teaching.animation.film import (
    FRAMES_PER_SECOND,
    Film,
    check_panel_count,
    grid_shape,
    titled_figure,
)

SPH_FILM_FRAMES = 6 * FRAMES_PER_SECOND + 1
"""Every run plays for six seconds."""
MAX_FILM_PARTICLES = 150_000
"""All the runs together may have this many particles, since every frame is held in memory."""


def record_sph_runs(
    case: SphCase,
    schemes: Sequence[str],
    spacings: Sequence[float],
    dt: float | None,
    until: float | None,
    progress: Progress,
) -> list[SphRun]:
    """Run each scheme at each spacing. If either list is empty, the case's own is used."""
    distinct_schemes = dict.fromkeys(schemes or [case.scheme])
    distinct_spacings = dict.fromkeys(spacings or [case.spacing])
    run_count = len(distinct_schemes) * len(distinct_spacings)
    check_panel_count(run_count)
    all_settings = [
        choose_settings(case, scheme, spacing=spacing, dt=dt, until=until)
        for scheme, spacing in product(distinct_schemes, distinct_spacings)
    ]
    particles = sum(
        case.geometry.particle_count(settings.spacing, settings.layers) for settings in all_settings
    )
    if particles > MAX_FILM_PARTICLES:
        raise InputError(
            f"{particles:,.0f} particles are over an animation's limit of {MAX_FILM_PARTICLES:,}. "
            "Use a larger spacing, or `testbench solve --vtk` and ParaView."
        )
    runs = []
    for i, settings in enumerate(all_settings):
        run_progress = sub_progress(progress, i / run_count, (i + 1) / run_count)
        runs.append(simulate(settings, frames=SPH_FILM_FRAMES, progress=run_progress))
    return runs


def make_sph_film(case: SphCase, runs: list[SphRun], until: float | None) -> Film:
    """Return a film with a panel for each run, all with the same limits and colour scale."""
    frames = [frame for run in _runs_that_set_scales(runs) for frame in run.frames]
    speeds = np.concatenate([np.hypot(frame.u, frame.v) for frame in frames[::3]])
    colour_scale = ScalarMappable(Normalize(0, np.nanpercentile(speeds, 99) or 1), COLOUR_MAP)
    x = _coordinates_in_view(runs, "x")
    y = _coordinates_in_view(runs, "y")
    margin = max(run.spacing for run in runs)
    aspect = np.clip((np.ptp(y) + 2 * margin) / (np.ptp(x) + 2 * margin), 0.3, 1.3)

    rows, columns = grid_shape(len(runs))
    panel_width = 5.4 if len(runs) == 1 else 3.8
    inches = (panel_width * columns + 1, 0.5 + rows * (0.5 + panel_width * aspect))
    figure, clock = titled_figure(inches, printable(case.title)[:40])
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(len(runs))]
    moving_artists: list[Artist] = [clock]
    updates = []
    for axes, run in zip(panels, runs, strict=True):
        axes.set_xlim(x.min() - margin, x.max() + margin)
        axes.set_ylim(y.min() - margin, y.max() + margin)
        artists, update = _add_panel(axes, run, colour_scale)
        moving_artists += artists
        updates.append(update)
    colour_bar = figure.colorbar(colour_scale, ax=panels, shrink=0.7)
    colour_bar.set_label("speed", size=10)
    colour_bar.ax.tick_params(labelsize=9)
    times = np.linspace(0, until or case.until, SPH_FILM_FRAMES)

    def set_frame(frame: int) -> None:
        clock.set_text(f"t = {times[frame]:#.3g}")
        for update in updates:
            update(times[frame])

    return Film(figure, moving_artists, set_frame, SPH_FILM_FRAMES)


def _runs_that_set_scales(runs: list[SphRun]) -> list[SphRun]:
    """Return the runs that finished, or all of them if none did."""
    return [run for run in runs if run.status == "finished"] or runs


def _coordinates_in_view(runs: list[SphRun], axis: Literal["x", "y"]) -> Floats:
    """Return values of one coordinate that must be in view, which leave out stray particles."""
    coordinates = []
    for run in runs:
        coordinates += [getattr(run.frames[0], axis), getattr(run.frames[0], f"solid_{axis}")]
    for run in _runs_that_set_scales(runs):
        for frame in run.frames:
            coordinates.append(getattr(frame, f"solid_{axis}"))
            if len(frame.x):
                coordinates.append(np.nanpercentile(getattr(frame, axis), [1, 99]))
    return np.concatenate(coordinates)


def _add_panel(
    axes: Axes, run: SphRun, colour_scale: ScalarMappable
) -> tuple[list[Artist], Callable[[float], None]]:
    """Return a run's moving artists, and a function that shows its frame nearest to a time."""
    axes.set_aspect("equal")
    axes.set_axis_off()
    title = (
        f"{run.scheme}, spacing {run.spacing:.3g}\n{run.particles:,} particles, dt = {run.dt:.3g}"
    )
    axes.set_title(title, size=10.5)
    solid = _add_particles(axes, run.spacing)
    solid.set_facecolor(SOLID_COLOUR)
    water = _add_particles(axes, run.spacing)
    label = axes.text(0.5, 0.85, "", transform=axes.transAxes, ha="center", size=11)
    label.set_bbox({"facecolor": "white", "edgecolor": SOLID_COLOUR})
    frames = [*run.frames, run.last]
    times = np.array([frame.t for frame in frames])

    def update(t: float) -> None:
        frame = frames[np.abs(times - t).argmin()]
        solid.set_offsets(np.column_stack([frame.solid_x, frame.solid_y]))
        water.set_offsets(np.column_stack([frame.x, frame.y]))
        colours = colour_scale.to_rgba(np.hypot(frame.u, frame.v))
        water.set_facecolor(colours)  # type: ignore[arg-type]
        has_broken_down = run.status != "finished" and t >= run.last.t
        label.set_text(f"{run.status} at t = {run.last.t:.3g}" if has_broken_down else "")

    return [solid, water, label], update


def _add_particles(axes: Axes, spacing: float) -> EllipseCollection:
    """Add an empty collection of discs, which are a little wider than the spacing."""
    diameter = 1.2 * spacing
    discs = EllipseCollection(
        diameter, diameter, 0, units="xy", offset_transform=axes.transData, linewidths=0
    )
    axes.add_collection(discs, autolim=False)
    return discs
