"""An adaptive solver is judged as a whole, and the finding says which part is at fault."""

import sys

import numpy as np
import pytest
from corpus.adaptive import solver
from scipy.integrate import BDF, RK23, RK45

import testbench as tb
from testbench.analysis.judge import decide
from testbench.contracts import Sample, ToleranceClaim
from testbench.results.records import Level

FEHLBERG = """
order = 5
a = [
  [],
  ["1/4"],
  ["3/32", "9/32"],
  ["1932/2197", "-7200/2197", "7296/2197"],
  ["439/216", -8, "3680/513", "-845/4104"],
  ["-8/27", 2, "-3544/2565", "1859/4104", "-11/40"],
]
b = ["16/135", 0, "6656/12825", "28561/56430", "-9/50", "2/55"]
b_embedded = ["25/216", 0, "1408/2565", "2197/4104", %s]
"""


@pytest.mark.parametrize(
    ("last", "reason"), [('"-1/5", 0', "as-claimed"), ('0, "-1/5"', "estimate-order")]
)
def test_swapped_embedded_weights_fail(last, reason, case_file):
    assert tb.converge("pendulum", str(case_file(FEHLBERG % last))).reason == reason


def test_an_estimate_of_low_order_may_be_claimed(case_file):
    swapped = str(case_file(FEHLBERG % '0, "-1/5"'))
    assert tb.converge("pendulum", swapped, order={"estimate": 1}).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ({}, "as-claimed"),
        ({"dense": RK45.P * [1, 1, 1, -1]}, "interpolant-ends"),
        ({"dense": RK45.P.sum(axis=1, keepdims=True)}, "interpolant-order"),
        ({"estimate": RK45.E / 1e5}, "error-over-tolerance"),
        ({"tolerance": lambda given: 1e-3}, "ignores-tolerance"),
        ({"tolerance": lambda given: max(given, 1e-4)}, "ignores-tolerance"),
    ],
)
def test_each_part_is_named(faults, reason):
    assert tb.converge("forced-spring", solver(RK45, **faults), order=5).reason == reason


@pytest.mark.slow
@pytest.mark.parametrize(("method", "order"), [(RK23, 3), (BDF, None)])
def test_scipys_own_pass_the_battery(method, order):
    assert tb.verify(method, order=order).passed


def test_the_worst_ratio_is_given():
    finding = tb.converge("kepler", "scipy:BDF")
    assert finding.passed
    ratios = [level.error / level.h for level in finding.tolerances if level.trusted]
    assert finding.worst_ratio == max(ratios) > 100


@pytest.mark.parametrize(("within", "outcome"), [(1, "pass"), (1e-15, "undecided")])
def test_a_bound_on_a_solver_that_is_exact(within, outcome, make_case):
    """No run can show an error under 1e-18, which is 1e-15 of the loosest tolerance."""
    rows = "for t in (0, 0.3, 0.7, 2): print('%.16e %.16e' % (t, 1 + t*t))"
    command = [sys.executable, "-S", "-c", rows, "{tol}"]
    finding = tb.verify(make_case([0, 2], y=("2*t", 1)), command=command, within=within)
    assert (finding.outcome, finding.worst_ratio) == (outcome, None)


@pytest.mark.parametrize(
    ("last", "verdict"), [([1.4e-9, 6e-10, 2e-10, 2e-9], "confirmed"), ([2e-7] * 4, "stalled")]
)
def test_scatter_is_no_stall(last, verdict):
    """The first are the errors of SciPy's DOP853 on y' = y·cos t."""
    errors = [4e-4, 3e-4, 1.5e-5, 2e-6, 6e-8, 2e-7, *last]
    levels = map(Level, 10.0 ** -np.arange(3, 13), errors)
    assert decide([Sample(level, 0) for level in levels], ToleranceClaim()).verdict == verdict
