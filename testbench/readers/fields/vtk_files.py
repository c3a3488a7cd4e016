"""Finds the files that a VTK data set is spread over, and their size, without unpacking any."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.readers.fields.limits import MAX_UNPACKED_BYTES, refuse_unpacked_size
from testbench.readers.fields.vtk_xml import DAMAGED, parse_xml, split_pieces
from testbench.readers.tables.reader import MAX_BYTES

MAX_PIECES = 10_000
"""A data set may be in this many pieces, which is one for each process of a large parallel run."""

_LEGACY = "legacy"
_SERIES = "Collection"
_SUFFIXES = {
    _LEGACY: ".vtk",
    "UnstructuredGrid": ".vtu",
    "StructuredGrid": ".vts",
    "RectilinearGrid": ".vtr",
    "ImageData": ".vti",
    "PolyData": ".vtp",
}
"""The suffix of each kind of file that holds data. A P in front makes it a list of such files."""


@dataclass
class VtkFiles:
    """The pieces of a data set at one time, each copied to a file of its own in one folder."""

    folder: Path
    names: dict[Path, str]
    """For each copy, the name under which its file was listed, or nothing if that was given."""
    listed_time: float | None = None
    """The time that a .pvd file gives them."""
    unpacked_bytes: int = 0

    def add(self, data: bytes, kind: str, name: str) -> None:
        """Copy the pieces of a file that holds data, unless they take the set past a limit."""
        if kind not in _SUFFIXES:
            raise InputError(
                f"is a VTK file of the kind {kind:.40}, which is not read here. Give the file "
                "that has the mesh, such as a .vtu or a .pvtu."
            )
        for piece, inflated_size in [(data, 0)] if kind == _LEGACY else split_pieces(data):
            self.unpacked_bytes += max(len(piece), inflated_size)
            if self.unpacked_bytes > MAX_UNPACKED_BYTES:
                refuse_unpacked_size()
            if len(self.names) == MAX_PIECES:
                raise InputError(f"is past the limit of {MAX_PIECES:,} pieces. Save fewer.")
            copy = self.folder / f"{len(self.names)}{_SUFFIXES[kind]}"
            copy.write_bytes(piece)
            self.names[copy] = name


def vtk_kind(data: bytes) -> str | None:
    """Return the kind of VTK file that has this content, or None if it is not VTK.

    The file's own name can't tell, since a program writes to a name that it is given.
    """
    if data[:14].lower() == b"# vtk datafile":
        return _LEGACY
    kind = re.search(rb"<VTKFile[^>]*?\stype\s*=\s*.(\w+)", data[:10_000])
    return kind[1].decode() if kind else None


def gather_files(data: bytes, path: Path | None, folder: Path) -> VtkFiles:
    """Copy a VTK file into `folder`, or else those that it lists. `path` is None for output."""
    files = VtkFiles(folder, {})
    _gather(files, data, path, "", may_list=True)
    return files


def _gather(files: VtkFiles, data: bytes, path: Path | None, name: str, *, may_list: bool) -> None:
    """Add a file to `files`. A series may list parallel files, and those list only data."""
    kind = vtk_kind(data)
    if kind is None:
        raise InputError(DAMAGED)
    is_series = kind == _SERIES and not name
    is_parallel = may_list and kind.startswith("P") and kind[1:] in _SUFFIXES
    if not (is_series or is_parallel):
        files.add(data, kind, name)
        return
    if path is None:
        raise InputError("only lists other VTK files. Write the field itself to {out}.")
    root, _ = parse_xml(data)
    if is_series:
        files.listed_time, listed = _last_time_step(root)
    else:
        listed = [piece.get("Source", "") for piece in root.iterfind("*/Piece")]
    if not any(listed):
        raise InputError("lists no files. Save it again, after the run.")
    for entry in dict.fromkeys(filter(None, listed)):
        piece = path.parent / entry.replace("\\", "/")
        content = read_bytes(piece, MAX_BYTES)
        with prefix_errors(entry):
            _gather(files, content, piece, entry, may_list=is_series)


def _last_time_step(root: ElementTree.Element) -> tuple[float | None, list[str]]:
    """Return the latest time in a .pvd file, if it has times, and the files of all its parts."""
    by_time: dict[float | None, list[str]] = {}
    for entry in root.iter("DataSet"):
        text = entry.get("timestep", "").strip()
        try:
            time = float(text) if text else None
        except ValueError:
            time = math.nan
        if time is not None and not math.isfinite(time):
            raise InputError(f"has the timestep '{text:.40}'. Write it as a number, such as 0.5.")
        by_time.setdefault(time, []).append(entry.get("file", ""))
    last = max((time for time in by_time if time is not None), default=None)
    return last, by_time.get(last, [])
