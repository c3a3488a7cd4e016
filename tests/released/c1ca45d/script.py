"""A program written against release c1ca45d's Python API. It runs in this folder."""

from math import isclose

from codes import frozen_time, heun, rod, slow_flow, two_points
from scipy.integrate import solve_ivp

import testbench as tb


def f(t, y, mu):
    return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]


model = tb.Case(f, (0, 5), [2, 0], args=(4,))
found = tb.verify(model, solve_ivp(f, (0, 5), [2, 0], args=(4,)), within=1e-3)
assert (found.verdict, found.outcome, found.reason) == ("outside", "fail", "misses-target")
assert not found.passed and 1e-3 < found.error < 1e-2 and list(found.worst_at) == ["t"]

found = tb.verify(heun, order=2)
assert (found.outcome, found.reason, found.claimed_by) == ("pass", "as-claimed", "user")
assert found.passed and len(found) == 6
assert tb.verify(frozen_time, order=2).reason == "below-claim"

assert tb.verify("rod.toml", rod, order=2).passed
assert tb.verify("rod.toml", two_points, order=2).lost_at == "face x = 1"
found = tb.verify("rod.toml", slow_flow, order=2)
assert (found.term, round(found.factor, 3)) == ("2*d(u, x)", 0.95)
assert [each.norm for each in found] == ["L1", "L2", "Linf"]

drag, error = tb.gci("grids.csv", order=2)
assert (drag.outcome, drag.verdict, error.outcome) == ("pass", "monotone", "pass")
assert isclose(drag.extrapolated, 1) and isclose(error.order, 2)

limit = tb.stability("oscillator.toml", "verlet")
assert (limit.set_by, limit.reason) == ("eigenvalues", "as-predicted")
