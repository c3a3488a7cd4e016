"""Reads a code's output as arrays by name, from a table, a NumPy or VTK file, or an object."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.connectivity import read_cells
from testbench.readers.fields.numpy_files import NPY_MAGIC, ZIP_MAGIC, load_numpy
from testbench.readers.fields.vtk import read_vtk
from testbench.readers.fields.vtk_files import vtk_kind
from testbench.readers.tables.reader import MAX_BYTES, parse_table, read_table
from testbench.readers.tables.table import NumberTable
from testbench.sentences import columns as column_sentences

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_WORKBOOK_MEMBER = b"[Content_Types].xml"
"""This name tells a workbook from a NumPy archive, where a program's output has no suffix."""


def read_arrays(
    given: Any, source: str, axes: Sequence[str], fields: Sequence[str]
) -> list[Arrays]:
    """Return the arrays in a path, in a file's bytes, or in what a user's function returned.

    A VTK file may give two sets, at its points and in its cells. Anything else gives one.
    """
    path = None
    if isinstance(given, str | os.PathLike):
        source, path = os.fspath(given), Path(given)
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            return [_table_arrays(read_table(path), [*axes, *fields])]
        given = read_bytes(path, MAX_BYTES)
    if isinstance(given, bytes):
        is_archive = given.startswith(ZIP_MAGIC) and _WORKBOOK_MEMBER not in given
        if is_archive or given.startswith(NPY_MAGIC):
            with prefix_errors(source):
                given = load_numpy(given)
        elif vtk_kind(given):
            with prefix_errors(source):
                return read_vtk(given, path, source, axes)
        else:
            return [_table_arrays(parse_table(given, source), [*axes, *fields])]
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
    given = {str(name): given[name] for name in given.keys()}  # noqa: SIM118
    topologies = {}
    for key in {"cells", *(f"cells_{name}" for name in fields)} - set(fields):
        if key in given and (cells := read_cells(given[key], key, len(axes))):
            topologies[key] = cells
    copies = {name: _real_copy(given[name]) for name in given if name not in topologies}
    named = {name: values for name, values in copies.items() if values is not None}
    return Arrays(source, named, notes=notes, topologies=topologies)


def _real_copy(given: Any) -> Floats | None:
    """Return a copy, since a solver may use its arrays again; or None if it is not real numbers."""
    try:
        values = np.real_if_close(np.asarray(given), tol=1e6)
        return values.astype(float) if values.dtype.kind in "biuf" else None
    except (TypeError, ValueError):
        return None
