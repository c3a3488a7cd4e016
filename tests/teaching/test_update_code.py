"""The code on show is run, to see that it is the method."""

import pytest

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.teaching.update_code import update_code


@pytest.mark.parametrize(
    "name", ["euler", "symplectic-euler", "verlet", "midpoint", "heun", "ssprk3", "rk4"]
)
def test_the_code_takes_the_methods_step(name):
    case, dt = tb.load("hanging-spring"), 0.05
    names = {**case.parameters, "x": 10, "v": 10, "y": case.initial.copy(), "t": 0, "dt": dt}
    names["f"] = lambda t, y: case.values(case.equations.derivatives, t, y)
    code = update_code(METHODS[name], case)
    exec(code, names)
    state = names["y"] if "k1" in code else [names["x"], names["v"]]
    assert state == pytest.approx(tb.solve(case, name, dt=dt, until=dt).y[:, -1], rel=1e-13)


def test_each_euler_is_three_lines():
    for name in ("euler", "symplectic-euler", "backward-euler"):
        assert len(update_code(METHODS[name], tb.load("hanging-spring")).splitlines()) == 3
