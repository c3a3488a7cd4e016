"""Frames as exhibits, rounded and thinned so that the stored results stay small."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.experiments.sph.units import label_with_unit, with_unit
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import METHOD, Animation, Particles, Snapshot, finite
from testbench.solvers.sph.run import Frame, SphRun

MAX_SNAPSHOT_POINTS = 20_000
"""A frame with more particles is thinned to about this many."""
FILM_SECONDS = 6
"""How long a film takes to play."""
MIN_FILMED_SPEED_FRACTION = 0.1
"""Water that never reaches this fraction of the case's typical speed is not worth a film."""
STILL_FRACTIONS = (0, 0.1, 0.4, 1)
"""Where stills are taken in the span: unevenly, so as to catch a turning body at several angles."""

TitledFrame = tuple[str, float, Frame]
"""A title, the run's spacing and one of its frames."""


def flow_picture(case: SphCase, run: SphRun, filmed: bool) -> Particles | Animation:
    """Return a film of the run's speed, or a few stills if it is not `filmed` or hardly moves."""
    caption = f"The flow by {METHOD}, at spacing {with_unit(case, 'spacing', run.spacing)}."
    frames = [(f"t = {with_unit(case, 't', frame.t)}", run.spacing, frame) for frame in run.frames]
    speeds = run.quantities["max_speed"]
    if filmed and (speeds > MIN_FILMED_SPEED_FRACTION * case.fluid.speed).any():
        film = particle_picture(case, caption, "speed", frames)
        rate = len(frames) / FILM_SECONDS
        return Animation(caption, film.quantity, film.snapshots, rate).of(run.scheme)
    indices = sorted({round(fraction * (len(frames) - 1)) for fraction in STILL_FRACTIONS})
    stills = [frames[i] for i in indices] if frames else []
    return particle_picture(case, caption, "speed", stills).of(run.scheme)


def particle_picture(
    case: SphCase, caption: str, field: str, frames: Sequence[TitledFrame]
) -> Particles:
    """Return frames whose particles are coloured by `field`, which is "pressure" or "speed"."""
    if field == "pressure" and not case.geometry.free_surface:  # so its level is arbitrary
        frames = [
            (title, spacing, replace(frame, p=frame.p - frame.p.mean()))
            for title, spacing, frame in frames
        ]
        caption += " The mean pressure is taken off."
    snapshots = [_snapshot(title, spacing, frame, field) for title, spacing, frame in frames]
    return Particles(caption, label_with_unit(case, field), snapshots)


def _snapshot(title: str, spacing: float, frame: Frame, field: str) -> Snapshot:
    values = frame.p if field == "pressure" else np.hypot(frame.u, frame.v)
    kept: slice | np.ndarray = slice(None)
    if len(values) > MAX_SNAPSHOT_POINTS:  # one particle from each cell of a coarser grid
        spacing *= math.sqrt(len(values) / MAX_SNAPSHOT_POINTS)
        cells = np.floor(frame.x / spacing) + 1j * np.floor(frame.y / spacing)
        kept = np.unique(cells, return_index=True)[1]
    precision = spacing / 10
    x, y = _round_to(frame.x[kept], precision), _round_to(frame.y[kept], precision)
    solid_x, solid_y = _round_to(frame.solid_x, precision), _round_to(frame.solid_y, precision)
    colours = _round_to(values[kept], float(np.abs(values).max(initial=0)) / 500)
    return Snapshot(title, spacing, x, y, [finite(value) for value in colours], solid_x, solid_y)


def _round_to(values: Floats, precision: float) -> list[float]:
    """Return the values with the fewest decimals that resolve `precision`."""
    return values.round(math.ceil(-math.log10(max(precision, 1e-100)))).tolist()
