import numpy as np
import pytest

import testbench as tb
from tests.experiments.field.interface_codes import arithmetic, finite_volumes


@pytest.fixture
def layers(case_file):
    def write(k, dimensions=1, more=""):
        box = "".join(f"{axis} = [0, 1]\n" for axis in "xy"[:dimensions])
        equation = "".join(f"-d(k*d(T, {axis}), {axis})" for axis in "xy"[:dimensions])
        text = f'[domain]\n{box}[definitions]\nk = "{k}"\n[equations]\nT = "{equation}{more}"\n'
        return case_file(text)

    return write


@pytest.mark.parametrize("contrast", [20, 1000, 0.001, 1.5])
def test_the_mean_of_the_conductivities_sets_the_order(layers, contrast):
    case = layers(f"where(x < 0.5, 1, {contrast})")

    def k(x):
        return np.where(x < 0.5, 1, contrast)

    assert tb.verify(case, finite_volumes(case, k), order=2)
    found = tb.verify(case, finite_volumes(case, k, arithmetic), order=2)
    assert (found.outcome, round(found.order)) == ("fail", 1)
    assert (found.lost_at, found.term) == ("interface x = 0.5", None)


def test_a_fault_elsewhere_is_not_put_on_the_interface(layers):
    case = layers("where(x < 0.5, 1, 20)", more=" + 3*T")

    def k(x):
        return np.where(x < 0.5, 1, 20)

    at_a_wall = tb.verify(case, finite_volumes(case, k, reaction=3, wall=1), order=2)
    assert at_a_wall.lost_at == "face x = 1"
    in_a_term = tb.verify(case, finite_volumes(case, k, reaction=6), order=2)
    assert (in_a_term.term, round(in_a_term.factor, 2)) == ("3*T", 2)


def test_a_term_is_not_called_wrong_in_a_layer_that_is_too_thin_to_check(layers):
    case = layers("where(x < 0.25, 50, 2)")
    found = tb.verify(case, finite_volumes(case, lambda x: np.where(x < 0.25, 50, 2.2)), order=2)
    assert round(found.factor, 2) == 1.1 and "thick enough" in found.message


@pytest.mark.parametrize("columns", [[0, 1, 2], [0, 2, 1]])
def test_r_and_z_are_read_from_whichever_plane_a_vtk_file_fills(case_file, tmp_path, columns):
    meshio = pytest.importorskip("meshio")
    case = case_file('[domain]\nr = [1, 2]\nz = [0, 3]\n[equations]\nT = "d(T, r) - d(T, z, z)"')
    r, z = (each.ravel() for each in np.meshgrid(np.linspace(1, 2, 21), np.linspace(0, 3, 21)))
    corners = np.arange(21 * 21).reshape(21, 21)[:-1, :-1].reshape(-1, 1)
    cells = {"quad": corners + np.array([0, 1, 22, 21])}
    points = np.column_stack([r, z, 0 * r])[:, columns]
    meshio.Mesh(points, cells, {"T": tb.mms(case).exact_T(r, z)}).write(tmp_path / "rod.vtu")
    assert tb.verify(case, [tmp_path / "rod.vtu"], within=0.01)


@pytest.mark.slow
def test_a_staircase_loses_the_order_at_a_circle(layers):
    case = layers("where(x^2 + y^2 < 0.4, 10, 1)", dimensions=2)
    solve = finite_volumes(case, lambda x, y: np.where(x**2 + y**2 < 0.4, 10, 1), arithmetic, 2)
    assert tb.verify(case, solve, order=2).lost_at == "interface x^2 + y^2 = 0.4"


@pytest.mark.slow
def test_a_clad_rod_in_r_and_z(case_file):
    case = case_file(
        '[domain]\nr = [0, 1]\nz = [0, 1]\n[definitions]\nk = "where(r < 0.5, 1, 20)"\n'
        '[equations]\nT = "-d(r*k*d(T, r), r)/r - d(k*d(T, z), z)"'
    )

    def k(r, z):
        return np.where(r < 0.5, 1, 20)

    solve = finite_volumes(case, k, dimensions=2, radial=True)
    assert tb.verify(case, solve, order=2)

    def as_points(n):
        fields = solve(n)
        return {
            "points": np.column_stack([fields["r"], fields["z"], 0 * fields["r"]]),
            "T": fields["T"],
        }

    assert tb.verify(case, as_points, order=2)
    found = tb.verify(case, finite_volumes(case, k, arithmetic, 2, radial=True), order=2)
    assert found.lost_at == "interface r = 0.5" and set(found.worst_at) == {"r", "z"}
