import numpy as np
import pytest

import testbench as tb

H = 0.5 ** np.arange(3, 8)
TABLE = {"h": H, "L1": H, "L2": 0.1 + 0 * H}


def euler(f, t, y, h):
    return y + h * f(t, y)


def test_a_result_is_true_only_if_something_was_checked_and_all_of_it_held():
    results = [tb.gci({"h": H, "error": H**2}, order=order) for order in (2, 3, None)]
    assert [each.passed for each in results] == [True, False, None]
    assert [bool(each) for each in results] == [True, False, False]
    assert [each[0].passed for each in results] == [True, False, True]


def test_a_failed_verification_is_false_and_says_why_when_required():
    found = tb.verify(euler, order=4)
    assert not found and len(found) == 6
    with pytest.raises(AssertionError, match="has order 1, not 4"):
        found.require()
    assert tb.verify(euler, order=1).require() is None


def test_a_measurement_can_not_be_required_but_exits_with_0(command, tmp_path):
    with pytest.raises(AssertionError, match="Nothing was checked"):
        tb.gci({"h": H, "error": H**2}).require()
    (tmp_path / "errors.csv").write_text("h,error\n0.4,1.6e-3\n0.2,4.0e-4\n0.1,1.0e-4\n")
    assert command("gci", tmp_path / "errors.csv").exit_code == 0


def test_only_the_columns_that_have_a_claim_are_judged():
    assert [x.outcome for x in tb.gci(TABLE, order={"L1": 1})] == ["pass", "measured"]
    assert [x.outcome for x in tb.gci(TABLE)] == ["measured", "fail"]


def test_an_id_names_what_was_checked_and_not_how_it_came_out():
    passed, failed = (tb.converge("pendulum", "heun", order=order) for order in (2, 3))
    assert passed.id == failed.id == "pendulum/heun/convergence/time"
    assert tb.stability("hanging-spring", "rk4").id == "hanging-spring/rk4/stability"
    assert tb.energy("hanging-spring", "rk4").id == "hanging-spring/rk4/drift/energy"
    assert [each.id for each in tb.gci(TABLE)] == ["gci/L1", "gci/L2"]


@pytest.mark.slow
def test_a_report_is_true_only_if_its_checks_hold(tmp_path):
    good, bad = (tb.report("pendulum", method="heun", order=x, out=tmp_path) for x in (2, 3))
    assert good and not bad
    with pytest.raises(AssertionError, match="below the 3 expected"):
        bad.require()
