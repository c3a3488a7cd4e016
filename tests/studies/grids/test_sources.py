"""The ways in to a grid study and out of it: files, codes, recipes, the gate and the report."""

import json
import runpy
import shlex
import sys
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pytest

import testbench as tb

HERE = Path(__file__).parent
PLATE = HERE.parents[2] / "examples/solvers/plate.py"
solve_plate = runpy.run_path(str(PLATE))["solve"]


@pytest.fixture
def plates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in (20, 30, 45):
        pd.DataFrame(solve_plate(n)).to_csv(f"{n}.csv", index=False)
    return ["30.csv", "45.csv", "20.csv"]


def test_the_csv_has_bands_that_hold_a_much_finer_run(plates, command):
    result = command("gci", *plates, "--order", "2", "--json", "--csv", "bands.csv")
    (finding,) = json.loads(result.stdout)
    assert (result.exit_code, finding["quantity"], finding["cells"]) == (0, "T", [2025, 900, 400])
    table = pd.read_csv("bands.csv")
    assert list(table) == ["x", "y", "T", "T_uncertainty"]
    finer = solve_plate(225)["T"].reshape(225, 225)[2::5, 2::5].ravel()
    assert np.mean(np.abs(table["T"] - finer) <= table["T_uncertainty"]) > 0.99


def test_the_csv_replaces_only_its_own(plates, command):
    assert [command("gci", *plates, "--csv", "b.csv").exit_code for _ in range(2)] == [0, 0]
    before = Path("20.csv").read_text()
    assert command("gci", *plates, "--csv", "20.csv").exit_code == 2
    assert Path("20.csv").read_text() == before


def test_verify_with_no_case_points_to_gci(plates, command):
    assert "testbench gci" in command("verify", *plates).stderr


def test_a_profile_in_the_columns_of_a_table_has_one_order():
    """The table is a lid-driven cavity's centreline. Its last row is held back."""
    table = pd.read_csv(HERE / "cavity_profile.csv")
    result = tb.gci(table[:3])
    assert len(result) == 19 and len({each.order for each in result}) == 1
    for each in result:
        assert abs(each.values[0] - table[each.quantity][3]) <= each.gci * abs(each.values[0])


def test_numbered_columns_are_not_a_profile():
    h = np.array([0.4, 0.2, 0.1])
    result = tb.gci({"h": h} | {f"mode_{k}": k + h**k for k in range(1, 6)})
    assert [each.order for each in result] == pytest.approx([1, 2, 3, 4, 5])


MULTIBLOCK = """<?xml version='1.0'?>
<VTKFile type='vtkMultiBlockDataSet' version='1.0'><vtkMultiBlockDataSet>
<DataSet name='{name}' file='{n}.vtu' />
<Block name='boundary'><DataSet name='lid' file='lid.vtp' /></Block>
</vtkMultiBlockDataSet></VTKFile>"""


def test_a_slab_of_hexahedra_as_openfoam_writes_it(tmp_path):
    for n in (8, 16, 32):
        points = np.indices((n + 1, n + 1, 2)).reshape(3, -1).T / [n, n, 10]
        index = np.arange(len(points)).reshape(n + 1, n + 1, 2)
        square = [index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]]
        cells = np.column_stack([corner[..., k].ravel() for k in (0, 1) for corner in square])
        x, y, _ = points[cells].mean(axis=1).T
        velocity = np.column_stack([np.sin(x + y) + x / n**2, x * y + 1 / n, 0 * x])
        data = {"U": [velocity.astype("f4")], "cellID": [np.arange(n * n)]}
        mesh = meshio.Mesh(points.astype("f4"), {"hexahedron": cells}, {"U": points}, data)
        mesh.write(tmp_path / f"{n}.vtu")
    result = tb.gci(list(tmp_path.iterdir()))
    orders = {each.quantity: each.order for each in result}
    assert orders == pytest.approx({"U_x": 2, "U_y": 1}, abs=0.01)

    for n in (8, 16, 32):
        (tmp_path / f"{n}.vtm").write_text(MULTIBLOCK.format(name="internal", n=n))
    assert [each.order for each in tb.gci(list(tmp_path.glob("*.vtm")))] == list(orders.values())
    (tmp_path / "8.vtm").write_text(MULTIBLOCK.format(name="fluid", n=8))
    with pytest.raises(tb.InputError, match="2 blocks"):
        tb.gci(list(tmp_path.glob("*.vtm")))


def profile(n):
    x = np.linspace(0, 1, n + 1)
    return x, np.exp(x) + x / n**2


@pytest.mark.parametrize(
    "form",
    [
        lambda x, u: (x, u),
        lambda x, u: np.column_stack([x, u]),
        lambda x, u: {"x": x, "y": u},
        lambda x, u: {"depth": x[::-1], "u": u[::-1]},
        lambda x, u: {"i": np.arange(len(x)), "r": x, "u": u, "iterations": len(x)},
        lambda x, u: {"Points:0": x, "Points:1": 2 * x, "Points:2": 0 * x, "u": u},
        lambda x, u: {"x": x, "t": [0, 1.0], "u": np.array([0 * u, u])},
        lambda x, u: {"x": np.tile(x, 2), "t": np.repeat([0, 1.0], len(x)), "u": np.r_[0 * u, u]},
        lambda x, u: {"x_u": x, "u": u},
        lambda x, u: pd.DataFrame({"u": u}, index=pd.Index(x, name="x")),
    ],
)
def test_forms_of_a_profile(form):
    result = tb.gci([form(*profile(n)) for n in (10, 20, 40)])
    assert result.order == pytest.approx(2, abs=0.01)
    assert result.uncertainty == pytest.approx(1.25 / 40**2, rel=0.02)


def test_complex_values_a_final_state_and_a_run_that_goes_backwards():
    runs = [profile(n) for n in (10, 20, 40)]
    waves = tb.gci([{"x": x, "psi": u * (1 + 2j)} for x, u in runs], order=2)
    assert waves.passed and [each.quantity for each in waves] == ["psi_real", "psi_imag"]
    assert tb.gci([{"t": 1 - x, "level": u} for x, u in runs], order=2)
    states = tb.gci(lambda dt: np.array([1 + dt, 2 + dt**2]))
    assert [each.order for each in states] == pytest.approx([1, 2])


def test_a_function_is_refined_until_its_order_settles():
    result = tb.gci(lambda dt: 1 + dt**2 + dt**3, order=2)
    assert result.passed and result.h == [0.0125, 0.025, 0.05, 0.1]
    assert tb.gci(lambda n: profile(n), order=3).reason == "below-claim"


def test_coarse_runs_that_blow_up_are_left_out():
    def solve(steps):
        y = (1 - 1 / steps) ** np.arange(steps + 1)
        return {"t": np.linspace(0, 1, steps + 1), "y": y if steps > 50 else y * np.nan}

    result = tb.gci(solve, order=1)
    assert result.passed and "steps = 32 failed" in result.reading


def test_a_function_of_two_sizes():
    sizes = {"n": [10, 20, 40], "steps": [100, 400, 1600]}
    assert tb.gci(lambda nx, nt: 1 + nx**-2 + 1 / nt, size=sizes).order == pytest.approx(2)
    with pytest.raises(tb.InputError, match="steps"):
        tb.gci(lambda n, steps: 1.5, size={"n": [10, 20, 40]})


@pytest.mark.parametrize("printed", ["", "'drag =', "])
def test_a_program_that_prints_a_number(printed, command):
    script = f"import sys; print({printed}1 + float(sys.argv[1]) ** 2)"
    program = shlex.join([sys.executable, "-S", "-c", script, "{dt}"])
    result = command("gci", "--command", program, "--size", "dt=0.4,0.2,0.1", "--json")
    assert json.loads(result.stdout)[0]["extrapolated"] == pytest.approx(1)


@pytest.mark.parametrize(
    "log",
    [
        "Solver v1.2 starting, n = {n}\ndrag = {drag}\nelapsed = 8e-05\n",
        "iter = 1 residual = 0.5\niter = 2 residual = 0.1\niter = 3 residual = 0.01\ndrag = {drag}",
    ],
)
def test_results_at_the_end_of_a_log(log):
    result = tb.gci(lambda n: log.format(n=n, drag=1 + n**-2).encode(), order=2)
    assert (result.quantity, result.extrapolated) == ("drag", pytest.approx(1))


def test_a_damaged_table_is_not_read_as_its_settings():
    with pytest.raises(tb.InputError, match="line 4"):
        tb.gci(lambda n: f"Re = {n}.5\nx,u\n0,1\n0.5,****\n0.7,2\n1,3\n".encode())


def test_the_method_says_what_was_counted_and_where_the_runs_were_cut():
    from testbench.exhibits.grids.report import exhibits

    def particles(count):
        x, y = np.random.default_rng(count).random((2, count))
        return {"x": x, "y": y, "u": x + y * y + 10 / count}

    result = tb.gci([particles(count) for count in (200, 800, 3200)], along="x=0.5")
    method = repr(exhibits(result)[1])
    assert "3,200, 800 and 200 points" in method and "x = 0.5" in method


def test_a_program_that_fails_is_quoted():
    with pytest.raises(tb.InputError, match="ZeroDivisionError"):
        tb.gci(command=[sys.executable, "-S", "-c", "1/0", "{n}"], size={"n": [2, 4, 8]})


MODEL = """
import numpy as np
def solve(n):
    x = np.linspace(0, 1, n + 1)
    return dict(x=x, u={})
"""


@pytest.mark.parametrize(
    ("solution", "failures"),
    [
        ("x / n**2 + np.exp(x) * (1 + 1e-13)", set()),
        ("np.exp(x) + 0.5 * x / n**2", set()),
        ("np.exp(x) + 2 * x / n**2", {"band of u"}),
        ("np.exp(x) + 0.001 * x / n", {"u verdict", "order of u"}),
        ("np.exp(0.98 * x) + x / n**2", {"value of u"}),
        ("np.exp(1.02 * x) + x / n**2", {"value of u"}),
    ],
)
def test_the_gate(solution, failures, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    recipe = 'cases = [{ grids = "model.py:solve", size = { n = [10, 20, 40] }, order = 2 }]'
    Path("gate.toml").write_text(recipe)
    Path("model.py").write_text(MODEL.format("np.exp(x) + x / n**2"))
    assert command("gate", "gate.toml", "--update").exit_code == 0
    Path("model.py").write_text(MODEL.format(solution))
    checks = json.loads(command("gate", "gate.toml", "--json").stdout)["checks"]
    failed = {check["name"].rpartition(": ")[2] for check in checks if check["result"] == "fail"}
    assert failed == failures


@pytest.mark.slow
def test_a_report_for_a_paper_from_a_recipe(plates):
    entries = f'{{ grids = {plates}, name = "field" }}, {{ grids = {plates}, along = "x=0.5" }}'
    Path("study.toml").write_text(f"order = 2\ncases = [{entries}]")
    written = tb.report("study.toml", out="out", export=True)
    assert written.passed and len(written.checks) == 2
    page = written.html.read_text()
    for text in ("2,025, 900 and 400 cells", "refinement ratio of 1.5", "mean local order"):
        assert text in page
    assert {path.suffix for path in Path("out/export").iterdir()} >= {".pdf", ".tex", ".csv"}


def test_celiks_table_has_the_figures_of_his_first_example():
    """Table 1 of Celik et al. (2008) gives 1.53, 6.1685, 1.5%, 1.7% and 2.2%."""
    from testbench.exhibits.grids.values import celik_table

    result = tb.gci({"cells": [18000, 8000, 4500], "phi": [6.063, 5.972, 5.863]}, 2)
    figures = [float(cell.rstrip("%")) for _, cell in celik_table(result).rows[-5:]]
    assert figures == pytest.approx([1.53, 6.1685, 1.5, 1.7, 2.2], abs=0.035)
