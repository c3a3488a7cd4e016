"""Reads a code's output as arrays by name, from a table, a NumPy or VTK file, or an object."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from testbench.analysis.cells import Polytopes
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.readers.fields.vtk import read_vtk, vtk_suffix
from testbench.readers.tables.reader import MAX_BYTES, parse_table
from testbench.readers.tables.table import NumberTable
from testbench.sentences import columns as column_sentences

MAX_UNPACKED_BYTES = 4 * MAX_BYTES
"""A compressed NumPy archive is refused if it would unpack to more than this."""

_NPY_MAGIC = b"\x93NUMPY"
_ZIP_MAGIC = b"PK\3\4"


@dataclass(frozen=True, eq=False)
class Arrays:
    """A set of arrays that are given at the same points, or in the same cells."""

    source: str
    """What messages call them, such as their file's path."""
    named: Mapping[str, Floats]
    table: NumberTable | None = None
    """The table that they came from, if they were printed. Its columns are in the same order."""
    cells: Polytopes | None = None
    """The shapes of the cells, if they are a VTK file's cell data."""
    notes: list[str] = field(default_factory=list)
    """Sentences about how they were read."""


def read_arrays(
    given: Any, source: str, axes: Sequence[str], fields: Sequence[str]
) -> list[Arrays]:
    """Return the arrays in a path, in a file's bytes, or in what a user's function returned.

    A VTK file may give two sets, at its points and in its cells. Anything else gives one.
    """
    if isinstance(given, str | os.PathLike):
        source = os.fspath(given)
        given = read_bytes(Path(given), MAX_BYTES)
    if isinstance(given, bytes):
        if suffix := vtk_suffix(given):
            with prefix_errors(source):
                sets = read_vtk(given, suffix, axes)
            return [Arrays(source, named, cells=cells) for named, cells in sets]
        if not given.startswith((_ZIP_MAGIC, _NPY_MAGIC)):
            return [_table_arrays(parse_table(given, source), [*axes, *fields])]
        with prefix_errors(source):
            given = _load_numpy(given)
    with prefix_errors(source):
        return [_object_arrays(given, source, list(axes), list(fields))]


def _require_column_count(count: int, expected: Sequence[str]) -> None:
    """Raise InputError unless columns with no names are as many as the names expected."""
    if count != len(expected):
        raise InputError(
            f"has {count} columns with no names, where {', '.join(expected)} would be "
            f"{len(expected)}. Name them."
        )


def _table_arrays(table: NumberTable, expected: Sequence[str]) -> Arrays:
    """Return a table's columns. With no header, they get the `expected` names in order."""
    notes = []
    if not table.names:
        with prefix_errors(table.source):
            _require_column_count(table.values.shape[1], expected)
        notes.append(column_sentences.unnamed_columns(expected))
    names = [name or f"column {i}" for i, name in enumerate(table.names or expected, 1)]
    for name in expected:
        if names.count(name) > 1:
            raise InputError(f"{table.source}: two columns are called '{name}'. Rename one.")
    named = dict(zip(names, table.values.T, strict=True))
    return Arrays(table.source, named, table, notes=[*notes, *table.notes])


def _load_numpy(data: bytes) -> object:
    """Return a .npy file's array, or a .npz file's arrays: by name, or in order if unnamed."""
    try:
        if data.startswith(_NPY_MAGIC):
            return np.load(io.BytesIO(data))
        with np.load(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB. Save less.")
            if "[Content_Types].xml" in archive or "mimetype" in archive:
                raise InputError("is a spreadsheet. Save it as CSV.")
            named = {name: _load_unless_pickled(archive, name) for name in archive}
            unnamed = all(name.startswith("arr_") for name in named)
            return tuple(named.values()) if unnamed else named
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own kinds.
        raise InputError(f"is a damaged NumPy file ({error}). Save it again.") from None


def _load_unless_pickled(archive: Mapping[str, object], name: str) -> object:
    """Return an archive's member, or None for a Python object, whose loading could run any code."""
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise


def _object_arrays(given: Any, source: str, axes: list[str], fields: list[str]) -> Arrays:
    """Return the arrays in a mapping, a structured array, a 2D array or a sequence of arrays."""
    notes = []
    expected = axes + fields
    if record_names := getattr(getattr(given, "dtype", None), "names", None):
        given = {name: given[name] for name in record_names}
    elif isinstance(given, np.ndarray) and given.ndim == 2 and len(expected) in given.shape:
        given = tuple(given.T if given.shape[1] == len(expected) else given)
    if isinstance(given, tuple | list):
        axes_in_one_array = len(given) == 1 + len(fields) and np.ndim(given[0]) > 1
        names = ["points", *fields] if axes_in_one_array else expected
        _require_column_count(len(given), names)
        notes.append(column_sentences.unnamed_columns(names))
        given = dict(zip(names, given, strict=True))
    if not hasattr(given, "keys"):
        example = ", ".join(f'"{name}": {name}' for name in expected)
        kind = "nothing" if given is None else f"a bare {type(given).__name__}"
        raise InputError(f"is {kind}. Give the coordinates and the fields, as in {{{example}}}.")
    copies = {str(name): _real_copy(given[name]) for name in given.keys()}  # noqa: SIM118
    named = {name: values for name, values in copies.items() if values is not None}
    return Arrays(source, named, notes=notes)


def _real_copy(given: Any) -> Floats | None:
    """Return a copy, since a solver may use its arrays again; or None if it is not real numbers."""
    try:
        values = np.real_if_close(np.asarray(given), tol=1e6)
        return values.astype(float) if values.dtype.kind in "biuf" else None
    except (TypeError, ValueError):
        return None
