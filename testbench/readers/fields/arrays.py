"""Whatever a code gives, as arrays by name: a table, a NumPy or VTK file, or a Python object."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from testbench.analysis.cells import Polytopes
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, located
from testbench.base.files import read_bytes
from testbench.readers.fields.vtk import read_vtk, vtk_suffix
from testbench.readers.tables.reader import MAX_BYTES, parse_table
from testbench.readers.tables.table import NumberTable

MAX_UNPACKED = 4 * MAX_BYTES


@dataclass(frozen=True, eq=False)
class Arrays:
    source: str
    named: Mapping[str, Floats]
    table: NumberTable | None = None
    """If they were printed; its columns are in the same order."""
    cells: Polytopes | None = None
    notes: list[str] = field(default_factory=list)


def arrays_of(given: Any, source: str, axes: Sequence[str], fields: Sequence[str]) -> list[Arrays]:
    """A VTK file gives two sets, at its points and in its cells. Anything else gives one."""
    if isinstance(given, str | os.PathLike):
        given, source = read_bytes(Path(given), MAX_BYTES), os.fspath(given)
    if isinstance(given, bytes):
        if suffix := vtk_suffix(given):
            with located(source):
                return [
                    Arrays(source, named, cells=x) for named, x in read_vtk(given, suffix, axes)
                ]
        if not given.startswith((b"PK\3\4", b"\x93NUMPY")):
            return [_printed(parse_table(given, source), [*axes, *fields])]
        with located(source):
            given = _unpacked(given)
    with located(source):
        named, notes = _named(given, list(axes), list(fields))
        return [Arrays(source, named, notes=notes)]


def _in_order(count: int, wanted: Sequence[str]) -> list[str]:
    if count != len(wanted):
        raise InputError(
            f"has {count} columns with no names, where {', '.join(wanted)} would be {len(wanted)}. "
            "Name them."
        )
    return [f"Columns with no names were read as {', '.join(wanted)}."]


def _printed(table: NumberTable, wanted: Sequence[str]) -> Arrays:
    with located(table.source):
        notes = [] if table.names else _in_order(table.values.shape[1], wanted)
    names = [name or f"column {i}" for i, name in enumerate(table.names or wanted, 1)]
    for name in (name for name in wanted if names.count(name) > 1):
        raise InputError(f"{table.source}: two columns are called '{name}'. Rename one.")
    named = dict(zip(names, table.values.T, strict=True))
    return Arrays(table.source, named, table, notes=[*notes, *table.notes])


def _unpacked(data: bytes) -> Any:
    try:
        if data.startswith(b"\x93NUMPY"):
            return np.load(io.BytesIO(data))
        with np.load(io.BytesIO(data)) as archive:
            if sum(each.file_size for each in archive.zip.infolist()) > MAX_UNPACKED:
                raise InputError(f"unpacks to over {MAX_UNPACKED // 2**20} MiB. Save less.")
            if "[Content_Types].xml" in archive or "mimetype" in archive:
                raise InputError("is a spreadsheet. Save it as CSV.")
            named = {name: _plain(archive, name) for name in archive}
            unnamed = all(name.startswith("arr_") for name in named)
            return tuple(named.values()) if unnamed else named
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and numpy each have their own
        raise InputError(f"is a damaged NumPy file ({error}). Save it again.") from None


def _plain(archive: Any, name: str) -> Any:
    """None for a Python object, since loading one could run any code."""
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise


def _named(given: Any, axes: list[str], fields: list[str]) -> tuple[dict[str, Floats], list[str]]:
    notes = []
    if names := getattr(getattr(given, "dtype", None), "names", None):
        given = {name: given[name] for name in names}
    elif isinstance(given, np.ndarray) and given.ndim == 2 and len(axes + fields) in given.shape:
        given = tuple(given.T if given.shape[1] == len(axes + fields) else given)
    if isinstance(given, tuple | list):
        together = len(given) == 1 + len(fields) and np.ndim(given[0]) > 1
        wanted = ["points", *fields] if together else axes + fields
        notes, given = _in_order(len(given), wanted), dict(zip(wanted, given, strict=True))
    if not hasattr(given, "keys"):
        example = ", ".join(f'"{name}": {name}' for name in axes + fields)
        kind = "nothing" if given is None else f"a bare {type(given).__name__}"
        raise InputError(f"is {kind}. Give the coordinates and the fields, as in {{{example}}}.")
    numbers = {str(name): _numbers(given[name]) for name in given.keys()}  # noqa: SIM118
    return {name: values for name, values in numbers.items() if values is not None}, notes


def _numbers(given: Any) -> Floats | None:
    """A copy, since a solver may use its arrays again. None for what is not real numbers."""
    try:
        values = np.real_if_close(np.asarray(given), tol=1e6)
        return values.astype(float) if values.dtype.kind in "biuf" else None
    except (TypeError, ValueError):
        return None
