import numpy as np
import pytest

from testbench.diagnosis.probing import recognise, recover_tableau
from testbench.diagnosis.tableaus import nearest, spelt
from testbench.methods.known import KNOWN
from testbench.methods.rules import Tableau
from testbench.methods.trees import attained_order


@pytest.mark.parametrize("known", KNOWN, ids=lambda known: known.title)
def test_each_has_its_order_and_is_known_again_from_its_steps(known):
    def step(f, t, y, h):
        return known.step(f, t, y, h, {0: 1})

    rule = known.rule
    if isinstance(rule, Tableau):
        assert attained_order(rule.a, rule.b, rule.c) == known.order
    if isinstance(rule, Tableau) and not rule.implicit:
        assert nearest(recover_tableau(step)) == (known, [])
    else:
        assert recover_tableau(step) is None
        assert recognise(step) is known


@pytest.mark.parametrize("seed", range(5))
def test_any_explicit_tableau_is_recovered(seed):
    random, stages = np.random.default_rng(seed), seed + 2
    a, (b, c) = np.tril(random.random((stages, stages)), -1), random.random((2, stages))

    def step(f, t, y, h):
        k = []
        for i in range(stages):
            k.append(f(t + c[i] * h, y + h * sum(a[i, j] * k[j] for j in range(i))))
        return y + h * (b @ k)

    found = recover_tableau(step)
    assert np.allclose([*found.a, found.b, found.c], [*a, b, c], rtol=0, atol=1e-15)


def test_a_stepper_that_only_looks_linear_to_the_probe_has_no_tableau():
    assert recover_tableau(lambda f, t, y, h: y + h * f(t, y) ** 3) is None


def test_coefficients_are_spelt_as_they_were_typed():
    assert list(map(spelt, [1 / 6, 0.1667, -2187 / 6784, -0.0])) == [
        "1/6",
        "0.1667",
        "-2187/6784",
        "0",
    ]
