from pathlib import Path

import numpy as np
import pytest

import testbench as tb
from testbench.sentences import battery as battery_sentences
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import slips as slip_sentences
from testbench.sentences.coefficients import Difference, list_differences, weight_label

EXAMPLES = Path(__file__).parents[2] / "examples/solvers/steppers.py"
RK4_WEIGHTS = 1 / 6, 1 / 3, 1 / 3, 1 / 6
WRONG_STAGE_TIMES = battery_sentences.low_on_some_problems(
    4, battery_sentences.groups_by_feature("forcing"), "1", wrong_stage_times=True
)
LOW_ON_NONLINEAR = battery_sentences.low_on_some_problems(
    4, battery_sentences.groups_by_feature("nonlinearity-or-forcing"), "2", with_forcing="1"
)
ONLY_LAST_WEIGHT = [
    Difference(weight_label(stage), actual, expected)
    for stage, actual, expected in zip((1, 2, 3, 4), (0, 0, 0, 1), RK4_WEIGHTS, strict=True)
]


def four_stages(b=RK4_WEIGHTS, c=(0.5, 0.5, 1)):
    def step(f, t, y, h):
        k = [f(t, y)]
        for share, time in zip((0.5, 0.5, 1), c, strict=True):
            k.append(f(t + time * h, y + share * h * k[-1]))
        return y + h * np.dot(b, k)

    return step


def test_a_right_stepper_is_confirmed_and_named():
    finding = tb.verify(f"{EXAMPLES}:rk4", order=4)
    assert [part.verdict for part in finding] == ["confirmed"] * 6
    assert finding.order == pytest.approx(4, abs=0.1)
    assert "classical Runge–Kutta" in finding.message


@pytest.mark.parametrize(
    ("name", "order", "expected"),
    [
        ("frozen_time", 1, [WRONG_STAGE_TIMES, "c2"]),
        ("nested", 1, [LOW_ON_NONLINEAR, list_differences(ONLY_LAST_WEIGHT)]),
        (
            "mistyped",
            2,
            [list_differences([Difference(weight_label(3), 0, 1 / 3)]), "b·(A·c) = 1/6"],
        ),
    ],
)
@pytest.mark.parametrize("claimed", [4, None])
def test_hidden_bugs_are_diagnosed(name, order, expected, claimed):
    finding = tb.verify(f"{EXAMPLES}:{name}", order=claimed)
    assert (finding.passed, finding.verdict) == (False, "lower")
    assert finding.order == pytest.approx(order, abs=0.1)
    assert all(part in finding.message for part in expected), finding.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "verdict", "expected"),
    [
        (
            four_stages(b=(1 / 6, 1 / 3, 1 / 6, 1 / 6)),
            "stalled",
            coefficient_sentences.inconsistent_weights(),
        ),
        (
            four_stages(b=(1 / 6, 1 / 3, 1 / 2, 0)),
            "lower",
            coefficient_sentences.unused_stages(4, 3),
        ),
        (four_stages(b=(0.166667, 0.333333, 0.333333, 0.166667)), "lower", "0.166667"),
        (four_stages(c=(0.5, 0.5, 0.5)), "lower", "c4"),
        (
            lambda f, t, y, h: y + h * f(t + h / 2, y + f(t, y) / 2),
            "stalled",
            slip_sentences.misscaled_slope(2, 1),
        ),
        (lambda f, t, y, h: y + h * f(h, y), "stalled", slip_sentences.malformed_time(1)),
        (lambda f, t, y, h: y, "stalled", slip_sentences.returns_y_unchanged()),
        (lambda f, t, y, h: y * np.nan, "diverged", "finite"),
    ],
)
def test_other_faults(step, verdict, expected):
    finding = tb.verify(step, order=4)
    assert finding.verdict == verdict
    assert expected in finding.message


@pytest.mark.slow
def test_euler_that_is_semi_implicit_is_told_apart():
    def in_place(f, t, y, h):
        for i in range(len(y)):
            y[i] += h * f(t, y)[i]
        return y

    for step in f"{EXAMPLES}:euler", in_place:
        message = tb.verify(step, order=1).message
        assert "semi-implicit Euler" in message and "forward Euler" in message
    assert "semi" not in tb.verify(lambda f, t, y, h: y + h * f(t, y)).message


def test_verlet_is_held_to_problems_that_suit_it():
    def verlet(f, t, y, h):
        x, v = y
        v += h / 2 * f(t, y)[1]
        return x + h * v, v + h / 2 * f(t + h, [x + h * v, v])[1]

    finding = tb.verify(verlet, order=2)
    assert finding.passed
    assert "velocity Verlet" in finding.message and "damping" in finding.message


def test_reusing_arrays_and_printing_do_no_harm(capsys):
    outputs = {}

    def untidy(f, t, y, h):
        print(t)
        out = outputs.setdefault(len(y), np.empty(len(y)))
        out[:] = four_stages()(f, t, y, h)
        y[:] = 0
        return out

    assert tb.verify(untidy, order=4).verdict == "confirmed"
    assert capsys.readouterr().out == ""


def test_raising_at_large_steps_only_costs_those_runs():
    def wary(f, t, y, h):
        if h > 0.2:
            raise RuntimeError("no convergence")
        return four_stages()(f, t, y, h)

    finding = tb.verify(wary)
    assert (finding.verdict, round(finding.order), finding.expected_order) == ("observed", 4, None)
    assert "no convergence" in finding.levels[0].reason


def test_a_fault_is_finding_without_a_tableau_or_a_claim():
    def single_and_frozen(f, t, y, h):
        return four_stages(c=(0, 0, 0))(f, t, y, h).astype(np.float32)

    assert "stage times" in tb.verify(single_and_frozen).message


def test_assert_order():
    tb.assert_order(four_stages(), 3)
    with pytest.raises(AssertionError, match=r"\b4\b.*\b5\b"):
        tb.assert_order(four_stages(), 5)
