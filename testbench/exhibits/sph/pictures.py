"""Frames as exhibits, rounded and thinned so that the stored results stay small."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.experiments.sph.units import amount, labelled
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Animation, Particles, Snapshot, finite
from testbench.solvers.sph.run import Frame, SphRun

MAX_POINTS = 20_000
FILM_SECONDS = 6
STILLS = (0, 0.1, 0.4, 1)
"""Of the span. Uneven, so that they don't all catch a turning body at the same angle."""


def flow_picture(case: SphCase, run: SphRun, filmed: bool) -> Particles | Animation:
    """Water that stays still is not worth a film."""
    caption = f"The flow by {run.scheme}, at spacing {amount(case, 'spacing', run.spacing)}."
    shots = [(f"t = {amount(case, 't', frame.t)}", run.spacing, frame) for frame in run.frames]
    if filmed and (run.quantities["max_speed"] > 0.1 * case.fluid.speed).any():
        film = picture(case, caption, "speed", shots)
        return Animation(caption, film.quantity, film.snapshots, len(shots) / FILM_SECONDS)
    shown = sorted({round(part * (len(shots) - 1)) for part in STILLS})
    return picture(case, caption, "speed", [shots[i] for i in shown if shots])


def picture(
    case: SphCase, caption: str, field: str, shots: Sequence[tuple[str, float, Frame]]
) -> Particles:
    """`field` is "pressure" or "speed"; each shot is a title, a spacing and a frame."""
    if field == "pressure" and not case.geometry.free_surface:  # so its level is arbitrary
        shots = [(title, dx, replace(each, p=each.p - each.p.mean())) for title, dx, each in shots]
        caption += " Its mean is taken off."
    return Particles(caption, labelled(case, field), [_snapshot(*shot, field) for shot in shots])


def _snapshot(title: str, spacing: float, frame: Frame, field: str) -> Snapshot:
    values = frame.p if field == "pressure" else np.hypot(frame.u, frame.v)
    shown: slice | np.ndarray = slice(None)
    if len(values) > MAX_POINTS:  # one particle from each cell of a coarser grid
        spacing *= math.sqrt(len(values) / MAX_POINTS)
        cells = np.floor(frame.x / spacing) + 1j * np.floor(frame.y / spacing)
        shown = np.unique(cells, return_index=True)[1]
    x, y = (_rounded(each[shown], spacing / 10) for each in (frame.x, frame.y))
    colours = _rounded(values[shown], float(np.abs(values).max(initial=0)) / 500)
    solid_x, solid_y = (_rounded(each, spacing / 10) for each in (frame.solid_x, frame.solid_y))
    return Snapshot(title, spacing, x, y, [finite(value) for value in colours], solid_x, solid_y)


def _rounded(values: Floats, precision: float) -> list[float]:
    return values.round(math.ceil(-math.log10(max(precision, 1e-100)))).tolist()
