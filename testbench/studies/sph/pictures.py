"""Frames as exhibits, rounded and thinned so that the stored results stay small."""

import math
from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.results.exhibits import Particles, Snapshot, finite
from testbench.sph.run import Frame

MAX_POINTS = 20_000


def picture(caption: str, field: str, shots: Sequence[tuple[str, float, Frame]]) -> Particles:
    """`field` is "pressure" or "speed"; each shot is a title, a spacing and a frame."""
    return Particles(caption, field, [_snapshot(*shot, field) for shot in shots])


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
