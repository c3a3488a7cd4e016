"""Faults that spread from one wall of several, and the fields that they spread to."""

import numpy as np
import pytest
import skfem
from skfem.models import laplace

import testbench as tb

BOX = "[domain]\nx = [-1, 1]\ny = [-1, 1]\n[equations]\n"
LAPLACE = 'u = "-d(u, x, x) - d(u, y, y)"'
STOKES = """
u = "d(p, x) - d(u, x, x) - d(u, y, y)"
v = "d(p, y) - d(v, x, x) - d(v, y, y)"
p = "d(u, x) + d(v, y)"
"""


def test_a_wall_at_which_a_steep_error_is_zero_is_not_blamed(case_file):
    """The values on y = 0 are off by O(h). Those on the face x = 1, which it meets, are right."""
    case = case_file(BOX + LAPLACE)
    mms = tb.mms(case)

    def solve(n):
        mesh = skfem.MeshQuad.init_tensor(*[np.linspace(-1, 1, 2 * n + 1)] * 2)
        mesh = mesh.remove_elements(mesh.elements_satisfying(lambda p: (p > 0).all(axis=0)))
        basis, (x, y) = skfem.Basis(mesh, skfem.ElementQuad1()), mesh.p
        load = skfem.LinearForm(lambda v, w: mms.source_u(*w.x) * v).assemble(basis)
        given = mms.exact_u(x, y) + (y == 0) * (x > 0) * (1 + x / 2) / n
        u = skfem.solve(*skfem.condense(laplace.assemble(basis), load, given, D=basis.get_dofs()))
        return {"x": x, "y": y, "u": u}

    found = tb.verify(case, [solve(n) for n in (8, 16, 32)], order=2, norm="L2")
    assert found.lost_at == "wall y = 0"


@pytest.mark.parametrize(
    ("profile", "place"),
    [
        (np.log, "inner wall of the hole at (x = 0, y = 0)"),
        (lambda r: (1 - r) * (r - 0.4), "throughout"),
    ],
)
def test_a_pressure_takes_the_place_of_the_velocity(case_file, profile, place):
    case = case_file(BOX + STOKES)
    mms = tb.mms(case)

    def solve(n):
        r, angle = np.meshgrid(np.linspace(0.4, 1, n + 1), np.arange(8 * n) * np.pi / (4 * n))
        x, y = (r * np.cos(angle)).ravel(), (r * np.sin(angle)).ravel()
        error = profile(r.ravel()) / (10 * n)
        velocity = {"u": mms.exact_u(x, y) + error, "v": mms.exact_v(x, y) + error}
        return {"x": x, "y": y, **velocity, "p": mms.exact_p(x, y) + x / (10 * n)}

    found = tb.verify(case, [solve(n) for n in (6, 12, 24)], order=2, norm="L2")
    assert {each.field: each.lost_at for each in found} == dict.fromkeys("uvp", place)
