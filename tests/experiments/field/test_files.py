"""Saved fields whose error is planted, so that its norms and its order are known."""

import json

import meshio
import numpy as np
import pandas as pd
import pytest
from pyevtk.hl import gridToVTK, pointsToVTK
from scipy.spatial import Delaunay

import testbench as tb
from testbench.sentences import fields as field_sentences

EXACT = tb.mms("poisson").exact_u
GRIDS = (8, 16, 32)


def line(n, kind):
    nodes = np.linspace(0, 1, n + 1)
    lines = {"nodes": nodes, "centres": nodes[1:] - 0.5 / n, "inner": nodes[1:-1]}
    return (lines | {"periodic": nodes[:-1], "stretched": nodes * (1 + 3 * nodes) / 4})[kind]


def points(n, kind):
    if kind == "clustered":
        return np.random.default_rng(n).random((2, n * n)) ** 2
    return np.array(np.meshgrid(line(n, kind), line(n, kind))).reshape(2, -1)


def field(n, kind="nodes", order=2):
    x, y = points(n, kind)
    return {"x": x, "y": y, "u": EXACT(x, y) + (1 + x * y) / n**order}


def orders(found):
    assert found.passed, found
    return [each.order for each in found]


@pytest.mark.parametrize("kind", ["nodes", "centres", "inner", "periodic", "stretched"])
def test_each_layout_has_its_true_order(kind):
    good, bad = ([field(n, kind, order) for n in GRIDS] for order in (2, 1))
    assert orders(tb.verify("poisson", good, order=2)) == pytest.approx([2] * 3, abs=0.1)
    assert {each.outcome for each in tb.verify("poisson", bad, order=2)} == {"fail"}


@pytest.mark.parametrize(("kind", "n"), [("stretched", 40), ("clustered", 40), ("clustered", 200)])
def test_norms_are_integrals_however_the_points_lie(kind, n):
    x, y = points(n, kind)
    l1, l2, largest = tb.verify("poisson", {"x": x, "y": y, "u": EXACT(x, y) + x * y / 1e3})
    unit = largest.error / (x * y).max()
    assert [l1.error / unit, l2.error / unit] == pytest.approx([1 / 4, 1 / 3], rel=0.02)
    assert largest.worst_at == pytest.approx({"x": x[(x * y).argmax()], "y": y[(x * y).argmax()]})


def save(form, n, path):
    x, y, u = field(n).values()
    side, square, flat = line(n, "nodes"), u.reshape(n + 1, -1), np.zeros_like(x)
    if form in ("vtu", "vtk"):
        cells = [("triangle", Delaunay(np.c_[x, y]).simplices)]
        meshio.write(f"{path}.{form}", meshio.Mesh(np.c_[x, y, flat], cells, {"u": u}))
    elif form == "vtr":
        gridToVTK(str(path), side, side, np.zeros(1), pointData={"u": square.T[..., None].copy()})
    elif form == "particles":
        pointsToVTK(str(path), x, y, flat, {"u": u})
    elif form == "csv":
        frame = pd.DataFrame({"U [K]": u, "X": x, "Y": y, "other": 1}).sample(frac=1)
        frame.to_csv(path, sep=";", decimal=",")
    elif form in ("headless", "six digits"):
        header = "" if form == "headless" else "x y u"
        np.savetxt(path, np.c_[x, y, u], "%g" if header else "%.17g", header=header)
    else:
        arrays = {
            "ij": {"x": side, "y": side, "u": square.T},
            "xy": {"x": side, "y": side, "u": square},
            "points": {"points": np.c_[x, y], "u": u, "notes": {"n": n}},
            "single": {name: each.astype("f4") for name, each in field(n).items()},
        }
        np.savez(path, **arrays[form])


@pytest.mark.parametrize(
    "form",
    [
        "csv",
        "headless",
        "six digits",
        "ij",
        "xy",
        "points",
        "single",
        "vtu",
        "vtk",
        "vtr",
        "particles",
    ],
)
def test_files_as_codes_save_them(form, tmp_path, command):
    for n in GRIDS:
        save(form, n, tmp_path / f"u{n}")
    result = command("verify", "poisson", *tmp_path.iterdir(), "--order", 2, "--json")
    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout)
    has_cells = form in ("vtu", "vtk")
    expected = {"L1": 2, "L2": 2, "Linf": 2} | ({"H1": 1} if has_cells else {})
    assert {(x["field"], x["refined"]) for x in found} == {("u", "spacing")}
    assert {x["norm"]: x["order"] for x in found} == pytest.approx(
        expected, abs=0.1 if has_cells else 0.01
    )
    assert has_cells or found[0]["worst_at"] == {"x": 1, "y": 1}


def test_too_few_digits_are_not_blamed_on_the_code(tmp_path):
    for n in (32, 64, 128):
        np.savetxt(tmp_path / f"u{n}", np.transpose([*field(n, order=3).values()]), "%.4f")
    found = tb.verify("poisson", tmp_path.iterdir(), order=3)
    assert {each.reason for each in found} == {"too-few-digits"}


def test_digits_that_were_lost_before_the_arrays_were_made():
    saved = [{key: x.round(6) for key, x in field(n, order=4).items()} for n in (24, 48, 96)]
    assert {x.reason for x in tb.verify("poisson", saved, order=4)} == {"too-few-digits"}


WAVE = '[domain]\nx = [0, 1]\ny = [0, 1]\n[equations]\nu = "d(u, x)"\n[exact]\nu = "exp(x + 2*y)"'


@pytest.mark.parametrize("kind", ["nodes", "stretched"])
def test_averages_are_held_against_averages(kind, case_file):
    def cells(n):
        edges = line(n, kind)
        along = [np.diff(np.exp(k * edges)) / k / np.diff(edges) for k in (1, 2)]
        centres = (edges[1:] + edges[:-1]) / 2
        return {"x": centres, "y": centres, "u": np.outer(*along) + 1 / n**4}

    case, saved = case_file(WAVE), [cells(n) for n in GRIDS]
    assert orders(tb.verify(case, saved, order=4, averages=True)) == pytest.approx([4] * 3)
    found = tb.verify(case, saved, order=4)
    assert found.outcome == "fail" and "--averages" in found.message


def test_averages_over_triangles(case_file, tmp_path):
    for n in GRIDS:
        x, y = points(n, "stretched")
        triangles = Delaunay(np.c_[x, y]).simplices
        # The mean of exp(s) over a triangle is twice its divided difference at the corners.
        s = (x + 2**0.5 * y)[triangles].T
        mean = 2 * sum(np.exp(s[i]) / (s[i] - s[i - 1]) / (s[i] - s[i - 2]) for i in range(3))
        data = {"u": [mean + 1 / n**3]}
        meshio.Mesh(np.c_[x, y, 0 * x], [("triangle", triangles)], {}, data).write(
            tmp_path / f"{n}.vtu"
        )
    case = case_file(WAVE.replace("2*y", "sqrt(2)*y"))
    found = tb.verify(case, tmp_path.glob("*.vtu"), order=3, averages=True)
    assert orders(found) == pytest.approx([3] * 3, abs=1e-3)


def flow(n, offset=0.0):
    """On a staggered grid, with a pressure of first order."""
    mms, arrays = tb.mms("navier-stokes"), {}
    for name, kinds in zip(
        "uvp", ["nodes centres", "centres nodes", "centres centres"], strict=True
    ):
        x, y = np.meshgrid(*(line(n, kind) for kind in kinds.split()))
        error = np.sin(x + y) / n ** (1 if name == "p" else 2)
        constant = {"u": offset, "v": 0, "p": 5}[name]
        values = getattr(mms, f"exact_{name}")(x, y, 0.3) + error + constant
        arrays |= {f"x_{name}": x, f"y_{name}": y, name: values, "t": 0.3}
    return arrays


def test_a_pressure_is_free_and_a_velocity_is_not():
    claims = {"space": 2, "p": 1}
    found = tb.verify("navier-stokes", [flow(n) for n in GRIDS], order=claims)
    assert orders(found) == pytest.approx([2] * 6 + [1] * 3, abs=0.1)
    found = tb.verify("navier-stokes", [flow(n, offset=0.1) for n in GRIDS], order=claims)
    assert [each.field for each in found if not each.passed] == ["u"] * 3
    assert found.field == "u" and field_sentences.error_is_constant("u") in found.message


def test_the_last_time_of_a_history_is_used():
    exact = tb.mms("burgers").exact_u

    def history(n):
        x, t = np.meshgrid(line(n, "nodes"), [0, 0.1, 0.2])
        return x, t, exact(x, t) + t / n**2

    rows = [{"x": x.ravel(), "t": t.ravel(), "u": u.ravel()} for x, t, u in map(history, GRIDS)]
    arrays = [{"x": x[0], "t": t[:, 0], "u": u} for x, t, u in map(history, GRIDS)]
    for saved in (rows, arrays):
        assert orders(tb.verify("burgers", saved, order=2)) == pytest.approx([2] * 3)


def test_a_floor_from_a_fixed_step_is_not_blamed_on_the_grid():
    def saved(n):
        x = line(n, "nodes")
        return {"x": x, "u": tb.mms("burgers").exact_u(x, 0.5) + np.sin(np.pi * x) * (n**-2 + 1e-3)}

    found = tb.verify("burgers", [saved(n) for n in (8, 16, 32, 64, 128)], order=2)
    assert {each.reason for each in found} == {"other-floor"}


def test_the_solution_itself_confirms_no_order():
    assert tb.verify("poisson", [field(n, order=99) for n in GRIDS], order=2).outcome == "undecided"


def changed(**columns):
    return [field(8), field(16), {**field(32), **columns}]


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        (changed(x=field(32)["x"] * 1.1), r"\bx .* 1\.1\b"),
        (changed(y=field(32)["y"] / 2), r"\by .* 0\.5\b"),
        (changed(u=None, w=field(32)["u"]), "'u'.*'x', 'y'.* 'w'"),
        (changed(y=None), "coordinate y"),
        (changed(u=np.r_[np.nan, field(32)["u"][1:]]), "u is NaN .* x = 0, y = 0"),
        (changed(u=field(32)["u"] * 1e200), "u .* 1,000,000"),
        (changed(x=[], y=[], u=[]), r"points \(0\)"),
        (changed(u=np.ones(7)), r"\b7\b"),
        ([field(8), field(16), field(16)], r"table 2 and table 3 .* 0\.0625"),
        (
            [
                {"x": line(n, "nodes"), "y": line(4, "nodes"), "u": np.ones((n + 1, 5))}
                for n in GRIDS
            ],
            "along y",
        ),
    ],
)
def test_bad_fields(saved, fault):
    with pytest.raises(tb.InputError, match=fault):
        tb.verify("poisson", saved, order=2)


@pytest.mark.parametrize(
    "start", [b"PK\3\4", b"# vtk DataFile Version 3.0\n", b'<VTKFile type="PolyData">']
)
def test_damaged_files(start, tmp_path):
    (tmp_path / "u").write_bytes(start + b"\1\2" * 50)
    with pytest.raises(tb.InputError, match="damaged"):
        tb.verify("poisson", tmp_path / "u")


@pytest.mark.parametrize(
    "name", ["taylor-green", "poiseuille", "taylor-couette", "oscillating-drop"]
)
def test_particles_on_a_tanks_exact_flow(name):
    case = tb.load(name)

    def particles(dx, order):
        at = case.geometry.regions[0].fill(dx)[0]
        at = at + dx / 5 * np.exp(2j * np.pi * np.random.default_rng(0).random(len(at)))
        exact = case.exact.fields(at, case.until)
        errors = {key: x + np.cos(at.real) * dx**order for key, x in exact.items() if key != "p"}
        return {"x": at.real, "y": at.imag, "vx": errors["u"], "vy": errors["v"]}

    good, bad = ([particles(dx, order) for dx in (0.1, 0.05, 0.025)] for order in (2, 1))
    found = tb.verify(name, good, order=2)
    assert orders(found) == pytest.approx([2] * len(found), abs=0.1)
    assert tb.verify(name, bad, order=2).outcome == "fail"
