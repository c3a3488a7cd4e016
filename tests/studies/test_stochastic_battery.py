"""Stochastic solvers on the battery. Their orders and their faults are known from theory."""

import json

import numpy as np
import pytest
from corpus.stochastic import FAULTY, HALF, ONE, SOUND, euler

import testbench as tb
from testbench.usercode.stochastic.signature import looks_stochastic

SCALAR_ONLY = ["system-size", "forcing"]
NEED_ALL_PROBLEMS = ["drift at t = 0", "areas transposed", "weak 2 at the old time"]


def marked(names, quick):
    return [pytest.param(x, marks=() if x in quick else pytest.mark.slow) for x in names]


@pytest.mark.parametrize("name", marked([x for x in SOUND if "plain" not in x], ["Heun"]))
def test_a_sound_solver_passes_and_its_calculus_is_found(name):
    solver, orders, calculus = SOUND[name]
    result = tb.verify(solver, order=orders)
    assert result and result.calculus == calculus
    overall = [finding for finding in result if finding.case == "battery"][: len(orders)]
    assert {x.norm: x.order for x in overall} == pytest.approx(orders, abs=0.2)


@pytest.mark.parametrize(
    "name",
    marked(
        [x for x in FAULTY if x != "G transposed" and "10%" not in x],
        ["dW times √2", "Heun as Itô"],
    ),
)
def test_a_fault_fails_and_is_named(name):
    solver, orders, calculus, words = FAULTY[name]
    skip = [] if name in NEED_ALL_PROBLEMS else SCALAR_ONLY
    result = tb.verify(solver, order=orders, calculus=calculus, skip=skip)
    assert result.outcome == "fail"
    assert words in result.message


def test_a_seed_repeats_and_limits_name_the_noises_that_were_not_tried():
    first, again, other = (tb.verify(euler, order=0.5, seed=x, skip=SCALAR_ONLY) for x in (3, 3, 4))
    assert first[0].order == again[0].order != other[0].order
    assert {"commuting-noise", "non-commuting-noise", *SCALAR_ONLY} == {*first.limits}
    assert [finding.outcome for finding in first[:2]] == ["pass", "measured"]


def test_paths_are_not_batched_for_a_solver_that_would_mix_them():
    def tamed(f, g, t, y, h, dW):
        return y + h * f(t, y) / (1 + h * np.linalg.norm(f(t, y))) + g(t, y) * dW

    run = tb.solve("geometric-brownian", tamed, dt=0.25, paths=50, parameters={"sigma": 0})
    expected = 1.0
    for _ in range(4):
        expected += 0.25 * expected / (1 + 0.25 * expected)
    assert run.ends == pytest.approx(expected)


def test_a_second_function_alone_does_not_make_a_solver_stochastic():
    assert not looks_stochastic(lambda f, g, t, y, h: y, None)
    assert looks_stochastic(lambda drift, diffusion, t, y, h: y, None)
    assert looks_stochastic(lambda p, q, r, s, u, v: r, "f, g, t, y, h, dW")


def test_a_count_of_iterations_does_not_make_a_step_a_loop():
    def implicit(f, g, t, y, h, dW, n_iter=40):
        new = y
        for _ in range(n_iter):
            new = y + h * f(t + h, new) + g(t, y) * dW
        return new

    run = tb.solve("geometric-brownian", implicit, dt=0.25, parameters={"sigma": 0})
    assert run.final["x"] == pytest.approx(0.75**-4)


def test_the_command_and_its_report(command, tmp_path):
    file = tmp_path / "solver.py"
    file.write_text("def step(f, g, t, y, h, dW):\n    return y + h * f(t, y) + g(t, y) * dW\n")
    skips = [f"--skip={code}" for code in SCALAR_ONLY]
    arguments = ["--stepper", f"{file}:step", "--order", "strong=1", *skips]
    result = command("verify", *arguments, "--json", "--out", str(tmp_path / "out"))
    strong, weak, *_ = json.loads(result.stdout)
    assert (result.exit_code, strong["reason"], weak["norm"]) == (1, "below-claim", "weak")
    assert "Milstein term" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("solver", "arguments", "named"),
    [
        (euler, {"calculus": "riemann"}, "riemann"),
        (euler, {"order": {"stong": 1}}, "stong"),
        (euler, {"skip": "backwards"}, "backwards"),
        (lambda f, g, t, y, h, dW, knob: y, {}, "knob"),
        (lambda f, g, t, y, h, dW: None, {}, "None"),
        (lambda f, g, t, y, h: y + h * f(t, y), {"order": {"weak": 1}}, "same path"),
        (SOUND["its own noise"][0], {"order": {"strong": 0.5}}, "own noise"),
    ],
)
def test_bad_input_is_named(solver, arguments, named):
    with pytest.raises(tb.InputError, match=named):
        tb.verify(solver, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "orders", "calculus"), [("itoEuler", HALF, "ito"), ("stratHeun", ONE, "stratonovich")]
)
def test_sdeint(name, orders, calculus):
    import sdeint

    result = tb.verify(getattr(sdeint, name), order=orders, skip=SCALAR_ONLY)
    assert result and result.calculus == calculus


@pytest.mark.slow
def test_diffrax():
    diffrax = pytest.importorskip("diffrax")
    import jax
    import lineax

    def solve(f, g, y0, times, dW):
        w = np.cumsum(np.concatenate([0 * dW[:1], dW]), axis=0)
        path = diffrax.LinearInterpolation(times, w)
        noise = diffrax.ControlTerm(lambda t, y, _: lineax.DiagonalLinearOperator(g(t, y)), path)
        terms = diffrax.MultiTerm(diffrax.ODETerm(lambda t, y, _: f(t, y)), noise)
        controller = diffrax.StepTo(times)
        start, end = times[0], times[-1]
        return diffrax.diffeqsolve(
            terms, diffrax.Heun(), start, end, None, y0, stepsize_controller=controller
        ).ys

    with jax.enable_x64():
        run = tb.solve("geometric-brownian", solve, dt=0.1, paths=16)
    built_in = tb.solve("geometric-brownian", "stochastic-heun", dt=0.1, paths=16)
    assert run.ends == pytest.approx(built_in.ends)
