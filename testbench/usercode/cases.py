"""`tb.load`: a case by its built-in name, by its path, or as FILE.py:NAME."""

import os
from dataclasses import replace
from pathlib import Path

from testbench.base.errors import InputError
from testbench.problems import catalogue
from testbench.problems.catalogue import AnyCase
from testbench.problems.ode.functions import FunctionCase
from testbench.readers.tables.samples import read_samples
from testbench.usercode.loading import is_python, load_object


def load(case: str | os.PathLike[str]) -> AnyCase:
    """Load a built-in case by name, a case file by its path, or a `tb.Case` as FILE.py:NAME."""
    if callable(case):
        raise InputError("a function alone is not a case. Give tb.Case(f, t_span, y0).")
    return _from_python(os.fspath(case)) if is_python(case) else catalogue.load(case, read_samples)


def _from_python(spec: str) -> FunctionCase:
    if spec.lower().rstrip(":").endswith(".py"):
        file = spec.rstrip(":")
        raise InputError(f"{file}: say which tb.Case in it, as in {file}:case.")
    name, found = load_object(spec)
    if not isinstance(found, FunctionCase):
        raise InputError(
            f"{spec}: is not a case. Add case = tb.Case({name}, t_span, y0) to the file, and name "
            "that."
        )
    path = Path(spec[: -len(name)].rstrip(":")).expanduser().resolve()
    # Most files call theirs `case`, and results are filed by name.
    shown = path.stem if name == "case" else name
    return replace(found, name=shown, origin=f"{path}:{name}").afresh()
