"""This module writes frames as a time series that ParaView opens."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pyevtk.hl import pointsToVTK

from testbench.base.files import replacing_atomically, write_text
from testbench.solvers.sph.run import Frame


class VtkSeries:
    """NAME.pvd lists the frames written so far, so the series is valid however the run ends."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = re.sub(r"[^\w-]+", "_", name)
        self.root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
        self.collection = ElementTree.SubElement(self.root, "Collection")
        self._write_index()

    def add(self, frame: Frame) -> None:
        """Write a frame.

        The solids' particles follow the fluid's, with `solid` = 1 and zero fields.
        """
        n_solid = len(frame.solid_x)
        file = f"{self.name}_{len(self.collection):05d}.vtu"
        x, y = np.append(frame.x, frame.solid_x), np.append(frame.y, frame.solid_y)
        if not len(x):
            return
        u, v, p, density = (
            np.pad(field, (0, n_solid)) for field in (frame.u, frame.v, frame.p, frame.density)
        )
        data = {
            "pressure": p,
            "velocity": (u, v, np.zeros_like(x)),
            "density": density,
            "id": np.pad(frame.ids, (0, n_solid), constant_values=-1),
            "solid": (np.arange(len(x)) >= len(frame.x)).astype(np.uint8),
        }
        with replacing_atomically(self.folder / file) as scratch:
            pointsToVTK(str(scratch.with_suffix("")), x, y, np.zeros_like(x), data)
        ElementTree.SubElement(self.collection, "DataSet", timestep=repr(frame.t), file=file)
        self._write_index()

    def _write_index(self) -> None:
        ElementTree.indent(self.root)
        text = ElementTree.tostring(self.root, "unicode")
        write_text(self.folder / f"{self.name}.pvd", f'<?xml version="1.0"?>\n{text}\n')
