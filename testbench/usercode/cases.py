"""Loading a case by its built-in name, by its path, or as FILE.py:NAME."""

import os
from dataclasses import replace
from pathlib import Path

from testbench.base.errors import InputError
from testbench.problems import catalogue
from testbench.problems.catalogue import AnyCase
from testbench.problems.ode.functions import FunctionCase
from testbench.readers.tables.function_table import read_function_table
from testbench.usercode.loading import is_python, load_object


def load(case: str | os.PathLike[str]) -> AnyCase:
    """Load a case from the catalogue, from a case file or from a Python file.

    Parameters
    ----------
    case : str or path
        The name of a built-in case, the path of a case file, or FILE.py:NAME for a `tb.Case` that
        a Python file defines.

    Returns
    -------
    case
        The case, which any function that takes one accepts.

    Raises
    ------
    InputError
        If there is no such case, or its file is not valid.

    Examples
    --------
    >>> import testbench as tb
    >>> tb.load("pendulum").name
    'pendulum'
    """
    if callable(case):
        raise InputError("a function alone is not a case. Give tb.Case(f, t_span, y0).")
    if is_python(case):
        return _load_python_case(os.fspath(case))
    return catalogue.load(case, read_function_table)


def _load_python_case(spec: str) -> FunctionCase:
    """Return the case that FILE.py:NAME names."""
    file = spec.rstrip(":")
    if file.lower().endswith(".py"):
        raise InputError(f"{file}: say which tb.Case in it, as in {file}:case.")
    name, loaded = load_object(spec)
    if not isinstance(loaded, FunctionCase):
        raise InputError(
            f"{spec}: is not a case. Add case = tb.Case({name}, t_span, y0) to the file, and name "
            "that."
        )
    path = Path(spec[: -len(name)].rstrip(":")).expanduser().resolve()
    # Most files call theirs `case`, and results are filed by name.
    case_name = path.stem if name == "case" else name
    return replace(loaded, name=case_name, origin=f"{path}:{name}").without_cache()
