"""Advice is checked by pasting it."""

import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import testbench as tb
from testbench.sentences import advice as sentences


def relaxation(t, y, rate):
    """Whatever the rate, y = cos t."""
    return -rate * (y - np.cos(t)) - np.sin(t)


@pytest.mark.parametrize(("rate", "stiff", "target"), [(1, False, 1e-7), (1e6, True, 1e-5)])
def test_every_line_reaches_the_target(rate, stiff, target):
    case, shown = tb.Case(relaxation, (0, 10), [1], args=(rate,)), []
    advice = tb.advise(case, target, progress=lambda label, done: shown.append(done))
    assert advice.stiff is stiff and (sentences.not_stiff() in advice.message) is not stiff
    assert [option.seconds for option in advice] == sorted(option.seconds for option in advice)
    assert len(shown) > 10 and shown == sorted(shown)
    assert any(option.line.startswith("solve_ivp(relaxation") for option in advice)
    for recommendation in advice:
        run = eval(
            recommendation.line, {"tb": tb, "case": case, "solve_ivp": solve_ivp, **globals()}
        )
        error = np.abs(run.y[0] - np.cos(run.t)).max()
        assert error <= target and recommendation.error == pytest.approx(error, rel=0.02, abs=1e-12)
        assert (
            (recommendation.dt is None)
            == (recommendation.rtol is not None)
            == (recommendation.atol is not None)
        )
    assert advice.dropped["euler"] == ("held back by stability" if stiff else "too slow")


def test_the_step_is_not_needlessly_small():
    rk4 = next(option for option in tb.advise("pendulum", 1e-5) if option.method == "rk4")
    assert rk4.error <= 1e-5 < tb.solve("pendulum", "rk4", dt=1.3 * rk4.dt).error


@pytest.mark.parametrize(
    ("arguments", "option_to_change"),
    [(["lorenz", "--until=60"], "until"), (["pendulum", "--target=1e-16"], "target")],
)
def test_it_says_when_it_can_not_tell(command, arguments, option_to_change):
    result = command("advise", *arguments, "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (1, [])
    assert option_to_change in result.stderr


def test_the_command(command):
    best = json.loads(command("advise", "robertson", "--target=1e-4", "--json").stdout)[0]
    assert (best["method"], best["dt"], best["stiff"]) == ("radau5", None, True)
    run = tb.solve("robertson", "radau5", rtol=best["rtol"], atol=best["atol"])
    assert run.error == best["error"] <= 1e-4
    assert 'tb.solve("kepler", "' in command("advise", "kepler").output
    assert command("advise", "dam-break").exit_code == 2


def test_a_target_under_the_round_off_floor_is_given_up_at_once():
    advice = tb.advise("arenstorf", 1e-8)
    assert not advice and advice.dropped["euler"] == "round-off would hide it"
