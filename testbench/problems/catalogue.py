"""This module finds a case by its built-in name or its path, and loads it."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.toml import read_toml
from testbench.expressions.tables import Table
from testbench.problems.field.case import FieldCase, build_field_case
from testbench.problems.ode.build import ReadSamples, build_ode_case
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.schema import TableSection
from testbench.problems.sde.build import build_sde_case
from testbench.problems.sde.case import SdeCase
from testbench.problems.sph.case import SphCase, build_sph_case

Case = OdeCase | SphCase | SdeCase
"""The testbench can solve these kinds of case itself."""
AnyCase = Case | FieldCase
"""This adds field cases, which only a user's code can solve."""


def data_folder(folder: str) -> Path:
    """Return a data folder, which is inside the installed package or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parent / folder


@cache
def built_in_cases() -> dict[str, Path]:
    """Return the path of each built-in case, by name."""
    return {path.stem: path for path in sorted(data_folder("cases").glob("*/*.toml"))}


def is_field(name: str) -> bool:
    """Return whether the built-in case of this name is a field case."""
    return built_in_cases()[name].parent.name == "field"


def load(
    case: str | os.PathLike[str], read: Callable[[Path, str, TableSection], Table] | None = None
) -> AnyCase:
    """Return a built-in case or the case in a file.

    `read(folder, name, section)` gives the samples of each of the file's [tables].
    """
    if isinstance(case, str) and case in built_in_cases():
        return _load_built_in(case)
    path = Path(case)
    if not path.suffix and len(path.parts) < 2 and not os.path.isfile(path):  # noqa: PTH113
        raise InputError(
            f"unknown case '{case}'. {suggest(str(case), built_in_cases())} "
            "A case is a built-in name (see `testbench list`) or the path of a TOML file."
        )
    return _load_file(path, partial(read, path.parent) if read else None)


@cache
def _load_built_in(name: str) -> AnyCase:
    return _load_file(built_in_cases()[name])


def _load_file(path: Path, read: ReadSamples | None = None) -> AnyCase:
    """Return the case in a TOML file, whose sections show which kind it is."""
    table = read_toml(path)
    with prefix_errors(path):
        if any(key.lower() == "fluid" for key in table):
            return build_sph_case(path.stem, table)
        if any(key.lower() in ("domain", "equations", "riemann") for key in table):
            return build_field_case(path.stem, table)
        if any(key.lower() == "noise" for key in table):
            return build_sde_case(path.stem, table)
        loaded = build_ode_case(path.stem, table, read)
    if loaded.method and loaded.method.lower().endswith(".toml"):
        return replace(loaded, method=str(path.resolve().parent / loaded.method))
    return loaded
