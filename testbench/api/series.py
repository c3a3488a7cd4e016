"""What `tb.energy` does with saved series, which it is given in place of a case."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from testbench.api.results import EnergyResult
from testbench.base.errors import InputError, require_positive
from testbench.base.toml import read_toml
from testbench.problems.catalogue import AnyCase, built_in_cases
from testbench.readers.series import read_series
from testbench.studies.series import study_series
from testbench.usercode.loading import is_python

if TYPE_CHECKING:
    import pandas as pd

SeriesLike: TypeAlias = (
    "str | os.PathLike[str] | pd.DataFrame | Mapping[str, ArrayLike] | tuple[ArrayLike, ArrayLike]"
)
Columns = str | int | Sequence[str | int] | None


def is_saved_series(given: object) -> bool:
    """Return whether the subject of `energy` is a series, or several, and not a case."""
    if isinstance(given, AnyCase) or is_python(given):
        return False
    if not isinstance(given, str | os.PathLike):
        return True
    path = Path(given)
    if given in built_in_cases() or path.suffix.lower() == ".toml":
        return False
    if not os.path.isfile(path):  # noqa: PTH113  (it raises nothing for a name that is too long)
        return bool(path.suffix)
    try:
        return not read_toml(path)
    except InputError:
        return True


def judge_series(
    given: object,
    column: Columns,
    dt: float | Sequence[float] | None,
    order: float | None,
    within: float | None,
) -> EnergyResult:
    """Return a finding for each run and column."""
    require_positive("order", order)
    require_positive("within", within)
    runs = _split_runs(given)
    steps = [None] * len(runs) if dt is None else np.atleast_1d(np.array(dt, object)).tolist()
    if len(steps) != len(runs):
        raise InputError(f"dt has {len(steps)} values for {len(runs)} runs. Give one for each.")
    for step in steps:
        require_positive("dt", step)
    columns = [column] if isinstance(column, str | int) else list(column or ())

    by_run = [
        read_series(run, "the series" if len(runs) == 1 else f"series {i}", columns, step)
        for i, (run, step) in enumerate(zip(runs, steps, strict=True), 1)
    ]
    by_column = zip(*by_run, strict=False)
    return EnergyResult(each for runs in by_column for each in study_series(runs, order, within))


def _split_runs(given: object) -> list[object]:
    """Return one item for each run. Two sequences of numbers are the times and values of one."""
    if isinstance(given, str | os.PathLike | Mapping) or hasattr(given, "columns"):
        return [given]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return [given]
    try:
        items = list(given)  # type: ignore[call-overload]
    except TypeError:
        items = []
    if not items or not isinstance(items[0], Iterable | os.PathLike):
        raise InputError(
            f"{given!r:.60} is neither a case nor a series. Give a path, a DataFrame, a dict of "
            "columns or (t, energy), or a list of those."
        )
    if _is_numbers(items[0]):
        return [tuple(items)]
    return [tuple(item) if isinstance(item, list) else item for item in items]


def _is_numbers(given: object) -> bool:
    """Return whether something is a sequence of numbers, and not a table or a pair of sequences."""
    if not isinstance(given, Iterable) or isinstance(given, Mapping) or hasattr(given, "columns"):
        return False
    return isinstance(next(iter(given), None), numbers.Real)
