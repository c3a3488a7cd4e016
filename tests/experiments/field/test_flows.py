"""Correct flow solvers, whose equations and files are easy to misread."""

import numpy as np
import pytest
import skfem
from skfem.helpers import ddot, div, dot, grad

import testbench as tb
from testbench.sentences import fields as field_sentences

STOKES = """
[domain]
x = [0, 1]
y = [0, 1]
[equations]
u = "d(p,x) - d(u,x,x) - d(u,y,y)"
v = "d(p,y) - d(v,x,x) - d(v,y,y)"
p = "d(u,x) + d(v,y)"
[exact]
u = "sin(2*x)*cos(2*y)"
v = "-cos(2*x)*sin(2*y)"
p = "exp(x)*cos(y)"
"""


@pytest.fixture
def stokes(case_file):
    return case_file(STOKES, "stokes.toml")


def taylor_hood(case, viscosity=1):
    solution = tb.mms(case)

    def solve(n):
        mesh = skfem.MeshTri.init_tensor(*[np.linspace(0, 1, n + 1)] * 2)
        velocity = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP2()))
        pressure = velocity.with_element(skfem.ElementTriP1())
        a = skfem.BilinearForm(lambda u, v, _: viscosity * ddot(grad(u), grad(v))).assemble(
            velocity
        )
        b = skfem.BilinearForm(lambda u, q, _: -div(u) * q).assemble(velocity, pressure)

        def load(v, at):
            return dot(np.array([solution.source_u(*at.x), solution.source_v(*at.x)]), v)

        right = np.append(skfem.LinearForm(load).assemble(velocity), pressure.zeros())
        across, up = velocity.split_indices()
        known = np.zeros(len(right))
        known[across] = solution.exact_u(*velocity.doflocs[:, across])
        known[up] = solution.exact_v(*velocity.doflocs[:, up])
        fixed = np.append(velocity.get_dofs().all(), velocity.N)
        system = skfem.bmat([[a, b.T], [b, None]], "csr")
        found = skfem.solve(*skfem.condense(system, right, known, D=fixed))
        (x, y), (x_p, y_p) = velocity.doflocs[:, across], pressure.doflocs
        fields = {"u": found[across], "v": found[up], "p": found[velocity.N :]}
        return {"x": x, "y": y, "x_p": x_p, "y_p": y_p, **fields}

    return solve


@pytest.mark.slow
def test_taylor_hood_elements_pass(stokes):
    found = tb.verify(stokes, taylor_hood(stokes), order={"u": 3, "v": 3, "p": 2})
    assert found, found
    assert {each.term for each in found} == {None}


@pytest.mark.slow
def test_a_wrong_viscosity_is_still_named(stokes):
    found = tb.verify(stokes, taylor_hood(stokes, 1.2), order={"u": 3, "v": 3, "p": 2})
    assert found.outcome == "fail" and "1.2" in found.message


def test_a_term_that_vanishes_on_the_solution_is_never_called_dropped(stokes):
    """Scaling the whole continuity equation by 0 explains any residual in it."""
    solution = tb.mms(stokes)

    def converging(n):
        x, y = np.meshgrid(*[np.linspace(0, 1, n + 1)] * 2)
        error = np.sin(np.pi * x) * np.sin(np.pi * y) / n**2
        fields = {name: getattr(solution, f"exact_{name}")(x, y) + error for name in "uvp"}
        return {"x": x, "y": y, **fields}

    assert tb.verify(stokes, converging, order=2)


def channel(folder, factor):
    """Particles in rows at y = 0.025, 0.075, …, which have drifted along x, with 7 digits."""
    case, paths = tb.load("poiseuille"), []
    for n in (10, 20, 40):
        x, y = (
            each.ravel() for each in np.meshgrid(np.arange(0.8 * n) / n, (np.arange(n) + 0.5) / n)
        )
        u = case.exact.fields(x + 1j * y, case.until)["u"]
        rows = [(x + u * np.pi) % 0.8, y, factor * (u + 1 / n**2), 0 * u]
        paths.append(folder / f"{n}.csv")
        np.savetxt(paths[-1], np.transpose(rows), "%.7g", ",", header="x,y,u,v", comments="")
    return tb.verify(case, *paths, order=2)


def test_a_short_coordinate_is_exact_and_sets_no_floor(tmp_path):
    assert {each.reason for each in channel(tmp_path, 1)} == {"as-claimed"}


def test_half_the_velocity_is_called_that(tmp_path):
    found = channel(tmp_path, 0.5)
    assert found.outcome == "fail" and "0.50 times" in found.message
    assert field_sentences.weakly_compressible() not in found.message


def test_only_the_norm_that_is_claimed_is_judged():
    def with_a_spike(n):
        x, y = np.meshgrid(*[np.linspace(0, 1, n + 1)] * 2)
        return {"x": x, "y": y, "u": tb.mms("poisson").exact_u(x, y) + 0.1 * (x == 0.5)}

    found = tb.verify("poisson", [with_a_spike(n) for n in (8, 16, 32)], order={"L1": 1})
    assert [each.outcome for each in found] == ["pass", "measured", "measured"]
    assert found and found.norm == "L1"
