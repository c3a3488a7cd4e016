"""Faults that final states on equal steps hide, and what is not to be taken as stochastic."""

import numpy as np
import pytest
from corpus.stochastic import euler, matrix_loop, own_noise, sriw1

import testbench as tb
from testbench.contracts import Choices, Defect, Request
from testbench.experiments.sde.conditions import mistaken_pattern, order_from_zero, rounds_time
from testbench.experiments.sde.draws import drawn_increments
from testbench.experiments.sde.expansion import Steps
from testbench.experiments.sde.faults import find_faults
from testbench.experiments.sde.loops import assumes_equal_steps, divides_step
from testbench.experiments.sde.one_step import one_step_problem
from testbench.experiments.sde.uneven import (
    corrects_drift_evenly,
    loses_second_order,
    scales_noise_evenly,
    shifts_mean,
    weight_of_increment,
)
from testbench.studies.named_solvers import solvers_for
from testbench.studies.stochastic_battery import check_steps, problem, read_if_stochastic

QUICK = ["system-size", "forcing"]
SOURCE = "def step(f, g, t, y, h, dW):\n    return y + h * f(t, y) + g(t, y) * dW\n"


def read(solver, **claims):
    return read_if_stochastic(("solver", solver), None, Choices(**claims), 60)


def last_used_first(f, g, y0, times, dW):
    for k, h in enumerate(np.diff(times)):
        y0 = euler(f, g, times[k], y0, h, dW[k - 1])
    return y0


def changed_in_place(f, g, y0, times, dW):
    rows = [y0]
    for k, h in enumerate(np.diff(times)):
        y0 += h * f(times[k], y0) + g(times[k], y0) * dW[k]
        rows.append(y0)
    return np.array(rows)


def rows_early(f, g, y0, times, dW):
    rows = matrix_loop(f, g, y0, times, dW)
    return np.concatenate([rows[1:], rows[-1:]])


def path_as_increments(f, g, y0, times, W):
    return matrix_loop(f, g, y0, times, W)


def uniform_draws(f, g, t, y, h, rng):
    return euler(f, g, t, y, h, h**0.5 * rng.random(y.shape))


def first_step_throughout(f, g, y0, times, dW):
    for t, increment in zip(times, dW, strict=False):
        y0 = euler(f, g, t, y0, times[1] - times[0], increment)
    return y0


@pytest.mark.parametrize(
    ("solver", "words"),
    [
        (last_used_first, "uses the last increment"),
        (changed_in_place, "changed in place"),
        (rows_early, "not those at their times"),
        (uniform_draws, "mean of 0.5·√h"),
        (path_as_increments, None),
        (matrix_loop, None),
        (own_noise, None),
    ],
)
def test_a_fault_is_named_only_if_it_is_there(solver, words):
    faults = find_faults(read(solver, calculus="ito"), problem("nonlinear"), 0.5, has_failed=False)
    assert words in faults["strong"][0].message if words else not faults


def test_a_loop_must_follow_uneven_times_or_refuse_them():
    def refusing(f, g, y0, times, dW):
        assert np.allclose(np.diff(times, 2), 0)
        return first_step_throughout(f, g, y0, times, dW)

    assert tb.verify(first_step_throughout, order=0.5, skip=QUICK).reason == "fails-condition"
    for solver, skip in (refusing, []), (first_step_throughout, ["uneven-times"]):
        result = tb.verify(solver, order=0.5, skip=QUICK + skip)
        assert result and "uneven-times" in result.limits


def test_a_loop_that_takes_a_span_may_ignore_what_lies_between_its_ends():
    def solve(f, g, y0, tspan, dW):
        return matrix_loop(f, g, y0, np.linspace(tspan[0], tspan[-1], len(dW) + 1), dW)

    assert not assumes_equal_steps(read(solve), problem("nonlinear"))
    assert not defects_of_steps(solve, order=0.5)


def defects_of_steps(solver, limits=(), **claims):
    found = check_steps(read(solver, calculus="ito"), Choices(**claims), limits)
    return [x.message for items in found.values() for x in items if isinstance(x, Defect)]


@pytest.mark.parametrize("keeps_h", [False, True])
def test_no_term_of_a_step_may_keep_the_first_step_size(keeps_h):
    def solve(f, g, y0, times, dW):
        y, root = y0, np.diff(times).mean() ** 0.5  # Any small distance serves for the support.
        first = times[1] - times[0]
        for t, h, w in zip(times, np.diff(times), dW, strict=False):
            slope = (g(t, y + root * g(t, y)) - g(t, y)) / root
            y = euler(f, g, t, y, h, w) + slope * (w**2 - (first if keeps_h else h)) / 2
        return y

    found = defects_of_steps(solve, order=1)
    assert "after a step of another size" in found[0] if keeps_h else not found
    assert not defects_of_steps(solve, ["uneven-times"], order=1)


def milstein_loop(h_in_term):
    def solve(f, g, y0, times, dW):
        y, steps = y0, np.diff(times)
        for t, h, w in zip(times, steps, dW, strict=False):
            slope = (g(t, y + h * f(t, y) + h**0.5 * g(t, y)) - g(t, y)) / h**0.5
            y = euler(f, g, t, y, h, w) + slope * (w**2 - h_in_term(h, steps)) / 2
        return y

    return solve


def milstein_with_integrals(f, g, dg, y0, times, dW, I):  # noqa: E741
    for k, h in enumerate(np.diff(times)):
        y0 = euler(f, g, times[k], y0, h, dW[k]) + g(times[k], y0) * dg(times[k], y0) * I[k]
    return y0


def test_the_milstein_term_may_not_take_the_mean_step():
    result = tb.verify(milstein_loop(lambda h, steps: steps.mean()), order=1, skip=QUICK)
    assert result.reason == "fails-condition" and "the mean step" in result.message
    for sound in milstein_loop(lambda h, steps: h), milstein_with_integrals, matrix_loop:
        assert not corrects_drift_evenly(read(sound))


@pytest.mark.parametrize("fixed", [None, np.mean, lambda steps: steps[0]])
def test_the_milstein_term_of_own_draws_must_follow_the_times(fixed):
    loop = milstein_loop(lambda h, steps: fixed(steps) if fixed else h)

    def solve(f, g, y0, times, rng):
        return loop(f, g, y0, times, [rng.normal(0, h**0.5, y0.shape) for h in np.diff(times)])

    assert shifts_mean(read(solve, calculus="ito"), problem("nonlinear")) == bool(fixed)


@pytest.mark.parametrize("is_inverted", [False, True])
def test_the_weights_of_an_increment_must_add_up_to_one_on_uneven_times(is_inverted):
    def solve(f, g, y0, times, dW):
        y, move, old, steps = y0, 0, 0, np.diff(times)
        for k, h in enumerate(steps):
            ratio = h / steps[max(0, k - 1)]
            new = euler(f, g, times[k], y, h, dW[k]) - y
            move, old = new + (ratio * move - (1 / ratio if is_inverted else ratio) * old) / 3, new
            y = y + move
        return y

    # The next step wrongly adds (3/2 − 2/3)/3, and later ones pass on 2/9 and 1/2 of it in turn.
    expected = 1 + 5 / 18 * (1 + 2 / 9) / (1 - 1 / 9)
    assert weight_of_increment(read(solve)) == (pytest.approx(expected) if is_inverted else None)


@pytest.mark.slow
@pytest.mark.parametrize("keeps_h", [False, True])
def test_a_stage_time_must_follow_uneven_times(keeps_h):
    def solve(f, g, y0, times, dW):
        y = y0
        for t, h, w in zip(times, np.diff(times), dW, strict=False):
            stage = t + (times[1] - times[0] if keeps_h else h)
            guess = euler(f, g, t, y, h, w)
            y = (y + euler(f, g, stage, guess, h, w)) / 2
        return y

    assert loses_second_order(read(solve), timed=True) == keeps_h
    assert not loses_second_order(read(solve), timed=False)
    assert not loses_second_order(read(matrix_loop), timed=True)  # It has order 1 on any times.


def test_a_loop_may_not_stop_because_one_step_stood_still():
    def solve(f, g, y0, times, dW):
        y, is_moving = y0, True
        for t, h, w in zip(times, np.diff(times), dW, strict=False):
            new = euler(f, g, t, y, h, w)
            is_moving &= new != y
            y = np.where(is_moving, new, y)
        return y

    assert order_from_zero(read(solve), problem("nonlinear")) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("reach", [2, 3])
def test_every_pair_of_noises_needs_its_area(reach):
    def step(f, g, dg, t, y, h, dW, area):
        m = len(dW)
        near = np.triu(np.tril(area, reach), -reach)
        integrals = (np.outer(dW, dW) - h * np.eye(m)) / 2 + near
        term = np.einsum("ikl,lj,jk->i", dg(t, y), g(t, y), integrals)
        return y + h * f(t, y) + g(t, y) @ dW + term

    found = defects_of_steps(step, order=1)
    assert "four noises" in found[0] if reach < 3 else not found


def additive_step(f, g, t, y, h, dW, dZ):
    """Rößler's SRA1, which has strong order 1.5 if the noise is additive."""
    stage = y + 0.75 * h * f(t, y) + 1.5 * g(t + h, y) * dZ / h
    drift = h * (f(t, y) + 2 * f(t + 0.75 * h, stage)) / 3
    return y + drift + g(t + h, y) * (dW - dZ / h) + g(t, y) * dZ / h


def without_integral(f, g, t, y, h, dW):
    """The mean over two values of dZ has the right mean step, and lacks only the random term."""
    values = (h * (dW / 2 + sign * (h / 12) ** 0.5) for sign in (-1, 1))
    return sum(additive_step(f, g, t, y, h, dW, dZ) for dZ in values) / 2


def drawing_integral(f, g, t, y, h, dW, rng):
    return additive_step(f, g, t, y, h, dW, h * (dW / 2 + rng.normal(0, (h / 12) ** 0.5, y.shape)))


def integral_from(source):
    def solve(f, g, y0, times, dW, dZ):
        for k, h in enumerate(np.diff(times)):
            bridge = source(dZ - h * dW / 2, k)
            y0 = additive_step(f, g, times[k], y0, h, dW[k], h * dW[k] / 2 + bridge)
        return y0

    return solve


@pytest.mark.parametrize(
    ("solver", "is_sound"),
    [
        (additive_step, True),
        (drawing_integral, True),
        (integral_from(lambda z, k: z[k - 1] if k else 0), True),  # The lag cancels in the sum.
        (without_integral, False),
        (integral_from(lambda z, k: -z[k] if k else z[0]), False),
    ],
)
def test_strong_order_above_one_needs_the_integral(solver, is_sound):
    skip = ["multiplicative-noise", "system-size"]
    found = defects_of_steps(solver, skip, order=1.5, skip=skip)
    assert not found if is_sound else "dZ" in found[0]


def test_the_integral_must_be_scaled_by_its_own_step():
    def solve(f, g, y0, times, dW, dZ):
        for k, h in enumerate(np.diff(times)):
            y0 = additive_step(f, g, times[k], y0, h, dW[k], dZ[k] / h * (times[1] - times[0]))
        return y0

    skip = ["multiplicative-noise", "system-size"]
    assert "after a step of another size" in defects_of_steps(solve, skip, order=1.5, skip=skip)[0]


@pytest.mark.parametrize("is_lagged", [False, True])
def test_a_step_may_not_take_the_integral_of_the_step_before(is_lagged):
    # The lag leaves dZ times the change of its coefficient over the step, and E dZ·dW = h²/2.
    # The part of dZ that is independent of dW may lag.
    def solve(f, g, y0, times, dW, dZ):
        for k, h in enumerate(np.diff(times)):
            j = max(0, k - 1)
            integral = dZ[j] if is_lagged else dZ[j] + h * (dW[k] - dW[j]) / 2
            y0 = sriw1(f, g, times[k], y0, h, dW[k], integral)
        return y0

    skip = ["system-size", "uneven-times"]
    found = defects_of_steps(solve, skip, order=1.5, skip=skip)
    assert "h²" in found[0] if is_lagged else not found


@pytest.mark.parametrize("is_lossy", [False, True])
def test_own_draws_may_be_multiplied_by_any_root_of_the_covariance(is_lossy):
    def step(f, g, t, y, h, rng):
        matrix = g(t, y)
        variances, axes = np.linalg.eigh(matrix @ matrix.swapaxes(-1, -2))
        moves = rng.standard_normal(variances.shape) * np.sqrt(h * variances.clip(0))
        if not is_lossy:
            moves = axes @ moves[..., None]
        return y + h * f(t, y) + moves.reshape(y.shape)

    case = one_step_problem("more-noises", True, True)
    solver = read(step, calculus="ito")
    w = drawn_increments(solver, case, 4096, 0)
    assert np.cov(w) == pytest.approx(np.eye(2), abs=0.1)
    steps = Steps(solver, one_step_problem("one-noise", True, True))
    assert bool(steps.wrong_terms("weak", 0.5)) == is_lossy


@pytest.mark.parametrize(
    ("is_diagonal", "pattern"),
    [
        (lambda g: not np.triu(g, 1).any(), "is lower triangular"),
        (lambda g: np.array_equal(g, g.T), "is symmetric"),
        (lambda g: g.sum() == 0, "has columns that add up to zero"),
        (lambda g: np.array_equal(g, np.diag(np.diag(g))), None),
    ],
)
def test_a_shortcut_must_hold_for_every_g_that_takes_it(is_diagonal, pattern):
    def step(f, g, t, y, h, dW):
        matrix = g(t, y)
        return y + h * f(t, y) + (np.diag(matrix) * dW if is_diagonal(matrix) else matrix @ dW)

    assert mistaken_pattern(read(step)) == pattern


@pytest.mark.parametrize("decimals", [4, 6, 12])
def test_a_loop_may_not_round_its_steps_out_of_the_time(decimals):
    def solve(f, g, y0, t0, h, n, dW):
        for k in range(n):
            y0, t0 = euler(f, g, t0, y0, h, dW[k]), round(t0 + h, decimals)
        return y0

    assert rounds_time(read(solve)) == (decimals < 12)


def with_substeps(scale):
    def step(f, g, t, y, h, rng):
        count = int(np.ceil(h / 0.05))
        for k in range(count):
            dW = scale * rng.normal(0, (h / count) ** 0.5, y.shape)
            y = euler(f, g, t + k * h / count, y, h / count, dW)
        return y

    return step


def test_steps_that_a_solver_divides_are_found():
    assert [divides_step(read(with_substeps(1)), h) for h in (1 / 16, 1 / 32)] == [True, False]
    assert not divides_step(read(own_noise), 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 0.9])
def test_substeps_neither_fail_a_solver_nor_hide_its_fault(scale):
    result = tb.verify(with_substeps(scale), order=1, calculus="ito", skip="system-size")
    assert result.reason == "too-coarse" if scale == 1 else result.outcome == "fail"


def test_draws_that_cancel_in_pairs_are_not_blamed_on_uneven_times():
    def solve(f, g, y0, times, rng):
        z = 0
        for k, h in enumerate(np.diff(times)):
            z = -z if k % 2 else rng.standard_normal(y0.shape)
            y0 = euler(f, g, times[k], y0, h, h**0.5 * z)
        return y0

    assert not scales_noise_evenly(read(solve), problem("nonlinear"))
    assert "independent" in defects_of_steps(solve, order=1)[0]


def test_one_noise_for_every_state_passes_only_if_it_is_meant():
    def step(f, g, t, y, h, dW):
        return euler(f, g, t, y, h, dW[0])

    result = tb.verify(step, order=0.5)
    assert (result.outcome, result.reason) == ("undecided", "shared-noise")
    assert tb.verify(step, order=0.5, skip="diagonal-noise")


def test_a_term_that_mixes_paths_is_seen_even_where_it_vanishes():
    def step(f, g, dg, t, y, h, dW):
        return euler(f, g, t, y, h, dW) + np.sum(g(t, y) * dg(t, y) * (dW**2 - h)) / 2

    assert read(step).paths_per_call(problem("additive")) == 1


@pytest.mark.parametrize(
    "stepper",
    [
        lambda f, t, y, h: y + h * f(t, y),
        lambda f, t, y, h, mu=0.5, sigma=1: y + h * f(t, y),
        lambda f, t, y, h, g=9.81, seed=0: y + h * f(t, y),
        lambda f, g, t, y, h: y + h * (f(t, y) + g(t, y)),
        lambda f, g, t, y, h, increments=1: y + h * (f(t, y) + g(t, y)),
        lambda drift, diffusion, t, y, h: y + h * (drift(t, y) + diffusion(t, y)),
    ],
)
def test_an_ode_stepper_is_not_read_as_stochastic(stepper):
    assert read(stepper) is None


@pytest.mark.parametrize(
    "entry",
    [
        'case = "geometric-brownian"',
        'case = "pendulum", stepper = "solver.py:step"',
    ],
)
def test_the_gate_refuses_noise_outside_the_battery(command, tmp_path, entry):
    (tmp_path / "solver.py").write_text(SOURCE)
    (tmp_path / "gate.toml").write_text(f"cases = [{{ {entry} }}]")
    result = command("gate", tmp_path / "gate.toml")
    assert result.exit_code == 2 and "stochastic" in result.output.replace(str(tmp_path), "")


@pytest.mark.slow
def test_the_gate_holds_a_solver_to_its_orders(command, tmp_path):
    solver, recipe = tmp_path / "solver.py", tmp_path / "gate.toml"
    solver.write_text(SOURCE)
    entry = f'stepper = "solver.py:step", order = {{ strong = 0.5, weak = 1 }}, skip = {QUICK}'
    recipe.write_text(f"cases = [{{ {entry} }}]")
    assert command("gate", recipe, "--update").exit_code == 0
    assert command("gate", recipe).exit_code == 0
    solver.write_text(SOURCE.replace("h * f", "1.002 * h * f"))
    result = command("gate", recipe)
    assert result.exit_code == 1 and "strong order" in result.output


def test_each_kind_of_case_gets_its_own_solvers():
    def ordinary(f, t, y, h):
        return y + h * f(t, y)

    requests = [Request(tb.load(name)) for name in ("free-fall", "geometric-brownian")]
    plain, noisy = solvers_for(requests, ["milstein", "rk4", euler, ordinary])
    assert [method.name for method in plain] == ["rk4", "ordinary"]
    assert noisy == ["milstein", euler]
    for some, name in (requests, "milstien"), (requests[:1], "milstein"), (requests[1:], "rk4"):
        with pytest.raises(tb.InputError, match=name):
            solvers_for(some, [name])


@pytest.mark.slow
def test_a_report_mixes_cases_with_and_without_noise(tmp_path):
    cases, methods = ["free-fall", "geometric-brownian"], [euler, "heun", "milstein"]
    report = tb.report(cases, method=methods, out=tmp_path, jobs=1)
    assert report.passed and "milstein" in report.html.read_text("utf-8")
    assert {(finding.case, finding.method) for finding in report.convergence} == {
        ("free-fall", "heun"),
        ("geometric-brownian", "euler"),
        ("geometric-brownian", "milstein"),
    }
