import numpy as np
import pytest

from testbench.diagnosis.pairs import explain_estimate, recover_pair
from testbench.diagnosis.probing import recognise_implicit, recover_tableau
from testbench.diagnosis.recurrences import recover_recurrence
from testbench.diagnosis.splittings import recover_kicks
from testbench.diagnosis.tableaus import RecoveredTableau, nearest_method
from testbench.methods.known import KNOWN_METHODS, KNOWN_MULTISTEP, KNOWN_PAIRS
from testbench.methods.rules import Tableau
from testbench.methods.trees import attained_order
from testbench.methods.user_rules import StepFunction


@pytest.mark.parametrize("known", KNOWN_METHODS, ids=lambda known: known.title)
def test_each_one_step_method_has_its_order_and_is_recognised_from_its_steps(known):
    def step(f, t, y, h):
        return known.step(f, t, y, h, {0: 1})

    rule = known.rule
    if isinstance(rule, Tableau):
        assert attained_order(rule.a, rule.b, rule.c) == known.order
    if isinstance(rule, Tableau) and not rule.implicit:
        assert nearest_method(recover_tableau(step)) == (known, [])
    elif isinstance(rule, Tableau):
        assert recover_tableau(step) is None
        assert recognise_implicit(step) is known
    else:
        recovered = recover_kicks(step, uses_time=True)
        assert (recovered.nearest, recovered.order) == ((known, []), known.order)


@pytest.mark.parametrize("known", KNOWN_MULTISTEP, ids=lambda known: known.title)
def test_each_multistep_method_has_its_order_and_is_recovered_from_a_run(known):
    def loop(f, t, y, h, n):
        rows = [y]
        for i in range(n):
            past = rows[::-1][: known.rule.steps]
            started = len(past) == known.rule.steps
            rows.append(known.rule.march(f, t + i * h, past, h, 1) if started else y + i * h)
        return t + h * np.arange(n + 1), np.array(rows)

    def error(h):  # of one step on y' = y, from the true past
        past = [np.exp([-j * h]) for j in range(known.rule.steps)]
        return abs(known.rule.march(lambda t, y: y, 0, past, h, 1)[0] - np.exp(h))

    assert np.log2(error(0.04) / error(0.02)) == pytest.approx(known.order + 1, abs=0.4)
    recovered = recover_recurrence(StepFunction(None, None, loop))
    assert recovered.rule.order() == known.order
    assert [differences for _, differences in recovered.nearest] == [[]] * len(known.rule.formulas)


@pytest.mark.parametrize("known", KNOWN_PAIRS, ids=lambda known: known.title)
def test_each_pair_is_recovered_from_what_it_accepts(known):
    pair = known.rule

    def probe(f, tolerance):
        t, y, h = 0, np.zeros(1), 0.1
        while True:
            k = []
            for row, c in zip(pair.a, pair.c, strict=True):
                k.append(
                    f(t + c * h, y + h * sum(a * slope for a, slope in zip(row, k, strict=False)))
                )
            accepted = abs(h * np.dot(pair.errors[0], k)) <= tolerance
            if accepted:
                t, y = t + h, y + h * pair.b @ k
            else:
                h /= 2

    embedded = attained_order(pair.a, pair.b + pair.errors[0], pair.c)
    assert abs(embedded - known.order) == 1
    assert known.title in explain_estimate(recover_pair(probe), known.order - 1)


@pytest.mark.parametrize("seed", range(5))
def test_any_explicit_tableau_is_recovered(seed):
    random = np.random.default_rng(seed)
    stages = seed + 2
    a = np.tril(random.random((stages, stages)), -1)
    b, c = random.random((2, stages))

    def step(f, t, y, h):
        k = []
        for i in range(stages):
            k.append(f(t + c[i] * h, y + h * sum(a[i, j] * k[j] for j in range(i))))
        return y + h * (b @ k)

    recovered = recover_tableau(step)
    assert np.allclose([*recovered.a, recovered.b, recovered.c], [*a, b, c], rtol=0, atol=1e-15)


def test_a_stepper_that_only_looks_linear_to_the_probe_has_no_tableau():
    assert recover_tableau(lambda f, t, y, h: y + h * f(t, y) ** 3) is None


def test_a_call_whose_result_is_thrown_away_is_not_blamed_for_its_time():
    def explanation(time_of_k2):
        def midpoint(f, t, y, h):
            k1 = f(t, y)
            f(t + h / 2, y)
            return y + h * f(t + time_of_k2 * h, y + h / 2 * k1)

        return RecoveredTableau(recover_tableau(midpoint)).explain(3)

    assert "must agree" not in explanation(1 / 2)
    assert "must agree" in explanation(1 / 4)


def test_a_wrong_time_in_an_unknown_method_is_not_blamed_on_its_weights():
    """Williamson's low-storage method of order 3 has c3 = 3/4."""

    def low_storage(f, t, y, h):
        change = 0 * y
        for a, b, c in [(0, 1 / 3, 0), (-5 / 9, 15 / 16, 1 / 3), (-153 / 128, 8 / 15, 2 / 3)]:
            change = a * change + h * f(t + c * h, y)
            y = y + b * change
        return y

    recovered = RecoveredTableau(recover_tableau(low_storage))
    assert "should be" not in recovered.explain(3)
    assert "k3 moves on by h times 3/4, but its time by h times 2/3" in recovered.explain(3)
    assert not recovered.table(3).wrong
