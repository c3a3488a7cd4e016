"""Measures the verdicts on finite-element codes in curved regions, and the cost of a large mesh.

python benchmarks/meshes.py [verdicts size] [CELLS] [KIND ...]
"""

import os
import sys
import tempfile
import tracemalloc
from collections import Counter
from pathlib import Path

import meshio
import numpy as np
from planted.elements import CASE, planted_codes

import testbench as tb
from testbench.analysis.elements import CUBE, ELEMENTS, SQUARE
from testbench.problems.field.case import build_field_case
from testbench.readers.fields.arrays import read_arrays

GRIDS = {1: (16, 32, 64, 128), 2: (8, 16, 32, 64)}
"""The cells a side of the saved runs, by the degree of their elements."""
SPLITS = {
    "triangle": [[0, 1, 2], [0, 2, 3]],
    "quad": [[0, 1, 2, 3]],
    "tetra": [[0, 1, 2, 6], [0, 2, 3, 6], [0, 3, 7, 6], [0, 7, 4, 6], [0, 4, 5, 6], [0, 5, 1, 6]],
    "hexahedron": [list(range(8))],
}
"""The corners of a square or a cube that make each of its cells."""


def verdicts() -> None:
    counts: Counter[str] = Counter()
    for code, cause in planted_codes():
        found = tb.verify(CASE, map(code.solve, GRIDS[code.degree]), order=code.degree + 1)
        if not cause:
            result = f"correct: {found.outcome}"
        elif found.outcome != "fail":
            result = f"faulty: {found.outcome}"
        else:
            is_right = (found.lost_at, found.term) == cause
            result = f"faulty: fail, with {'its' if is_right else 'another or no'} cause"
        counts[result] += 1
        if result not in ("correct: pass", "faulty: fail, with its cause"):
            print(f"  {result}: {code}: {found.norm}: {found.message}", flush=True)
    for result, count in sorted(counts.items()):
        print(f"  {count} {result}")


def l_shaped_mesh(kind: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About so many distorted cells, in a box without the quarter where x and y are positive."""
    dimensions = ELEMENTS[kind].shape.dimensions
    n = 2 * round((count / 0.75 / len(SPLITS[kind])) ** (1 / dimensions) / 2)
    origins = np.indices([n] * dimensions).reshape(dimensions, -1)
    origins = origins[:, (origins[:2] < n // 2).any(axis=0)]
    offsets = np.transpose((SQUARE if dimensions == 2 else CUBE).corners)
    corners = np.ravel_multi_index(origins[:, :, None] + offsets[:, None], [n + 1] * dimensions)
    used, cells = np.unique(corners[:, SPLITS[kind]], return_inverse=True)
    points = np.array(np.unravel_index(used, [n + 1] * dimensions)) * 2 / n - 1
    points += np.sin(np.pi * points).prod(axis=0) / 20
    return points, cells.reshape(-1, len(SPLITS[kind][0]))


def cpu_seconds(work, *arguments) -> float:
    """The CPU time of this process and of those that it starts, as VTK's reader is."""
    before = sum(os.times()[:4])
    work(*arguments)
    return sum(os.times()[:4]) - before


def size(count: int, kind: str) -> None:
    """Three faulty meshes, of which the finest has so many cells, so that they are diagnosed."""
    axes = "xyz"[: ELEMENTS[kind].shape.dimensions]
    laplacian = " + ".join(f"d(u, {axis}, {axis})" for axis in axes)
    table = {"domain": {axis: [-1, 1] for axis in axes}, "equations": {"u": f"-({laplacian})"}}
    case = build_field_case("large", table)

    def fields(finest: int) -> list[dict]:
        saved = []
        for ratio in (4, 2, 1):
            points, cells = l_shaped_mesh(kind, finest // ratio ** len(axes))
            error = 3 * np.exp(points[0]) * np.cos(points[1]) / len(cells) ** (1 / len(axes))
            u = tb.mms(case).exact_u(*points) + error
            saved.append({"points": points.T, "cells": {kind: cells}, "u": u})
        return saved

    def verify(saved) -> None:
        assert tb.verify(case, saved, order=2).lost_at

    def peak_bytes(saved) -> float:
        tracemalloc.start()
        verify(saved)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / len(saved[-1]["cells"][kind])

    quarter, whole = fields(count // 4), fields(count)
    verify(fields(count // 10))  # so that all is imported
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.vtu") for i in range(3)]
        for path, field in zip(paths, whole, strict=True):
            points = np.pad(field["points"], [(0, 0), (0, 3 - len(axes))])
            meshio.Mesh(points, field["cells"], {"u": field["u"]}).write(path)
        reading = sum(cpu_seconds(read_arrays, path, "", axes, "u") for path in paths)
        judging = cpu_seconds(verify, paths) - reading
    print(
        f"  {len(whole[-1]['cells'][kind]):,} {kind} cells: reading takes {reading:.2f} s, and "
        f"judging {judging / reading:.2f} times that. Memory: {peak_bytes(whole):.0f} bytes a "
        f"cell, and {peak_bytes(quarter):.0f} for a quarter as many",
        flush=True,
    )


if __name__ == "__main__":
    words = sys.argv[1:]
    parts = [word for word in words if word in ("verdicts", "size")] or ["verdicts", "size"]
    if "verdicts" in parts:
        verdicts()
    if "size" in parts:
        cell_count = next((int(word) for word in words if word.isdigit()), 1_000_000)
        for cell_kind in [word for word in words if word in SPLITS] or SPLITS:
            size(cell_count, cell_kind)
