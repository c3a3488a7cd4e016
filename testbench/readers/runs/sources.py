"""Turns a file, a program's output or a function's result into arrays by name."""

import numbers
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.arrays import read_arrays
from testbench.readers.fields.numpy_files import NPY_MAGIC, ZIP_MAGIC, load_numpy
from testbench.readers.fields.vtk import read_vtk
from testbench.readers.fields.vtk_files import vtk_kind
from testbench.readers.fields.vtk_xml import parse_xml
from testbench.readers.runs import fluent, names
from testbench.readers.tables.header import split_labelled
from testbench.readers.tables.numbers import parse_number
from testbench.readers.tables.reader import MAX_BYTES, parse_table
from testbench.readers.tables.style import NoRows
from testbench.readers.tables.table import NumberTable
from testbench.readers.tables.text import text_lines
from testbench.sentences import columns as column_sentences

SINGLE_VALUE = "value"
"""A run that gives one number, or one column with no name, has a quantity of this name."""
CONSTANT_FRACTION = 1e-7
"""A coordinate that varies by under this fraction of the widest is constant."""
MAX_NUMBER_BYTES = 100
"""Output that is longer than this is not a single number."""
MAX_STATES = 7
"""A bare array this short is a final state. A longer one is a field that lacks its coordinates."""
MAX_LABELLED_LINES = 1000
"""Single results are looked for in this many lines at the end of a program's output."""
MAX_HEADER_BYTES = 2**16
"""A header is looked for in this much of a file."""
OPENFOAM_TIME = "# Time"
"""The first column of OpenFOAM's histories keeps this name, by which they are known."""

_OPENFOAM_TIME = re.compile(rb"^# +Time(?: *\t| {3}|\s*$)", re.MULTILINE)
_ROW_OF_NUMBERS = re.compile(rb"^[ \t]*[-+.]*\d[-+.\deE]*[ \t,;]+[-+.]*\d", re.MULTILINE)


def load_arrays(given: Any, source: str, first_axis: str) -> list[Arrays]:
    """Return a run's arrays. Where columns have no names, the first is called `first_axis`."""
    path = None
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        given = read_bytes(path, MAX_BYTES)
    if isinstance(given, bytes):
        if vtk_kind(given):
            with prefix_errors(source):
                return _read_vtk_of_any_dimension(given, path, source)
        if given.startswith(NPY_MAGIC) or (given.startswith(ZIP_MAGIC) and b".npy" in given[:400]):
            with prefix_errors(source):
                given = load_numpy(given)
        elif (number := _single_number(given)) is not None:
            given = number
        else:
            if _OPENFOAM_TIME.search(given, 0, MAX_HEADER_BYTES):
                first_axis = OPENFOAM_TIME
            given = _table_or_results(fluent.as_plain_table(given), source)
            if isinstance(given, NumberTable):
                return [_table_arrays(given, first_axis)]

    if isinstance(given, numbers.Real) or getattr(given, "shape", None) == ():
        given = {SINGLE_VALUE: given}
    has_index = hasattr(given, "columns") and (given.index.name or given.index.dtype.kind == "f")
    if has_index and given.index.name not in given.columns:
        given = given.reset_index(names=given.index.name or first_axis)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        given = tuple(given.T if given.shape[0] > given.shape[1] else given)
    elif isinstance(given, np.ndarray) and given.dtype.kind == "f" and given.size <= MAX_STATES:
        given = given.ravel().tolist()
    if isinstance(given, Mapping):
        given = dict(_real_parts(given))
    if isinstance(given, tuple | list):
        with prefix_errors(source):
            return [_unnamed_arrays(given, source, first_axis)]
    return read_arrays(given, source, [first_axis], ["u"])


def _real_parts(arrays: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each array, or if it is complex its two parts. Connectivity is not needed."""
    for name, values in arrays.items():
        if isinstance(values, Mapping) or (name == "cells" and not np.isscalar(values)):
            continue
        if isinstance(values, np.ndarray | complex) and np.iscomplexobj(values):
            yield from ((f"{name}_real", values.real), (f"{name}_imag", values.imag))
        else:
            yield name, values


def _single_number(data: bytes) -> float | None:
    with suppress(ValueError):
        return float(data) if len(data) <= MAX_NUMBER_BYTES else None
    return None


def _table_or_results(data: bytes, source: str) -> NumberTable | dict[str, float]:
    """Return the table in some text, or else the single results that a log states."""
    try:
        table = parse_table(data, source)
    except InputError as error:
        # Text with rows of numbers is a damaged table, whatever settings stand above them.
        is_log = isinstance(error, NoRows) or not _ROW_OF_NUMBERS.search(data)
        with prefix_errors(source):
            results = _labelled_values(data) if is_log else {}
        if not results or not (isinstance(error, NoRows) or _ends_with_results(data)):
            raise
        return results
    residuals = names.residuals(table.names)
    columns = zip(table.names, table.values.T, strict=False)
    if residuals and all(name in residuals or names.is_counter(name, x) for name, x in columns):
        return _labelled_values(data) or table
    return table


def _ends_with_results(data: bytes) -> bool:
    """Return whether the last labels of a log are new ones, and not those of a table's rows."""
    labels = [split_labelled(line)[0] for line in text_lines(data)[-MAX_LABELLED_LINES:]]
    *earlier, last = filter(None, labels)
    return not any(set(last) & set(each) for each in earlier)


def _labelled_values(data: bytes) -> dict[str, float]:
    """Return the last of each value that is printed as in `drag = 1.2`."""
    values = {}
    for line in text_lines(data)[-MAX_LABELLED_LINES:]:
        labels, row = split_labelled(line)
        for label, cell in zip(labels, row.split("\t"), strict=False):
            if (number := parse_number(cell)) is not None:
                values[label] = number
    return values


def _table_arrays(table: NumberTable, first_axis: str) -> Arrays:
    if not table.names:
        with prefix_errors(table.source):
            arrays = _unnamed_arrays(list(table.values.T), table.source, first_axis)
        return replace(arrays, table=table, notes=[*arrays.notes, *table.notes])
    for name in table.names:
        if name and table.names.count(name) > 1:
            raise InputError(f"{table.source}: two columns are called '{name}'. Rename one.")
    labels = [name or f"column {i}" for i, name in enumerate(table.names, 1)]
    if not table.names[0]:
        labels[0] = "row"
    if first_axis == OPENFOAM_TIME and labels[0] == "Time":
        labels[0] = OPENFOAM_TIME
    named = dict(zip(labels, table.values.T, strict=True))
    return Arrays(table.source, named, table, notes=table.notes)


def _unnamed_arrays(given: Sequence[Any], source: str, first_axis: str) -> Arrays:
    """Name arrays by their places: a coordinate and its quantities, or coordinates and a field."""
    try:
        columns = [np.array(column, float) for column in given]
    except (TypeError, ValueError):
        columns = []
    if columns and all(column.size == 1 for column in columns):
        axes = []
    elif len(columns) == 2 and columns[0].ndim == 2:
        axes = ["points"]
    elif len(columns) > 1 and columns[0].ndim == 1 and _is_curve(columns):
        axes = [first_axis]
    elif len(columns) in (3, 4):
        axes = list("xyz"[: len(columns) - 1])
    else:
        raise InputError(
            "has no names for its columns. Name the coordinates and the quantities, as in "
            '{"x": x, "u": u}, or in a header.'
        )
    count = len(columns) - len(axes)
    fields = [SINGLE_VALUE] if count == 1 else [f"{SINGLE_VALUE}{i + 1}" for i in range(count)]
    named = dict(zip([*axes, *fields], columns, strict=True))
    return Arrays(source, named, notes=[column_sentences.unnamed_columns(list(named))])


def _is_curve(columns: Sequence[Floats]) -> bool:
    """Return whether the first array is the only coordinate of the others."""
    steps = np.diff(columns[0])
    is_ordered = (steps > 0).all() or (steps < 0).all()
    return len(columns) == 2 or bool(is_ordered and columns[-1].ndim == 1)


def _block_of_domain(data: bytes) -> str:
    """Return the file in a .vtm that has the domain: OpenFOAM's "internal", or the only one."""
    blocks = [block for block in parse_xml(data)[0].iter("DataSet") if block.get("file")]
    chosen = [block for block in blocks if block.get("name") == "internal"] or blocks
    if len(chosen) != 1:
        raise InputError(f"has {len(chosen)} blocks. Give the file of the one to study.")
    return chosen[0].attrib["file"].replace("\\", "/")


def _read_vtk_of_any_dimension(data: bytes, path: Path | None, source: str) -> list[Arrays]:
    """Read a VTK file. A flat one is read again without its constant axes, to get its cells."""
    if path and vtk_kind(data) == "vtkMultiBlockDataSet":
        path = path.parent / _block_of_domain(data)
        data = read_bytes(path, MAX_BYTES)
    sets = read_vtk(data, path, source, "xyz")
    extents = {axis: np.ptp(sets[0].named[axis]) for axis in "xyz" if sets[0].named[axis].size}
    axes = [axis for axis in extents if extents[axis] > CONSTANT_FRACTION * max(extents.values())]
    return read_vtk(data, path, source, axes) if 0 < len(axes) < 3 else sets
