from pathlib import Path

import numpy as np
import pytest

import testbench as tb

EXAMPLES = Path(__file__).parents[2] / "examples/solvers/steppers.py"


def four_stages(b=(1 / 6, 1 / 3, 1 / 3, 1 / 6), c=(0.5, 0.5, 1)):
    def step(f, t, y, h):
        k = [f(t, y)]
        for share, time in zip((0.5, 0.5, 1), c, strict=True):
            k.append(f(t + time * h, y + share * h * k[-1]))
        return y + h * np.dot(b, k)

    return step


def test_a_right_stepper_is_confirmed_and_named():
    found = tb.verify(f"{EXAMPLES}:rk4", order=4)
    assert [each.verdict for each in found] == ["confirmed"] * 6
    assert found.order == pytest.approx(4, abs=0.1)
    assert "classical Runge–Kutta" in found.message


@pytest.mark.parametrize(
    ("name", "order", "words"),
    [
        ("frozen_time", 1, ["4 on autonomous problems but 1 with forcing", "stage times", "c2"]),
        ("nested", 1, ["2 on nonlinear", "are 0, 0, 0, 1 and should be 1/6"]),
        ("mistyped", 2, ["b3 (the weight of k3) is 0 and should be 1/3", "b·(A·c) = 1/6 fails"]),
    ],
)
@pytest.mark.parametrize("claimed", [4, None])
def test_hidden_bugs_are_diagnosed(name, order, words, claimed):
    found = tb.verify(f"{EXAMPLES}:{name}", order=claimed)
    assert (found.passed, found.verdict) == (False, "lower")
    assert found.order == pytest.approx(order, abs=0.1)
    assert all(each in found.message for each in words), found.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "verdict", "words"),
    [
        (four_stages(b=(1 / 6, 1 / 3, 1 / 6, 1 / 6)), "stalled", "must add up to 1"),
        (four_stages(b=(1 / 6, 1 / 3, 1 / 2, 0)), "lower", "only 3 affect the result"),
        (four_stages(b=(0.166667, 0.333333, 0.333333, 0.166667)), "lower", "0.166667"),
        (four_stages(c=(0.5, 0.5, 0.5)), "lower", "c4 (the time of k4"),
        (
            lambda f, t, y, h: y + h * f(t + h / 2, y + f(t, y) / 2),
            "stalled",
            "not multiplied by h",
        ),
        (lambda f, t, y, h: y + h * f(h, y), "stalled", "time given to call 1"),
        (lambda f, t, y, h: y, "stalled", "unchanged"),
        (lambda f, t, y, h: y * np.nan, "diverged", "not finite"),
    ],
)
def test_other_faults(step, verdict, words):
    found = tb.verify(step, order=4)
    assert found.verdict == verdict
    assert words in found.message


@pytest.mark.slow
def test_euler_that_is_semi_implicit_is_told_apart():
    def in_place(f, t, y, h):
        for i in range(len(y)):
            y[i] += h * f(t, y)[i]
        return y

    for step in f"{EXAMPLES}:euler", in_place:
        message = tb.verify(step, order=1).message
        assert "semi-implicit Euler" in message and "not forward Euler" in message
    assert "semi" not in tb.verify(lambda f, t, y, h: y + h * f(t, y)).message


def test_verlet_is_held_to_problems_that_suit_it():
    def verlet(f, t, y, h):
        x, v = y
        v += h / 2 * f(t, y)[1]
        return x + h * v, v + h / 2 * f(t + h, [x + h * v, v])[1]

    found = tb.verify(verlet, order=2)
    assert found.passed
    assert "velocity Verlet" in found.message and "no damping" in found.message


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

    found = tb.verify(wary)
    assert (found.verdict, round(found.order), found.expected_order) == ("observed", 4, None)
    assert "no convergence" in found.levels[0].reason


def test_a_fault_is_found_without_a_tableau_or_a_claim():
    def single_and_frozen(f, t, y, h):
        return four_stages(c=(0, 0, 0))(f, t, y, h).astype(np.float32)

    assert "check the stage times" in tb.verify(single_and_frozen).message


def test_assert_order():
    tb.assert_order(four_stages(), 3)
    with pytest.raises(AssertionError, match="has order 4, not 5"):
        tb.assert_order(four_stages(), 5)
