"""The tables of a shock code's waves, for a solution that is exact but for its γ."""

import numpy as np

import testbench as tb
from testbench.base.progress import no_progress
from testbench.contracts import Choices, Request
from testbench.problems.catalogue import load
from testbench.results.exhibits import Table
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subjects


def tables(gamma):
    other = tb.mms(load("sod").with_parameters({"gamma": gamma}))
    runs = []
    for n in 100, 200, 400, 800:
        x = (np.arange(n) + 0.5) / n
        fields = {name: getattr(other, f"exact_{name}")(x, 0.2) for name in ("rho", "u", "p")}
        runs.append({"x": x, **fields})
    request = Request(load("sod"), Choices(studies=["convergence"]), tables=runs)
    (result,) = run_studies(build_subjects([request]), UNCACHED_WORKERS, no_progress, True)
    return [exhibit for exhibit in result.solution if isinstance(exhibit, Table)]


def test_the_right_solution_has_no_overshoot():
    _, shapes = tables(1.4)
    assert {row[-1] for row in shapes.rows} == {"0.0%"}


def test_a_wrong_plateau_is_not_reported_as_an_overshoot():
    (table,) = tables(5 / 3)
    verdicts = {row[-1] for row in table.rows}
    assert "wrong" in verdicts and "right" not in verdicts
