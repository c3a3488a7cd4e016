"""Finite-element codes that give their cells, written with scikit-fem."""

import json
import re
from dataclasses import replace

import meshio
import numpy as np
import pytest
import skfem
from planted.elements import CASE, Code, l_shape
from skfem.helpers import dot, grad
from skfem.models import laplace, mass

import testbench as tb

MMS, POISSON = tb.mms(CASE), tb.mms("poisson")
GRIDS = (8, 16, 32)


def by_norm(found, attribute="order"):
    return {each.norm: getattr(each, attribute) for each in found}


def poisson(basis, mms, boundary=None):
    load = skfem.LinearForm(lambda v, w: mms.source_u(*w.x) * v).assemble(basis)
    given = mms.exact_u(*(basis.doflocs if boundary is None else boundary))
    u = skfem.solve(*skfem.condense(laplace.assemble(basis), load, given, D=basis.get_dofs()))
    kind = {3: "triangle", 4: "tetra", 6: "triangle6"}[len(basis.element_dofs)]
    return {"points": basis.doflocs.T, "u": u, "cells": {kind: basis.element_dofs.T}}


def square(n, element=skfem.ElementTriP1):
    line = np.linspace(0, 1, n + 1)
    return poisson(skfem.Basis(skfem.MeshTri.init_tensor(line, line), element()), POISSON)


def save(field, path):
    points = np.pad(field["points"], [(0, 0), (0, 1)])
    meshio.Mesh(points, field["cells"], {"u": field["u"]}).write(path)
    return path


@pytest.fixture
def disc_case(case_file):
    return case_file(
        '[domain]\nx = [-1, 1]\ny = [-1, 1]\n[equations]\nu = "-d(u, x, x) - d(u, y, y)"'
    )


@pytest.mark.parametrize("region", ["disc", "L"])
@pytest.mark.parametrize("degree", [1, 2])
def test_elements_have_the_orders_of_theory(region, degree):
    saved = map(Code(region, degree).solve, (8, 16, 32, 64)[: 5 - degree])
    found = tb.verify(CASE, saved, order=degree + 1, norm=["L1", "L2", "H1"])
    assert set(by_norm(found, "outcome").values()) == {"pass"} and not found.limits
    expected = {"L1": degree + 1, "L2": degree + 1, "H1": degree}
    assert by_norm(found) == pytest.approx(expected, abs=0.1)


def test_errors_agree_with_scikit_fems_own_on_curved_cells(disc_case):
    mms = tb.mms(disc_case)
    basis = skfem.Basis(skfem.MeshTri2.init_circle(2), skfem.ElementTriP2(), intorder=12)
    field = poisson(basis, mms)

    @skfem.Functional
    def squares(w):
        slopes = grad(w.u) - np.array([mms.exact_u_x(*w.x), mms.exact_u_y(*w.x)])
        return np.array([(w.u - mms.exact_u(*w.x)) ** 2, dot(slopes, slopes)])

    expected = (squares.assemble(basis, u=basis.interpolate(field["u"])) / np.pi) ** 0.5
    found = tb.verify(disc_case, field, norm=["L2", "H1"])
    scales = [float(re.findall(r"fractions? of ([\d.]+)", x.reading)[-1]) for x in found]
    assert np.multiply([each.error for each in found], scales) == pytest.approx(expected, rel=0.01)


def test_quadratic_elements_pass_order_four_only_at_their_nodes():
    saved = [square(n, skfem.ElementTriP2) for n in GRIDS]
    (found,) = tb.verify("poisson", saved, order=4, norm="L2")
    assert found.outcome == "fail" and found.order == pytest.approx(3, abs=0.05)
    (nodal,) = tb.verify("poisson", [x | {"cells": None} for x in saved], order=4, norm="L2")
    assert nodal.outcome == "pass" and nodal.limits == ["nodal"]


@pytest.mark.slow
def test_a_polygon_for_a_circle_is_placed_at_the_wall(disc_case):
    mms = tb.mms(disc_case)

    def solve(n, mesh=skfem.MeshTri):
        basis = skfem.Basis(mesh.init_circle(n), skfem.ElementTriP2())
        return poisson(basis, mms, basis.doflocs / np.hypot(*basis.doflocs).clip(0.1))

    assert tb.verify(disc_case, [solve(n, skfem.MeshTri2) for n in (3, 4, 5)], order=3).passed
    found = tb.verify(disc_case, map(solve, (3, 4, 5, 6)), order={"L2": 3, "H1": 2})
    assert {(x.outcome, x.lost_at) for x in found[1::2]} == {("fail", "outer wall")}
    assert found[3].order == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("gives_cells", [True, False])
def test_a_singular_corner(case_file, gives_cells):
    """The solution r^(2/3) leaves the orders 4/3 in L2 and 2/3 in H1."""
    case = case_file(
        '[domain]\nx = [-1, 1]\ny = [-1, 1]\n[equations]\nu = "-d(u, x, x) - d(u, y, y)"\n'
        '[exact]\nu = "(x^2 + y^2)^(1/3)*cos(2/3*atan2(x - y, -x - y))"'
    )
    saved = [
        poisson(skfem.Basis(l_shape(n), skfem.ElementTriP1()), tb.mms(case))
        for n in (8, 16, 32, 64)
    ]
    saved = [field if gives_cells else field | {"cells": None} for field in saved]
    found = tb.verify(case, saved, order={"Linf": 2})
    assert found.lost_at == "corner (x = 0, y = 0)"
    assert by_norm(found)["Linf"] == pytest.approx(2 / 3, abs=0.1)
    if gives_cells:
        assert tb.verify(case, saved, order={"L2": 4 / 3, "H1": 2 / 3}).passed


@pytest.mark.parametrize(
    ("code", "place", "term"),
    [
        (
            Code("plate", 1, wall="inner wall of the hole at (x = 0, y = 0)", wall_shift=1),
            None,
            None,
        ),
        (Code("disc", 1, wall="outer wall", has_flux=True, wall_shift=1), None, None),
        (Code("L", 1, wall="wall x = 0", wall_shift=1), None, None),
        (Code("disc", 1, source_shift=2), "throughout", None),
        (Code("L", 1, speed=1.2), "throughout", "1.5*d(u, x)"),
    ],
)
def test_faults_are_placed(code, place, term):
    found = tb.verify(CASE, map(code.solve, (16, 32, 64, 128)), order=2, norm="L2")
    assert (found.outcome, found.term) == ("fail", term)
    assert found.lost_at == (code.wall or place)


@pytest.mark.slow
def test_cells_that_stretch_as_they_are_split_are_not_the_codes_fault(case_file):
    case = case_file(
        "[domain]\nx = [-1, 1]\ny = [-1, 1]\nz = [-1, 1]\n"
        '[equations]\nu = "-d(u, x, x) - d(u, y, y) - d(u, z, z)"'
    )
    bases = [skfem.Basis(skfem.MeshTet.init_ball(k), skfem.ElementTetP1()) for k in (2, 3, 4)]
    found = tb.verify(case, [poisson(basis, tb.mms(case)) for basis in bases], order=2, norm="L2")
    assert found.reason == "case-limits-order"


def test_cells_that_cover_different_regions_are_refused():
    saved = [Code("disc").solve(8), Code("disc").solve(16), Code("L").solve(32)]
    with pytest.raises(tb.InputError, match="same region"):
        tb.verify(CASE, saved)
    with pytest.raises(tb.InputError, match="table 2 has none"):
        tb.verify(CASE, [saved[0], saved[1] | {"cells": None}])


@pytest.mark.slow
def test_files_and_the_command_line(tmp_path, command):
    fields = [square(n, skfem.ElementTriP2) for n in GRIDS]
    paths = [save(field, tmp_path / f"{i}.vtu") for i, field in enumerate(fields)]
    result = command("verify", "poisson", *paths, "--norm=H1", "--norm=L2", "--order=3", "--json")
    found = json.loads(result.stdout)
    assert [(x["norm"], x["expected_order"], x["outcome"]) for x in found] == [
        ("L2", 3, "pass"),
        ("H1", 2, "pass"),
    ]
    assert found[0]["order"] == pytest.approx(tb.verify("poisson", fields)[1].order)
    assert command("verify", "poisson", *paths, "--norm=H1", "--order=3").exit_code == 1


@pytest.mark.slow
def test_linear_cells_in_a_file_need_not_be_the_codes(tmp_path):
    def fourth_order(n):
        field = square(n)
        return field | {"u": POISSON.exact_u(*field["points"].T) + n**-4.0}

    paths = [save(fourth_order(n), tmp_path / f"{n}.vtu") for n in GRIDS]
    assert tb.verify("poisson", paths, order=4).reason == "case-limits-order"
    assert tb.verify("poisson", map(fourth_order, GRIDS), order=4).outcome == "fail"


def test_a_gradient_at_the_points_gives_the_seminorm():
    def solve(n, edge_order=2):
        line = np.linspace(0, 1, n + 1)
        u = POISSON.exact_u(*np.meshgrid(line, line)) + n**-2.0
        u_y, u_x = np.gradient(u, 1 / n, edge_order=2)
        u_x[:, -1] = np.gradient(u, 1 / n, edge_order=edge_order)[1][:, -1]
        return {"x": line, "y": line, "u": u, "u_x": u_x, "u_y": u_y}

    assert tb.verify("poisson", solve, order={"H1": 2}).passed
    found = tb.verify("poisson", lambda n: solve(n, 1), order=2, norm="H1")
    assert found.lost_at == "face x = 1" and found.order == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"norm": "H1"}, "u_x, u_y"),
        ({"order": {"H1": 1}}, "u_x, u_y"),
        ({"norm": "L3"}, "'L3'"),
        ({"norm": "L2", "order": {"Linf": 2}}, "Linf"),
    ],
)
def test_norms_that_cannot_be_judged(options, fault):
    with pytest.raises(tb.InputError, match=fault):
        tb.verify("poisson", lambda n: square(n) | {"cells": None}, **options)


def test_each_field_may_have_its_own_cells(case_file):
    """The mean of a free field is an integral too, or it would spoil the third order."""
    case = case_file(
        'up_to_constant = ["u"]\n[domain]\nx = [0, 1]\ny = [0, 1]\n'
        '[equations]\nu = "d(u, x, x) + p"\np = "d(p, y, y)"'
    )
    mms = tb.mms(case)

    def solve(n):
        quadratic, linear = square(n, skfem.ElementTriP2), square(n)
        x, y = linear["points"].T
        pressure = {"x_p": x, "y_p": y, "p": mms.exact_p(x, y), "cells_p": linear["cells"]}
        return quadratic | pressure | {"u": mms.exact_u(*quadratic["points"].T) + 7}

    found = tb.verify(case, map(solve, GRIDS), order={"u": 3, "p": 2, "u.H1": 2, "p.H1": 1})
    assert [each.outcome for each in found] == ["pass"] * 8


def test_values_in_the_cells_of_a_region():
    def solve(n):
        mesh = l_shape(n)
        x, y = mesh.p[:, mesh.t].mean(axis=1)
        u = MMS.exact_u(x, y) + n**-2.0
        return {"points": mesh.p.T, "cells": {"triangle": mesh.t.T}, "u": u}

    found = tb.verify(CASE, map(solve, GRIDS), order=2)
    assert [each.order for each in found] == pytest.approx([2] * 3) and "75.0%" in found.reading


@pytest.mark.slow
def test_space_and_time_on_a_disc(case_file):
    case = case_file(
        "span = [0, 0.3]\n[domain]\nx = [-1, 1]\ny = [-1, 1]\n"
        '[equations]\nu = "d(u, t) - d(u, x, x) - d(u, y, y)"'
    )
    mms = tb.mms(case)

    def solve(n, steps):
        basis = skfem.Basis(skfem.MeshTri.init_circle(round(np.log2(n)) - 2), skfem.ElementTriP1())
        points, dt, wall = basis.doflocs, 0.3 / steps, basis.get_dofs()
        m, k = mass.assemble(basis), laplace.assemble(basis)
        u = mms.exact_u(*points, 0)
        for t in dt * np.arange(1, steps + 1):
            load = m @ (u + dt * mms.source_u(*points, t))
            u = skfem.solve(*skfem.condense(m + dt * k, load, mms.exact_u(*points, t), D=wall))
        return {"points": points.T, "u": u, "cells": basis.element_dofs.T}

    found = tb.verify(case, solve, order={"L2": 2, "H1": 1, "time": 1}, norm=["L2", "H1"])
    assert [each.outcome for each in found] == ["pass"] * 3


def rewired(change):
    """A mesh whose triangles all run anticlockwise, after `change(points, triangles)`."""
    field = square(8)
    points, cells = field["points"].copy(), field["cells"]["triangle"].copy()
    is_clockwise = np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]]) < 0
    cells[is_clockwise] = cells[is_clockwise, ::-1]
    change(points, cells)
    return field | {"points": points, "cells": {"triangle": cells}}


def reverse_one(points, cells):
    cells[5] = cells[5, ::-1]


def fold(points, cells):
    points[40] += 0.2


def use_a_missing_point(points, cells):
    cells[7, 1] = 81


BAD_MESHES = [
    (reverse_one, "cell 5.* inverted"),
    (fold, "inverted"),
    (use_a_missing_point, "cell 7 .* 81.* out of range"),
]


@pytest.mark.parametrize(("change", "fault"), BAD_MESHES)
@pytest.mark.parametrize("is_file", [False, True])
def test_bad_meshes(change, fault, is_file, tmp_path):
    field = rewired(change)
    with pytest.raises(tb.InputError, match=fault):
        tb.verify("poisson", save(field, tmp_path / "u.vtu") if is_file else field)


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"triangle7": [[0] * 7]}, "'triangle7' is an unknown kind"),
        ({"triangle6": [[0, 1, 2]]}, "6 nodes"),
        ({"triangle": [[0, 1, -1]]}, "-1.* out of range"),
        ({"triangle": [[0, 1, 2.5]]}, "no integer"),
        ({"triangle": [[0, 1, 2], [0, 1]]}, "no table"),
        ({"triangle": [[0, 1, 2]]}, "any volume"),
        ({"line": [[0, 1]]}, "2 dimensions"),
        ({"quad": [[0, 1, 9, 10]]}, "quad cell 0.* inverted"),
    ],
)
def test_bad_cells(cells, fault):
    with pytest.raises(tb.InputError, match=fault):
        tb.verify("poisson", square(8) | {"cells": cells})


def test_an_unknown_kind_in_a_file(tmp_path):
    field = square(2)
    meshio.write(
        path := tmp_path / "u.vtk",
        meshio.read(save(field, tmp_path / "u.vtu")),
        "vtk42",
        binary=False,
    )
    path.write_text(path.read_text().replace("\n5\n5\n", "\n5\n99\n", 1))
    with pytest.raises(tb.InputError, match="unknown kind 99"):
        tb.verify("poisson", path)


def test_the_same_mesh_however_it_is_written():
    field = Code("L").solve(8)
    points, u, cells = field["points"], field["u"], field["cells"]["triangle"]
    apart = np.arange(cells.size).reshape(-1, 3)
    forms = [
        field | {"cells": cells.T},
        field | {"cells": [("line", cells[:4, :2]), meshio.CellBlock("triangle", cells[:, ::-1])]},
        field | {"cells": np.vstack([cells, cells[:9]])},
        field | {"points": np.vstack([points, [0.5, 0.5]]), "u": np.append(u, np.nan)},
        {"points": points[cells.ravel()], "u": u[cells.ravel()], "cells": apart},
    ]
    expected = by_norm(tb.verify(CASE, field), "error")
    for form in forms:
        assert by_norm(tb.verify(CASE, form), "error") == pytest.approx(expected)


def test_a_hanging_node_makes_no_wall():
    def solve(n):
        """A ring of squares, whose left half is twice as fine, with an error made at its hole."""
        origins, sides = [], []
        for count, half in ((n, 1), (2 * n, -1)):
            x, y = (np.mgrid[0:count, 0:count].reshape(2, -1) + 0.5) * 2 / count - 1
            kept = (x * half > 0) & (np.maximum(abs(x), abs(y)) > 0.5)
            origins.append(np.c_[x, y][kept])
            sides.append(np.full(kept.sum(), 2 / count))
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        points = np.vstack(origins)[:, None] + np.hstack(sides)[:, None, None] * corners
        x, y = points.reshape(-1, 2).T
        u = MMS.exact_u(x, y) + (np.maximum(abs(x), abs(y)) < 0.501) / n
        return {"x": x, "y": y, "u": u, "cells": {"quad": np.arange(len(x)).reshape(-1, 4)}}

    found = tb.verify(CASE, map(solve, (16, 32, 64)), order=2, norm="Linf")
    assert found.lost_at == "inner wall of the hole at (x = 0, y = 0)"


@pytest.mark.slow
def test_the_report_shows_the_mesh_and_the_solution(tmp_path):
    code = replace(Code("L"), wall="wall x = 0", wall_shift=1)
    found = tb.verify(CASE, map(code.solve, (16, 32, 64)), order=2, out=tmp_path)
    (case,) = json.loads((tmp_path / "results/results.json").read_text())["cases"]
    meshes, solution, errors, _ = case["solution"]
    titles = [f"h = {level.h:.4g}" for level in found.levels]
    assert [x["title"] for x in meshes["panels"]] == titles
    assert [x["title"] for x in errors["snapshots"]] == titles
    computed, exact = solution["snapshots"]
    x, y = np.array([exact["x"], exact["y"]])
    assert not ((x > 0) & (y > 0)).any() and computed["values"] != exact["values"]
    assert exact["values"] == pytest.approx(MMS.exact_u(x, y), abs=0.1)


def test_middle_nodes_in_another_order_are_refused():
    """FEniCS numbers a triangle's edges by the opposite corner, which no Gauss point shows."""
    field = square(4, skfem.ElementTriP2)
    field["cells"] = {"triangle6": field["cells"]["triangle6"][:, [0, 1, 2, 4, 5, 3]]}
    with pytest.raises(tb.InputError, match=re.escape("[0, 1, 2, 5, 3, 4]")):
        tb.verify("poisson", field)


def test_grids_of_different_degrees_are_refused():
    with pytest.raises(tb.InputError, match="table 3 has quadratic"):
        tb.verify("poisson", [square(4), square(8), square(16, skfem.ElementTriP2)], order=2)
