"""Processes that draw figures, which start while the document is still being composed."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module

from testbench.base.pool import pool_size, process_pool
from testbench.results.exhibits import Chart, Particles
from testbench.results.records import CaseResult, Results

MIN_FIGURES_PER_PROCESS = 15
"""About this many figures can be drawn in the time that a process takes to start."""
FIGURES_OF_STUDIES = 5
"""A case's findings make about this many figures, besides those among its exhibits."""


@contextmanager
def drawing_pool(results: Results, jobs: int | None) -> Iterator[Executor | None]:
    """Yield a pool of up to `jobs` processes, or None if there are too few figures to share."""
    worthwhile = sum(map(_guess_figures, results.cases)) // MIN_FIGURES_PER_PROCESS
    size = min(pool_size(jobs, worthwhile), worthwhile)
    if size <= 1:
        yield None
        return
    with process_pool(size) as pool:
        for _ in range(size):
            pool.submit(_import_drawing)
        yield pool


def _guess_figures(case: CaseResult) -> int:
    exhibits = (*case.solution, *case.exhibits)
    return FIGURES_OF_STUDIES + sum(isinstance(each, Chart | Particles) for each in exhibits)


def _import_drawing() -> None:
    import_module("testbench.reporting.figures.svg")
