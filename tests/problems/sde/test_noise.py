"""Case files with [noise]."""

import pytest

import testbench as tb
from testbench.expressions.evaluate import evaluate
from testbench.studies.stochastic_battery import PROBLEMS, problem

GROWTH = 'span = [0, 1]\n{top}\n[derivatives]\nx = "x"\n[initial]\nx = 1\n[noise]\n{noise}\n'


def load(tmp_path, noise='x = "2*x"', top=""):
    (tmp_path / "case.toml").write_text(GROWTH.format(top=top, noise=noise))
    return tb.load(tmp_path / "case.toml")


def test_the_drifts_of_the_two_calculi_differ_by_half_of_g_times_its_slope(tmp_path):
    assert evaluate(load(tmp_path).drift("stratonovich"), {"x": 3.0}) == 3 - 6
    assert evaluate(load(tmp_path, top='calculus = "stratonovich"').drift("ito"), {"x": 3.0}) == 9


def test_the_battery_has_each_kind_of_noise():
    cases = {name: problem(name) for name in PROBLEMS}
    assert all(case.exact for case in cases.values())
    assert [name for name, case in cases.items() if not case.commutes] == ["non-commuting"]
    assert [name for name, case in cases.items() if case.is_additive] == ["additive"]
    assert cases["diagonal"].is_diagonal and not cases["commuting"].is_diagonal


@pytest.mark.parametrize(
    ("noise", "top", "named"),
    [
        ('y = "1"', "", "noise.y"),
        ('x = "k*x"', "", "noise.x"),
        ("", "", "0 Brownian"),
        ("x = 1", "rtol = 1e-3", "rtol"),
        ("x = 1", 'calculus = "other"', "calculus"),
        ('x = "2*x"\n[exact]\nx = "exp(t + 2*W)"', "", "exact.x.*drift"),
        ('x = "2*x"\n[exact]\nx = "exp(W - t)"', "", "exact.x.*noise"),
    ],
)
def test_bad_input_is_named(tmp_path, noise, top, named):
    with pytest.raises(tb.InputError, match=named):
        load(tmp_path, noise, top)
