"""SPH runs side by side, with the particles coloured by their speed."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize

from testbench.base.errors import InputError
from testbench.base.progress import Progress, portion
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.painting import COLOUR_MAP, SOLID
from testbench.reporting.wording import printable
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import choose
from testbench.solvers.sph.solve import simulate
from testbench.teaching.animation.film import RATE, Film, check_panels, columns_for, titled_sheet

FRAMES = 6 * RATE + 1
MOST_PARTICLES = 150_000
"""Over all the runs. Every frame of them is held in memory."""


def runs_of(
    case: SphCase,
    schemes: Sequence[str],
    spacings: Sequence[float],
    dt: float | None,
    until: float | None,
    progress: Progress,
) -> list[SphRun]:
    pairs = list(
        product(dict.fromkeys(schemes or [case.scheme]), dict.fromkeys(spacings or [case.spacing]))
    )
    check_panels(len(pairs))
    plans = [choose(case, scheme, spacing=dx, dt=dt, until=until) for scheme, dx in pairs]
    count = sum(case.geometry.particle_count(plan.spacing, plan.layers) for plan in plans)
    if count > MOST_PARTICLES:
        raise InputError(
            f"{count:,.0f} particles are over an animation's limit of {MOST_PARTICLES:,}. Use a "
            "larger spacing, or `testbench solve --vtk` and ParaView."
        )
    shares = [portion(progress, i / len(plans), (i + 1) / len(plans)) for i in range(len(plans))]
    return [
        simulate(plan, frames=FRAMES, progress=share)
        for plan, share in zip(plans, shares, strict=True)
    ]


def film_of(case: SphCase, runs: list[SphRun], until: float | None) -> Film:
    sound = [run for run in runs if run.status == "finished"] or runs
    frames = [frame for run in sound for frame in run.frames]
    speeds = np.concatenate([np.hypot(frame.u, frame.v) for frame in frames[::3]])
    scale = ScalarMappable(Normalize(0, np.nanpercentile(speeds, 99) or 1), COLOUR_MAP)
    margin = max(run.spacing for run in runs)
    across, up = (
        np.concatenate(
            [np.nanpercentile(getattr(f, axis), [1, 99]) for f in frames if len(f.x)]
            + [getattr(run.frames[0], name) for run in runs for name in (axis, f"solid_{axis}")]
            + [getattr(f, f"solid_{axis}") for f in frames]
        )
        for axis in "xy"
    )
    shape = np.clip((np.ptp(up) + 2 * margin) / (np.ptp(across) + 2 * margin), 0.3, 1.3)
    columns = columns_for(len(runs))
    rows, width = -(-len(runs) // columns), 5.4 if len(runs) == 1 else 3.8
    size = (width * columns + 1, 0.5 + rows * (0.5 + width * shape))
    sheet, clock = titled_sheet(size, printable(case.title)[:40])
    moving: list[Artist] = [clock]
    panels = [sheet.add_subplot(rows, columns, i + 1) for i in range(len(runs))]
    for axes in panels:
        axes.set_xlim(across.min() - margin, across.max() + margin)
        axes.set_ylim(up.min() - margin, up.max() + margin)
    moves = [_panel(axes, run, scale, moving) for axes, run in zip(panels, runs, strict=True)]
    bar = sheet.colorbar(scale, ax=panels, shrink=0.7)
    bar.set_label("speed", size=10)
    bar.ax.tick_params(labelsize=9)
    times = np.linspace(0, until or case.until, FRAMES)

    def pose(frame: int) -> None:
        clock.set_text(f"t = {times[frame]:#.3g}")
        for move in moves:
            move(times[frame])

    return Film(sheet, moving, pose, FRAMES)


def _panel(
    axes: Axes, run: SphRun, scale: ScalarMappable, moving: list[Artist]
) -> Callable[[float], None]:
    axes.set_aspect("equal")
    axes.set_axis_off()
    title = (
        f"{run.scheme}, spacing {run.spacing:.3g}\n{run.particles:,} particles, dt = {run.dt:.3g}"
    )
    axes.set_title(title, size=10.5)
    size = 1.2 * run.spacing
    solid, water = (
        EllipseCollection(size, size, 0, units="xy", offset_transform=axes.transData, linewidths=0)
        for _ in range(2)
    )
    solid.set_facecolor(SOLID)
    for particles in (solid, water):
        axes.add_collection(particles, autolim=False)
    note = axes.text(0.5, 0.85, "", transform=axes.transAxes, ha="center", size=11)
    note.set_bbox({"facecolor": "white", "edgecolor": SOLID})
    moving += [solid, water, note]
    frames = [*run.frames, run.last]
    times = np.array([frame.t for frame in frames])

    def move(t: float) -> None:
        frame = frames[np.abs(times - t).argmin()]
        solid.set_offsets(np.column_stack([frame.solid_x, frame.solid_y]))
        water.set_offsets(np.column_stack([frame.x, frame.y]))
        water.set_facecolor(scale.to_rgba(np.hypot(frame.u, frame.v)))  # type: ignore[arg-type]
        ended = run.status != "finished" and t >= run.last.t
        note.set_text(f"{run.status} at t = {run.last.t:.3g}" if ended else "")

    return move
