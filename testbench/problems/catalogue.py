"""Finding a case by its built-in name or its path, and loading it."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from testbench.base.errors import InputError, located, suggest
from testbench.base.toml import read_toml
from testbench.expressions.tables import Table
from testbench.problems.field.case import FieldCase, build_field_case
from testbench.problems.ode.build import ReadSamples, build_ode_case
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase, build_sph_case

Case = OdeCase | SphCase
"""One that the testbench can solve itself."""
AnyCase = Case | FieldCase


def shipped(folder: str) -> Path:
    """A data folder: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parent / folder


@cache
def built_in_cases() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("cases").glob("*/*.toml"))}


def is_field(name: str) -> bool:
    """Of a built-in case."""
    return built_in_cases()[name].parent.name == "field"


def load(case: str | os.PathLike[str], read: Callable[..., Table] | None = None) -> AnyCase:
    """A built-in case, or a case file, whose tables `read(folder, name, section)` gives."""
    if isinstance(case, str) and case in built_in_cases():
        return _built_in(case)
    path = Path(case)
    if not path.suffix and len(path.parts) < 2 and not os.path.isfile(path):  # noqa: PTH113
        raise InputError(
            f"unknown case '{case}'. {suggest(str(case), built_in_cases())} "
            "A case is a built-in name (see `testbench list`) or the path of a TOML file."
        )
    return _read(path, partial(read, path.parent) if read else None)


@cache
def _built_in(name: str) -> AnyCase:
    return _read(built_in_cases()[name])


def _read(path: Path, read: ReadSamples | None = None) -> AnyCase:
    table = read_toml(path)
    with located(path):
        if any(key.lower() == "fluid" for key in table):
            return build_sph_case(path.stem, table)
        if any(key.lower() in ("domain", "equations") for key in table):
            return build_field_case(path.stem, table)
        loaded = build_ode_case(path.stem, table, read)
    if loaded.method and loaded.method.lower().endswith(".toml"):
        return replace(loaded, method=str(path.resolve().parent / loaded.method))
    return loaded
