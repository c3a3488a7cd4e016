"""Faults that no single axis shows: those of both together, and small constant errors."""

import numpy as np
import pytest
from scipy.fft import dst, idst

import testbench as tb

REACTION = """span = [0, 0.5]
domain = { x = [0, 1] }
equations = { u = "d(u,t) - d(u,x,x) - u^2" }
exact = { u = "1 + 0.5*sin(pi*x)^2*cos(3*t)" }"""
ADVECTION = """span = [0, 0.5]
domain = { x = [0, 1] }
equations = { u = "d(u, t) + d(u, x)" }
exact = { u = "2 + sin(2*pi*(x - t))" }"""


def saved(tmp_path, text):
    (tmp_path / "case.toml").write_text(text)
    return tmp_path / "case.toml"


def test_strang_splitting_loses_its_order_at_a_dirichlet_boundary(tmp_path):
    """As Einkemmer and Ostermann (2015) show, it falls to first order in the maximum norm."""
    exact = tb.mms(case := saved(tmp_path, REACTION))

    def solve(n, steps):
        x, dt = np.arange(1, n) / n, 0.5 / steps
        u, decay = exact.exact_u(x, 0), np.exp(-dt / 2 * (2 * n * np.sin(np.pi * x / 2)) ** 2)
        for t in dt * np.arange(steps):
            u = 1 + idst(decay * dst(u - 1, 1), 1)
            middle = u + dt / 2 * (u**2 + exact.source_u(x, t))
            u = u + dt * (middle**2 + exact.source_u(x, t + dt / 2))
            u = 1 + idst(decay * dst(u - 1, 1), 1)
        return {"x": np.r_[0, x, 1], "u": np.r_[1, u, 1]}

    (largest,) = (x for x in tb.verify(case, solve, order=2) if x.id.endswith("time/u/Linf"))
    assert largest.reason == "order-reduction"
    assert largest.order == pytest.approx(1, abs=0.15)


def upwind(speed):
    def solve(n):
        x = np.arange(n) / n
        u = 2 + np.sin(2 * np.pi * x)
        for _ in range(n):
            u = u - speed / 2 * (u - np.roll(u, 1))
        return {"x": x, "u": u}

    return solve


@pytest.mark.parametrize("speed", [1.001, 0.9997])
@pytest.mark.parametrize("norm", ["L1", "Linf"])
def test_a_small_constant_error_does_not_pass(tmp_path, speed, norm):
    assert not tb.verify(saved(tmp_path, ADVECTION), upwind(speed), order={norm: 1})


def test_a_pass_says_how_small_a_constant_error_would_have_shown(tmp_path):
    found = tb.verify(saved(tmp_path, ADVECTION), upwind(1), order=1)
    assert found and 0 < found.least_visible < found.levels[-1].error
    assert f"{found.least_visible:.1e}" in found.message
