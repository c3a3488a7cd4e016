"""Grid tables as tools print them. Each error is a power of h, and each value a limit plus one."""

import json

import pytest

import testbench as tb

DEAL_II = """Cycle 0:
   Number of active cells: 16
cycle cells dofs       val L2             H1
    0    16   25 1.600e-01    -    - 8.000e-01    -
    1    64   81 4.000e-02 4.00 2.00 4.000e-01 1.00
    2   256  289 1.000e-02 4.00 2.00 2.000e-01 1.00
"""
TWO_WORDS = """cells dofs      val L2        grad L2      val L2-post
  256  1088 1.600e-01    - 1.600e+00    - 6.400e-02    -
 1024  4224 4.000e-02 2.00 4.000e-01 2.00 8.000e-03 3.00
 4096 16640 1.000e-02 2.00 1.000e-01 2.00 1.000e-03 3.00
"""
NAMED_RATES = """cells        L2    r        H1    r
   16 1.600e-01    - 8.000e-01    -
   64 4.000e-02 2.00 4.000e-01 1.00
  256 1.000e-02 2.00 2.000e-01 1.00
"""
UNDER_ONE_NAME = """ cells        Linfty
0    16 1.600e-01    -
1    64 4.000e-02 2.00
2   256 1.000e-02 2.00
"""
ORG_MODE = """| cycle | cells | L2        | L2...red.rate.log2 |
| 0     | 16    | 1.600e-01 | -                  |
| 1     | 64    | 4.000e-02 | 2.00               |
"""
TRIXI = """ #timesteps: 44   run time: 1.2e-01 s
 L2 error: 1.0e-03 2.0e-03
####################################################################
l2
rho                 rho_v1              rain
error     EOC       error     EOC       error     EOC
2.56e-04  -         6.40e-04  -         0.00e+00  -
1.60e-05  4.00      8.00e-05  3.00      0.00e+00  NaN
1.00e-06  4.00      1.00e-05  3.00      0.00e+00  NaN

mean      4.00      mean      3.00      mean      NaN
--------------------------------------------------------------------
linf
rho
error     EOC
1.60e-03  -
4.00e-04  2.00

mean      2.00
"""
TECPLOT = """TITLE = "drag"
VARIABLES = "N", "h^2=1/N"
"h=sqrt(1/N)" "C_D"
ZONE T="first, order", I=3
 DATAPACKING=POINT
1600. 6.25e-4 0.025 1.025
 400. 2.5e-3  0.05  1.05
 100. 1.0e-2  0.1   1.1D0
zone t=second, i=3, f=block
100 400 1600 1e-2 2.5e-3
6.25e-4 0.1 0.05 0.025 1.16 1.04 1.01
ZONE T="experiment"
0 0 0 1.0
"""
TWO_TABLES = """Q1 elements:
cells L2
16 1.6e-1
64 4.0e-2

Q2 elements:
cells L2
16 6.4e-2
64 8.0e-3
"""


@pytest.fixture
def orders(tmp_path, command):
    def read(text, *options):
        (tmp_path / "grids").write_text(text)
        result = command("gci", tmp_path / "grids", "--dimensions", 2, "--json", *options)
        assert result.exit_code == 0, result.output
        return {(x["zone"], x["quantity"]): round(x["order"], 2) for x in json.loads(result.stdout)}

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (DEAL_II, {(None, "val L2"): 2, (None, "H1"): 1}),
        (TWO_WORDS, {(None, "val L2"): 2, (None, "grad L2"): 2, (None, "val L2-post"): 3}),
        (NAMED_RATES, {(None, "L2"): 2, (None, "H1"): 1}),
        (UNDER_ONE_NAME, {(None, "Linfty"): 2}),
        (ORG_MODE, {(None, "L2"): 2}),
        (TRIXI, {("l2", "rho"): 4, ("l2", "rho_v1"): 3, ("linf", "rho"): 2}),
        (TECPLOT, {("first, order", "C_D"): 1, ("second", "C_D"): 2}),
        (TWO_TABLES, {("Q1 elements", "L2"): 2, ("Q2 elements", "L2"): 3}),
        ("h L2\n0.4 0.16\n0.2 0.04\nh L2\n0.1 0.01\n0.05 0.0025", {(None, "L2"): 2}),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_tools(orders, text, expected, ending):
    assert orders(text.replace("\n", ending)) == expected


def test_claims_by_zone_and_a_report(orders, tmp_path):
    orders(TRIXI, "--order", "linf=2", "--order", "3", "--out", tmp_path / "out")
    assert "linf, rho" in (tmp_path / "out/report.html").read_text("utf-8")
    assert not tb.gci(tmp_path / "grids", order={"linf": 3}).passed


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("h drag\n0.4 1.16\n0.2 1.04\n0.1 1.01\n0.05 1.0O2", 5),
        ("h drag\n0.8 ***\n0.4 1.16\n0.2 1.04\n0.1 1.01", 2),
        ('VARIABLES="h","d"\nZONE T="a"\n0.4 1\n(0.2) 2\n0.1 3\n0.05 4', 4),
    ],
)
def test_a_damaged_row_does_not_just_end_its_table(text, line, tmp_path):
    (tmp_path / "grids").write_text(text)
    with pytest.raises(tb.InputError, match=f"line {line}: "):
        tb.gci(tmp_path / "grids")


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("h L2\n0.2 1e308\n0.1 4e-2", "line 2: 'L2' .*1e.100"),
        ("0,1\n1e999,0.9\n0.1,0.8", "line 2: column 1 "),
        ("h a\n0.4 1.16\n0.2 1.04\n1e-90 1.01", "line 4: 'h' .*1e.20"),
        ("VARIABLES=\nZONE\n0.1 1\n0.2 2", "line 1: VARIABLES"),
        ("h," + "a" * 9000 + "\n0.4,1\n0.2,\n0.1,3", "line 3: 'a{80}' "),
    ],
    ids=range(5),
)
def test_what_fuzzing_found(text, pattern, tmp_path):
    (tmp_path / "grids").write_text(text)
    with pytest.raises(tb.InputError, match=pattern):
        tb.gci(tmp_path / "grids")


def test_errors_that_span_all_the_floats():
    found = tb.gci({"h": [0.8, 0.4, 0.2, 0.1, 0.05], "L2": [1e99, 0.16, 0.04, 0.01, 1e-320]})
    assert found.order == pytest.approx(2)


H, SQUARES = [0.4, 0.2, 0.1], [0.16, 0.04, 0.01]


@pytest.mark.parametrize(
    "name", ["L_inf", "$L^2$", "H1-seminorm", "u_L2", "L2(u)", "eL2", "Hdiv", "max norm", "RMSE"]
)
def test_names_of_errors(name):
    assert tb.gci({"h": H, name: SQUARES}).is_error


@pytest.mark.parametrize("name", ["CL2", "L/D", "H", "flow rate", "Cl", "u_rms", "time"])
def test_names_of_quantities(name):
    assert tb.gci({"h": H, name: [1.16, 1.04, 1.01]}).extrapolated == pytest.approx(1)


def test_what_is_no_quantity():
    others = {
        "iterations": [9, 17, 33],
        "h^2": SQUARES,
        "1/h": [2.5, 5, 10],
        "CPU time": [0.1, 1, 9],
    }
    found = tb.gci({"h": H, "L2": SQUARES, "q": [float("nan"), 2, 2], **others})
    assert found.quantity == "L2" and "--column" in found.reading


def test_saying_otherwise():
    table = {"size": H, "H1": [1.16, 1.04, 1.01], "misfit": SQUARES, "seed": [0.3, 0.1, 0.2]}
    roles = {"size": "size", "H1": "quantity", "misfit": "error", "seed": "ignore"}
    height, misfit = tb.gci(table, column=roles)
    assert height.extrapolated == pytest.approx(1) and misfit.is_error
    with pytest.raises(tb.InputError, match=r"'misfits'.*'misfit'"):
        tb.gci(table, column={"misfits": "error"})


def test_orders_that_are_not_for_halving_give_no_size():
    with pytest.raises(tb.InputError, match="NAME=size"):
        tb.gci({"error": [0.09, 0.01], "EOC": [float("nan"), 2]})
