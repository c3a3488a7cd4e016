from dataclasses import replace

import numpy as np
import pytest

from testbench.adapters.sph.validation import deviation, measured_exhibits, target_findings
from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.solve import solve


@pytest.fixture(scope="module")
def run():
    return solve(load("dam-break"), "delta", until=0.3)


def test_the_front_is_within_a_tenth_of_martin_and_moyce(run):
    [measured] = load("dam-break").measured
    assert deviation(measured, run) <= 0.1
    assert measured_exhibits(load("dam-break"), measured, [run])[-1].passed


def test_aligning_removes_a_late_clock_but_not_a_slow_front(run):
    [measured] = load("dam-break").measured
    t, front = np.array(measured.t), np.array(measured.values)
    late = replace(run, t=t + 0.05, quantities={"front": front})
    assert deviation(measured, late) == pytest.approx(0, abs=1e-12)
    assert deviation(measured, replace(late, t=2 * t)) > 0.2


def test_a_run_that_ends_early_does_not_pass(run):
    case = load("dam-break")
    early = replace(run, t=run.t[:130], quantities={"front": run.quantities["front"][:130]})
    assert measured_exhibits(case, case.measured[0], [early])[-1].passed is False


@pytest.mark.parametrize(
    ("values", "passed"),
    [({"order": 1.7}, False), ({"order": 1.9}, True), ({"velocity_error": 2e-3}, False),
     ({"velocity_error": None}, False), ({"velocity_error": float("nan")}, False)],
)  # fmt: skip
def test_targets_bind_only_the_scheme_that_they_are_for(run, values, passed):
    case = load("taylor-green")
    assert target_findings(case, replace(run, scheme="corrected"), values)[0].passed is passed
    assert target_findings(case, run, values)[0].outcome == "measured"


@pytest.mark.parametrize(("last", "passed"), [(2.0, True), (np.nan, False)])
def test_a_dry_gauge_is_compared_as_zero_and_drawn_as_a_gap(run, last, passed):
    sensor = {"source": "", "quantity": "sensor", "t": [0, 1], "values": [0, 2], "tolerance": 0.1}
    changes = {"quantities": {"sensor": {"at": [0.6, 0], "of": "p"}}, "measured": [sensor]}
    case = build_sph_case("dam", load("dam-break").file.model_dump(exclude_none=True) | changes)
    read = replace(run, t=np.array([0.0, 1]), quantities={"sensor": np.array([np.nan, last])})
    chart, finding = measured_exhibits(case, case.measured[0], [read])
    assert finding.passed is passed and chart.panels[0].series[0].y[0] is None
