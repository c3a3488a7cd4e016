"""A fault in a method that no textbook has must not be blamed on one that some textbook has."""

import numpy as np
import pytest

from testbench.diagnosis.clocks import clock_evidence
from testbench.diagnosis.implicit.coefficients import Fitted
from testbench.diagnosis.implicit.fitting import Coefficients
from testbench.diagnosis.implicit.jacobians import find_jacobian_fault
from testbench.diagnosis.implicit.order_runs import OrderRuns
from testbench.diagnosis.probing import recover_tableau
from testbench.diagnosis.recurrences import recover_recurrence
from testbench.diagnosis.slips import has_wrong_stage_times, programming_slips
from testbench.diagnosis.splittings import recover_kicks
from testbench.diagnosis.tableaus import RecoveredTableau
from testbench.methods.user_rules import AdaptiveLoop, StepFunction
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import implicit as implicit_sentences
from testbench.sentences import slips as slip_sentences


def rk4(f, t, y, h, times=(0.5, 0.5, 1)):
    k = [f(t, y)]
    for share, time in zip((0.5, 0.5, 1), times, strict=True):
        k.append(f(t + time * h, y + share * h * k[-1]))
    return y + h / 6 * (k[0] + 2 * k[1] + 2 * k[2] + k[3])


def splitting(drifts, kicks):
    def step(f, t, y, h):
        x, v = y[0] + drifts[0] * h * y[1], y[1]
        for kick, drift in zip(kicks, drifts[1:], strict=True):
            v = v + kick * h * f(t, np.array([x, v]))[1]
            x = x + drift * h * v
        return np.array([x, v])

    return recover_kicks(step, uses_time=False)


def composition(outer, copies):
    """Return steps of position Verlet in a row, with a middle one that makes their sum 1."""
    kicks = [*[outer] * copies, 1 - 2 * copies * outer, *[outer] * copies]
    return splitting(np.convolve(kicks, [0.5, 0.5]), kicks)


def multistep(alpha, beta):
    def loop(f, t, y, h, n):
        rows, slopes = [y], []
        for i in range(n):
            slopes.append(f(t + i * h, rows[i]))
            if i < 3:
                rows.append(rk4(f, t + i * h, rows[i], h))
            else:
                rows.append(np.dot(alpha, rows[:-5:-1]) + h * np.dot(beta, slopes[:-5:-1]))
        return t + h * np.arange(n + 1), np.array(rows)

    return recover_recurrence(StepFunction(None, None, loop))


def two_stages(node):
    """Return a member of the family that has order 2 for any node."""

    def step(f, t, y, h):
        k = f(t, y)
        return y + h * (k + (f(t + node * h, y + node * h * k) - k) / (2 * node))

    return RecoveredTableau(recover_tableau(step))


@pytest.mark.parametrize(
    ("recover", "claim", "is_blamed"),
    [
        pytest.param(lambda: splitting([0.19, 0.67, 0.14], [0.5, 0.5]), 2, False, id="Omelyan"),
        pytest.param(lambda: composition(1 / (4 - 4**0.2), 2), 4, False, id="Suzuki's root"),
        pytest.param(lambda: composition(1 / (2 - 2**1 / 3), 1), 4, True, id="Forest–Ruth's root"),
        pytest.param(lambda: splitting([0, 1, 0], [0.5, 1]), 2, True, id="Verlet's kick"),
        pytest.param(
            lambda: multistep([16 / 27, 0, 0, 11 / 27], [16 / 9, 0, 0, 4 / 27]), 3, False, id="SSP"
        ),
        pytest.param(
            lambda: multistep([1, 0, 0, 0], np.array([-9, 37, -59, 55]) / 24),
            4,
            True,
            id="Adams reversed",
        ),
        pytest.param(lambda: two_stages(0.51), 3, False, id="too high a claim"),
    ],
)
def test_a_known_method_is_held_up_only_to_its_own_slips(recover, claim, is_blamed):
    recovered = recover()
    assert recovered.order < claim
    assert "fails" in recovered.explain(claim)
    assert ("should be" in recovered.explain(claim)) == is_blamed
    assert bool(recovered.table(claim).wrong) == is_blamed


def test_verlet_that_ignores_its_new_force_is_not_sent_to_another_method_of_order_1():
    def step(f, t, y, h):
        old = f(t, y)[1]
        x = y[0] + h * y[1] + h**2 / 2 * old
        f(t + h, np.array([x, y[1]]))
        return np.array([x, y[1] + h * old])

    explanation = recover_kicks(step, uses_time=True).explain(2)
    assert "should be" not in explanation
    assert coefficient_sentences.unused_forces([2]) in explanation


def test_verlet_without_a_kick_is_not_taken_for_euler():
    known, differences = splitting([0, 1, 0], [0.5, 0]).nearest
    assert (known.name, [each.label.name for each in differences]) == ("verlet", ["kick 2"])


def after_a_check(times):
    def step(f, t, y, h):
        f(t + h, y)
        return rk4(f, t, y, h, times)

    return recover_tableau(step)


def test_every_mistimed_stage_is_named_and_a_check_of_f_is_not_counted():
    explanation = RecoveredTableau(after_a_check((0.5, 1, 0.5))).explain(4)
    assert coefficient_sentences.stage_time_mismatch(3, 0.5, 1, [4]) in explanation
    assert not has_wrong_stage_times(StepFunction(None, None, tableau=after_a_check((0.5, 0.5, 1))))


@pytest.mark.parametrize(
    ("weights", "only_times"), [([0.5, 0.5], True), ([0.25, 0.75], False)], ids=["times", "weights"]
)
def test_wrong_times_in_an_unknown_implicit_method(weights, only_times):
    """With b = (1/2, 1/2) and c = (γ, 1 − γ), this A has order 2 for any γ."""
    a = np.array([[0.4, 0], [0.2, 0.4]])
    fitted = Fitted(Coefficients(a, np.array(weights), np.array([0, 0.6])), mismatch=0)
    assert fitted.has_only_wrong_times(2) == only_times
    mismatch = coefficient_sentences.stage_time_mismatch(1, 0.4, 0)
    assert (mismatch in fitted.explain(2)) == only_times


def test_a_step_that_takes_the_states_one_at_a_time_has_no_jacobian_to_blame():
    def step(f, t, y, h):
        return np.array([rk4(lambda t, z, i=i: f(t, z)[i], t, y, h)[i] for i in range(len(y))])

    rule = StepFunction(step, lambda: None)
    assert find_jacobian_fault(OrderRuns(rule, 4)) is None
    assert programming_slips(rule, 4) == [slip_sentences.right_on_one_equation(4)]


def step_doubling(midway=0.5, advances_by_next_step=False, weight=1.0):
    def loop(f, t, y, h, n, tolerances):
        times, rows, end = [t], [y], t + n * h
        while end - t > 1e-12:
            h = min(h, end - t)
            halves = rk4(f, t + midway * h, rk4(f, t, y, h / 2), h / 2)
            error = np.abs(halves - rk4(f, t, y, h)).max() / tolerances[1]
            next_h = h * min(2, 0.9 * (error + 1e-9) ** -0.2)
            if error <= 1:
                t += next_h if advances_by_next_step else h
                y = y + weight * (halves - y)
                times.append(t)
                rows.append(y)
            h = next_h
        return np.array(times), np.array(rows)

    return AdaptiveLoop(loop=loop, returns_every_step=True)


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ({}, []),
        ({"weight": 0.9}, []),
        ({"midway": 0}, [implicit_sentences.wrong_stage_times_in_loop()]),
        ({"advances_by_next_step": True}, [slip_sentences.time_runs_apart()]),
    ],
)
def test_the_clock_of_an_adaptive_loop(faults, expected):
    assert [note.message for note in clock_evidence(step_doubling(**faults))] == expected
