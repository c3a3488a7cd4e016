"""Tells which meshes come from splitting each cell of another, and so differ only in size."""

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.analysis.region import place_keys

MIN_SHARED_FRACTION = 0.9
"""A refinement keeps this much of the points. Those on a curved wall may be moved onto it."""


class MeshFamily:
    """The meshes that one code has given so far."""

    def __init__(self) -> None:
        self._is_nested: dict[Mesh, bool] = {}

    def add(self, mesh: Mesh) -> None:
        if mesh in self._is_nested or not mesh.elements:
            return
        relatives = [x for x in self._is_nested if _splits(x, mesh) or _splits(mesh, x)]
        self._is_nested |= dict.fromkeys(relatives, True) | {mesh: bool(relatives)}

    def is_nested(self, mesh: Mesh) -> bool:
        """Return whether a mesh is a uniform refinement of another so far, or another is of it."""
        self.add(mesh)
        return self._is_nested.get(mesh, False)


def _splits(coarse: Mesh, fine: Mesh) -> bool:
    """Return whether a mesh has 2^d cells for each of a coarser one's, and keeps its points."""
    assert coarse.elements and fine.elements
    children = 2 ** len(coarse.box)
    if fine.elements.counts != {kind: children * n for kind, n in coarse.elements.counts.items()}:
        return False
    keys = place_keys(np.hstack([coarse.points, fine.points]))
    coarse_keys, fine_keys = np.split(keys, [coarse.points.shape[1]])
    return bool(np.isin(coarse_keys, fine_keys).mean() > MIN_SHARED_FRACTION)
