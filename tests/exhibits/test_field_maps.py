"""The maps of a field, on errors that are given by formulas."""

import numpy as np
import pytest

import testbench as tb
from testbench.base.progress import no_progress
from testbench.contracts import Choices, Request
from testbench.problems.field.case import build_field_case
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subjects

ROD = build_field_case("rod", {"domain": {"x": [0, 1]}, "equations": {"u": "-d(u, x, x)"}})
PLATE = build_field_case(
    "plate",
    {"domain": {"x": [-1, 1], "y": [-1, 1]}, "equations": {"u": "-d(u, x, x) - d(u, y, y)"}},
)


def maps(case, points, error, sizes=(16, 32, 64), order=2):
    """Return the maps of the error and of the local order, for a claim of this order."""
    exact, runs = tb.mms(case).exact_u, []
    for n in sizes:
        at = points(n)
        runs.append({**dict(zip("xy", at, strict=False)), "u": exact(*at) + error(*at, 1 / n)})
    request = Request(case, Choices(studies=["convergence"], order=order), tables=runs)
    (result,) = run_studies(build_subjects([request]), UNCACHED_WORKERS, no_progress, True)
    return result.solution[-2:]


def line(n):
    return [np.linspace(0, 1, n + 1)]


def square(n):
    return np.mgrid[0 : n + 1, 0 : n + 1].reshape(2, -1) * 2 / n - 1


def ring(n):
    r, angle = np.meshgrid(np.linspace(0.5, 1, n + 1), np.arange(6 * n) * np.pi / (3 * n))
    return (r * np.cos(angle)).ravel(), (r * np.sin(angle)).ravel()


def test_small_errors_on_a_line_are_those_that_were_measured():
    errors, _ = maps(ROD, line, lambda x, h: h**2 * x**4)
    curve = errors.panels[0].series[-1]
    assert curve.y[0] is None  # an error of 0 has no place on a logarithmic axis
    assert np.divide(curve.y[1:], curve.y[-1]) == pytest.approx(np.power(curve.x[1:], 4), rel=1e-3)


def test_the_colours_of_a_map_are_cut_off_but_not_its_values():
    errors, _ = maps(PLATE, square, lambda x, y, h: h**2 * 10 ** (2 * (x - 1)))
    values = errors.snapshots[-1].values
    assert max(values) - min(values) == pytest.approx(4, abs=0.1)
    assert errors.limits[0] == pytest.approx(max(values) - 2, abs=1e-3)


def test_the_local_order_on_a_line_is_not_lowest_at_the_correct_end():
    """The slope at x = 1 is off by h. Near x = 0 the regular error cancels a part of that."""
    _, orders = maps(ROD, line, lambda x, h: h * x**2 - h**2 * x * (1 - x), (32, 64, 128))
    curves = {curve.label: curve for curve in orders.panels[0].series}
    measured = [order for order in curves["local order"].y if order is not None]
    assert curves["local order"].y[0] is None and measured == pytest.approx(
        [1] * len(measured), abs=0.1
    )
    assert curves["expected order"].y == [2, 2]
    assert set(curves["lost at the face x = 1"].x) == {1}


def test_a_small_error_with_a_steady_order_is_kept_beside_the_face_that_is_marked():
    _, orders = maps(PLATE, square, lambda x, y, h: h**2 + h * (y == 1) * (1 - x**2))
    (patches,) = orders.snapshots
    by_row = {
        y: order
        for x, y, order in zip(patches.x, patches.y, patches.values, strict=True)
        if abs(x) < 0.2
    }
    assert by_row.pop(max(by_row)) == pytest.approx(1, abs=0.05)
    assert list(by_row.values()) == pytest.approx([2] * 15, abs=0.01)
    assert min(patches.solid_y) > 1 and (min(patches.solid_x), max(patches.solid_x)) == (-1, 1)
    assert "2 is expected" in orders.quantity


@pytest.mark.slow
def test_the_wall_of_a_hole_is_marked_from_within_the_hole():
    _, orders = maps(PLATE, ring, lambda x, y, h: h * np.log(np.hypot(x, y)), (12, 24, 48))
    radii = np.hypot(orders.snapshots[0].solid_x, orders.snapshots[0].solid_y)
    assert len(radii) > 20 and np.all((radii > 0.35) & (radii < 0.5))


def test_a_corner_gets_one_mark():
    _, orders = maps(PLATE, square, lambda x, y, h: h**2 + h * (x == 1) * (y == -1))
    (x,), (y,) = orders.snapshots[0].solid_x, orders.snapshots[0].solid_y
    assert 1 < x < 1.1 and -1.1 < y < -1


def test_the_local_order_marks_a_claim_that_is_only_on_l2():
    _, local = maps(ROD, line, lambda x, h: h * x, order={"L2": 2})
    (expected,) = [each for each in local.panels[0].series if each.label == "expected order"]
    assert expected.y == [2, 2]


@pytest.mark.parametrize(("level", "marked_x"), [("x", {0.25}), ("x + y", set())])
def test_an_interface_is_marked_only_if_it_lies_across_an_axis(level, marked_x):
    k = f"where({level} < 0.25, 1, 5)"
    equations = {"u": f"-d({k}*d(u, x), x) - d({k}*d(u, y), y)"}
    case = build_field_case("two", {"domain": {"x": [-1, 1], "y": [-1, 1]}, "equations": equations})

    def error(x, y, h):
        return h**2 + h * (np.abs(x + (0 if marked_x else y) - 0.25) < h) * (1 - y**2)

    _, orders = maps(case, square, error)
    assert "lost at the interface" in orders.caption
    assert set(orders.snapshots[0].solid_x) == marked_x
