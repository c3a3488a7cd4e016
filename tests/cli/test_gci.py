import json

import pytest
from click.testing import CliRunner

from testbench.cli.main import main


@pytest.fixture
def gci(tmp_path):
    def run(text, *options):
        (tmp_path / "grids.txt").write_text(text)
        return CliRunner().invoke(main, ["gci", str(tmp_path / "grids.txt"), *options])

    return run


@pytest.mark.parametrize(
    "text",
    [
        "h,drag\n0.4,1.16\n0.1,1.01\n0.2,1.04",
        "grid\tdrag [N]\tΔx (m)\ncoarse\t1,16\t0,4\nmedium\t1,04\t0,2\nfine\t1,01\t0,1",
        "level N dx p\n1 10 0.1 1.16\n2 20 0.05 1.04\n3 40 0.025 1.01",
        "h,0.4,0.2,0.1\nflow rate,1.16,1.04,1.01",
        "0.4 1.16\n0.2 1.04\n0.1 1.01",
        "|dt|error|order|\n|-|-|-|\n|1/8|1.6e-2|-|\n|1/16|4.0e-3|2|\n|1/32|1.0e-3|2|",
        "N err rate\n9 1.60e-2\n17 4.00e-3 2.00\n33 1.00e-3 2.00",
        "h error\n0.4 0.001600\n0.2 0.000400\n0.1 0.000100\n0.01 0.000002\n0.001 0.000000",
    ],
)
def test_tables_as_people_write_them(gci, text):
    result = gci(text, "--json")
    (finding,) = json.loads(result.stdout)
    assert (result.exit_code, finding["verdict"], finding["order"]) == (
        0,
        "monotone",
        pytest.approx(2),
    )


def test_a_quantity_that_does_not_converge_fails(gci):
    result = gci("h a b\n0.1 1.01 1.01\n0.2 1.04 0.96\n0.4 1.16 1.16")
    assert result.exit_code == 1
    assert "1.238%" in result.stdout and "oscillatory" in result.stdout


def test_few_digits_are_pointed_out(gci):
    def message(text):
        (finding,) = json.loads(gci(text, "--json").stdout)
        return finding["message"]

    assert "digits" in message("h a\n0.1 1.01\n0.2 1.02\n0.4 1.06")
    assert "digits" not in message("h a\n0.1 1.010001\n0.2 1.020001\n0.4 1.060001")


@pytest.mark.parametrize(
    ("text", "culprits"),
    [
        ("cells a\n100 1\n400 2\n1600 2.2", ["dimensions"]),
        ("size a\n1 1\n2 2\n4 5", ["line 2", "h, dt, dx"]),
        ("h a\n0.1 1\n0.2 2", ["3 grids"]),
        ("h a\n0.1 1\n0.2 2\n0.1 3", ["line 4", "'h'", "line 2"]),
        ("h a\n0 1\n0.2 2\n0.4 5", ["line 2", "'h'"]),
        ("h a\n0.1 1\n0.2 nan\n0.4 5", ["line 3", "'a'"]),
    ],
)
def test_bad_tables(gci, text, culprits):
    result = gci(text)
    assert result.exit_code == 2
    for culprit in culprits:
        assert culprit in result.stderr


def test_writes_a_report(gci, tmp_path):
    text = "h drag error lift\n0.1 1.01 0.010 1\n0.2 1.04 0.040 2\n0.4 1.16 0.160 1"
    assert gci(text, "--out", tmp_path / "out").exit_code == 1
    assert "lift: oscillatory" in (tmp_path / "out/report.html").read_text()
    assert (tmp_path / "out/report.pdf").read_bytes().startswith(b"%PDF")


def only_order(result):
    assert result.exit_code == 0, result.output
    (finding,) = json.loads(result.stdout)
    return finding["order"]


@pytest.mark.parametrize(
    ("name", "dimensions", "power"),
    [("sqrt(1/N)", 2, 1), ("1/sqrt(N)", 2, 1), ("N**(-1/2)", 2, 1), ("$N^{-0.5}$", 2, 1),
     ("(1/N)^(1/3)", 3, 1), ("(V/N)^(1/3)", 3, 1), ("h^2=1/N", 2, 2), ("N^(-2/3)", 3, 2)],
)  # fmt: skip
def test_the_size_that_the_table_gives_beside_a_count(gci, name, dimensions, power):
    rows = [f"{n**dimensions},{n**-power},{1 + n**-2}" for n in (10, 20, 40)]
    result = gci("\n".join([f"N,{name},drag", *rows]), "--json")
    assert only_order(result) == pytest.approx(2)


def with_column(cells, separator=","):
    rows = zip(("0.4", "0.2", "0.1"), cells, ("1.16", "1.04", "1.01"), strict=True)
    return "\n".join(map(separator.join, [("h", "extra", "drag"), *rows]))


@pytest.mark.parametrize("label", ["{0}x{0}", "{0}×{0}×{0}", "{}^3", "{}k", "{}_fine", "12:30:{}"])
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("options", [[], ["--column", "extra=ignore"]])
def test_labels_are_not_numbers(gci, label, separator, options):
    text = with_column([label.format(n) for n in (12, 24, 48)], separator)
    assert only_order(gci(text, "--json", *options)) == pytest.approx(2)


@pytest.mark.parametrize(
    "text",
    [
        with_column(["1.5", "failed", "2.5"]),
        with_column(["*****", "1.2.3", "?"], " "),
        with_column(["1,5", "2,5", "3,5"], "\t"),
        with_column(["007", "008", "009"]),
        with_column(["1.5s", "it took a very long time", "3"]),
        "h,drag,extra\n0.4,1.16,\n0.2,1.04,restarted\n0.1,1.01,",
    ],
)
def test_an_ignored_column_may_hold_anything(gci, text):
    assert only_order(gci(text, "--json", "--column", "extra=ignore")) == pytest.approx(2)


def test_numbers_with_units_are_not_dropped_as_labels(gci):
    assert gci(with_column(["5N", "6N", "7N"])).exit_code == 2


def test_a_mesh_column_of_cell_counts_needs_dimensions(gci):
    text = "Mesh,phi\n1000,1.16\n8000,1.04\n64000,1.01"
    assert "dimensions" in gci(text).output
    assert only_order(gci(text, "--json", "--dimensions", "3")) == pytest.approx(2)
    assert gci("Mesh,phi\n1,1.16\n2,1.04\n4,1.01", "--dimensions", "3").exit_code == 2
