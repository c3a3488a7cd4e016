"""Reads a VTK data set, in any number of pieces, as arrays at its points and in its cells."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.connectivity import distinct_kinds, renumber_for_subset
from testbench.readers.fields.names import indices_in_3d
from testbench.readers.fields.vtk_cells import cell_shapes, fills_space, unsupported_kind
from testbench.readers.fields.vtk_files import gather_files
from testbench.readers.fields.vtk_pieces import Piece, join_pieces, read_pieces, visible_parts
from testbench.sentences import fields as field_sentences

TIME_TOLERANCE = 1e-5
"""Two times are the same if they differ by this fraction, as %g and single precision leave them."""

_TIME_NAMES = ("TimeValue", "TIME", "Time", "time", "t")
"""The names that VTK, VisIt and codes give the time, among the data of a whole file."""


def read_vtk(data: bytes, path: Path | None, source: str, axes: Sequence[str]) -> list[Arrays]:
    """Return the arrays at the points and, if there are any, those in the cells with their shapes.

    Each set includes its coordinates, under the names of the axes. Any files that this one lists
    are looked for beside `path`.
    """
    with tempfile.TemporaryDirectory(prefix="testbench-") as folder:
        files = gather_files(data, path, Path(folder))
        pieces = read_pieces(files)
    mesh = join_pieces(pieces)
    kept_points, kept_cells = map(np.concatenate, zip(*map(visible_parts, pieces), strict=True))
    time, notes = _find_time(pieces, files.listed_time)
    columns = indices_in_3d(axes)
    varying = np.flatnonzero((mesh.points != mesh.points[:1]).any(axis=0)).tolist()
    if len(varying) == len(axes) and not {*axes} <= {*"xyz"}:
        columns = varying  # r and z are often saved in the plane of x and z
    points = mesh.points.T[columns].astype(float)

    def named(arrays: dict[str, Floats], kept: Bools, coordinates: Floats) -> dict[str, Floats]:
        chosen = mesh.field_data | {name: values[kept] for name, values in arrays.items()}
        chosen |= dict(zip(axes, coordinates, strict=True))
        return {name: np.asarray(values, float) for name, values in chosen.items()}

    distinct_kinds(mesh.cells)
    in_domain = fills_space(mesh.cells.kinds, len(axes))
    cells = mesh.cells.subset(kept_cells & in_domain)
    unsupported = unsupported_kind(cells.kinds, len(axes)) if mesh.cell_data else None
    unread = _describe_unread(pieces, mesh, unsupported)
    topologies = {}
    if len(cells.kinds):
        topologies["cells"] = renumber_for_subset(cells, points, kept_points)
    at_points = Arrays(
        source,
        named(mesh.point_data, kept_points, points[:, kept_points]),
        notes=[*notes, *_note_left_out(kept_points, "points")],
        time=time,
        unread=unread,
        repeats_points=len(pieces) > 1,
        topologies=topologies,
        cells_are="implied" if mesh.is_structured else "saved",
    )
    if unsupported is not None or not (mesh.cell_data and len(cells.kinds)):
        return [at_points]
    with np.errstate(all="ignore"):  # A centre that is not finite is refused later, by name.
        shapes = cell_shapes(cells, points)
        centres, volumes = shapes.centroids_and_volumes()
    in_cells = Arrays(
        source,
        named(mesh.cell_data, kept_cells & in_domain, centres) | {"volume": volumes},
        cells=shapes,
        notes=[*notes, *_note_left_out(kept_cells[in_domain], "cells")],
        time=time,
        topologies={"cells": cells},
        nodes=points,
    )
    return [at_points, in_cells]


def _find_time(pieces: Sequence[Piece], listed: float | None) -> tuple[float | None, list[str]]:
    """Return the time, with any note on it. A series often lists only the numbers of its steps."""
    times = [time for time in map(_own_time, pieces) if time is not None]
    if not times:
        return listed, []
    if not np.allclose(times, times[0], rtol=TIME_TOLERANCE, atol=0, equal_nan=True):
        raise InputError(
            f"has pieces from t = {min(times):g} to {max(times):g}. Save them all at one time."
        )
    if listed is None or np.isclose(listed, times[0], rtol=TIME_TOLERANCE, atol=0):
        return times[0], []
    return times[0], [field_sentences.own_time_preferred(times[0], listed)]


def _own_time(piece: Piece) -> float | None:
    for name in _TIME_NAMES:
        if name in piece.field_data and piece.field_data[name].size == 1:
            return float(piece.field_data[name].item())
    return None


def _note_left_out(kept: Bools, what: str) -> list[str]:
    return [] if kept.all() else [field_sentences.ghosts_left_out(int(np.sum(~kept)), what)]


def _describe_unread(pieces: Sequence[Piece], mesh: Piece, unsupported: int | None) -> list[str]:
    """Return sentences on the arrays that the files have, but that can't be used."""
    sentences = []
    names = {name for piece in pieces for name in (*piece.point_data, *piece.cell_data)}
    if partial := sorted(names - {*mesh.point_data, *mesh.cell_data}):
        sentences.append(f"Only some of its pieces have {', '.join(map(repr, partial)):.200}.")
    if unsupported is not None:
        sentences.append(
            f"Its cells of VTK's kind {unsupported} can't be read, so save any field in them as a "
            "table, with their centres and volumes."
        )
    return sentences
