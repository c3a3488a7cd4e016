import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbench import InputError
from testbench.readers.tables import reader
from testbench.readers.tables.reader import parse_table, read_table
from testbench.readers.tables.text import MAX_LINES

ROWS = [(0, 1, 0), (0.25, 0.9689, -0.2474), (0.5, 0.8776, -0.4794), (0.75, 0.7317, -6.816e-5)]
NAMES = ["t", "x", "v"]


def rows(template):
    return "".join(template.format(*row) + "\n" for row in ROWS)


def parse(text):
    return parse_table(text if isinstance(text, bytes) else text.encode(), "runs.txt")


STYLES = {
    "trailing separators": ("t,x,v,\n" + rows("{},{},{},") + ",,,\n", NAMES),
    "spaces after commas": ("t, x, v\n" + rows("{}, {}, {}"), NAMES),
    "quoted": ('"t","x","v"\n' + rows('"{}","{}","{}"'), NAMES),
    "quoted decimal commas": ('"t","x","v"\n' + rows('"{}","{}","{}"').replace(".", ","), NAMES),
    "declared separator": ("\ufeffsep=;\r\nt;x;v\r\n" + rows("{};{};{}").replace(".", ","), NAMES),
    "decimal commas and spaces": (rows("{} {} {}").replace(".", ","), []),
    "old Mac line ends": (("t\tx\tv\n" + rows("{}\t{}\t{}")).replace("\n", "\r"), NAMES),
    "Fortran double": (rows(" {:.6E} {:.6E} {:.6E}").replace("E", "D"), []),
    "Fortran full fields": (rows("{:11.8f} {:.8f}{:11.8f}"), []),
    "typeset minus": (rows("{} {} {}").replace("-", "−"), []),
    "NumPy scalars": (rows("[np.float64({}), np.float64({}), np.float64({})]"), []),
    "time and an array": (rows("({}, array([{}, {}]))"), []),
    "a vector in brackets": ("# Probe 0 (0 0 0)\n# Time\n" + rows("{}\t({} {})"), []),
    "one list": (str([list(row) for row in ROWS]), []),
    "labels": ("dt = 0.25, n = 3\n" + rows("t = {} s, x = {} m, v = {} m/s"), NAMES),
    "JSON lines": (rows('{{"t":{},"x":{},"v":{}}}'), NAMES),
    "Markdown": ("| t | x | v |\n|---|--:|---|\n" + rows("| {} | {} | {} |"), NAMES),
    "LaTeX": ("t & x & v \\\\\n\\hline\n" + rows("{} & {} & {} \\\\") + "\\end{tabular}", NAMES),
    "a row of units": ("t,x,v\ns,m,m/s\n" + rows("{},{},{}"), NAMES),
    "units in names": ("t [s] x (m) v\n" + rows("{} {} {}"), ["t [s]", "x (m)", "v"]),
    "a column of words": ("# t x v type\n" + rows("{} {} {} i"), NAMES),
    "an empty column": ("t,,x,v\n" + rows("{},,{},{}"), NAMES),
    "an empty first column": (";t;x;v\n" + rows(";{};{};{}"), NAMES),
    "settings first": ("key,value,unit\ndt,0.25,s\nt,x,v\n" + rows("{},{},{}"), NAMES),
    "an empty last column": ("t,x,v,notes\n" + rows("{},{},{},"), NAMES),
    "a count first": ("4\n" + rows("{} {} {}"), []),
    "remarks": ("; t x v\n" + rows("{} {} {} # fine"), NAMES),
    "colours": (rows("\x1b[32m{}\x1b[0m {} {}"), []),
    "banners": ("RK 2.1\n4th order\nt x v\n---\n" + rows("{} {} {}") + "3 steps done", NAMES),
    "Japanese Windows": (("t,x,速度\n" + rows("{},{},{}")).encode("cp932"), ["t", "x", "速度"]),
    "Western Windows": (("t;x [µm];v\n" + rows("{};{};{}")).encode("cp1252"), ["t", "x [µm]", "v"]),
}  # fmt: skip


@pytest.mark.parametrize("style", STYLES)
def test_reads_like_a_clean_file(style):
    text, names = STYLES[style]
    table = parse(text)
    assert table.values.tolist() == [list(row) for row in ROWS]
    assert table.names == names


@pytest.mark.parametrize(
    ("cell", "value"),
    [("2.5-120", 2.5e-120), ("1/40", 0.025), ("2^-3", 0.125), ("1.5*^-3", 1.5e-3)],
)  # fmt: skip
def test_spellings_of_numbers(cell, value):
    assert parse(f"1 2.5\n2 {cell}\n3 2.5").values[1, 1] == value


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n1,(0.5)\n2,1234.5\n3,(2)",
        't,x\n0,0.00 \n1,(5.0E-01)\n2,"1,234.50 "\n3,"(2.00)"',
        't,x\n $-   , $-   \n $1.00 , $(0.50)\n $2.00 ," $1,234.50 "\n $3.00 ,($2.00)',
        "t;x\n0; -   € \n1;(0,50 €)\n2;1.234,50 €\n3;(2,00 €)",
        "t\tx\n0\t0\n1\t(1/2)\n2\t1234.5\n3\t（2）",
        "t x\n0 0\n1 (0,5)\n2 1234,5\n3 (2)",
        "t;x\n0;0\n1;0,5-\n2;1.234,5\n3;2-",
        "t x\n0 $0\n1 -$0.5\n2 $1234.5\n3 -$2",
        "t,x\n0,0\n1,▲0.5\n2,1234.5\n3,▲ 2",
        "t,x\n0,0%\n1,-50%\n2,123450%\n3,–200%",
        "0 (0)\n1 (-0.5)\n2 (1234.5)\n3 (-2)",
        "0 0\n1 -5.0(-1)\n2 1.2345(+3)\n3 -2",
    ],
)
def test_signs_as_spreadsheets_write_them(text):
    table = parse(text)
    assert table.column(0).tolist() == [0, 1, 2, 3]
    assert table.column(1).tolist() == [0, -0.5, 1234.5, -2]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("hour,wind,outdoor\n0,5,(1)\n1,6,(2)\n2,7,(3)", -3),
        ("(0,1)\n(1,2)\n(2,3)", 3),
        ("(0) (1)\n(1) (2)\n(2) (3)", 3),
        ("N error\n10 1e-2 (-)\n20 1.3e-3 (2.9)\n40 1.6e-4 (3.0)", 3),
    ],
)
def test_a_column_that_is_all_in_brackets(text, last):
    table = parse(text)
    assert (table.values[-1, -1], table.ambiguous_brackets) == (last, {})


@pytest.mark.parametrize("text", ["0 (1.5)\n1 (2.5)\n2 (3.5)", "0,(1.5)\n1,-2.5\n2,3.5"])
def test_unclear_brackets_are_refused_if_their_column_is_used(text):
    table = parse(text)
    assert table.column(0).tolist() == [0, 1, 2]
    with pytest.raises(InputError, match=r"line 1: .*column 2"):
        table.column(1)


@pytest.mark.parametrize("cell", ["NaN", "-nan(ind)", "-1.#IND00"])
def test_a_diverged_row_is_kept(cell):
    assert np.isnan(parse(rows("{} {} {}") + f"1 {cell} {cell}").values[-1, 1:]).all()


CLEAN = rows("{} {} {}")


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("t,x,v\n" + rows("{},{},{}").replace(".", ","), r"line 3: .*ambiguous"),
        (rows("{:.2f},{:.3f},{:.3f}").replace(".", ","), r"line 1: .*ambiguous"),
        ("cells\tdrag\n18000\t6,063\n8000\t5,972", r"line 2: .*thousands"),
        (CLEAN.replace(" 0.8776", "*******"), r"line 3: .*overflowed"),
        (CLEAN.replace("0.8776", "0.87.76"), r"line 3: '0.87.76'"),
        (CLEAN.replace("0.8776", "error"), r"line 3: 'error'"),
        ("0 1\n1 oops\n2 0.5\n3 0.2", r"line 2: 'oops'"),
        ("h,drag\n0.4,about 1.16\n0.2,1.04\n0.1,1.01", r"line 2: 'about 1.16'"),
        ("t x v\n" + CLEAN.replace("0 1 0", "O 1 0"), r"line 2: 'O'"),
        (CLEAN.replace("0.8776", "0.8776(2)"), r"line 3: '0.8776±2'"),
        (CLEAN + "1 0.54", r"line 5: \D*2\D*3"),
        (CLEAN.replace("0.5 ", "...\n0.5 "), r"line 3: '\.\.\.'"),
        ("t;x\n0;1\n#DIV/0!;0,5\n0,2;0,3", r"line 3: '#DIV/0!'"),
        ("t x v\n" + CLEAN + "t v x\n" + CLEAN, r"line 6: "),
        (rows("t={} x={} v={}") + "t=1 x=0.5", r"line 5: .*t, x,"),
        (b"PK\3\4\x14\0\0\0", r".*CSV"),
        ("", ".*no rows"),
    ],
)
def test_refuses_with_line_and_cause(text, pattern):
    with pytest.raises(InputError, match=f"runs.txt: {pattern}"):
        parse(text)


def test_damage_deep_in_a_long_table_is_found():
    lines = [f"{i / 8},{i / 3}" for i in range(5000)]
    lines[3210] = "401.25,10 70"
    with pytest.raises(InputError, match="line 3211"):
        parse("\n".join(lines))


def test_an_empty_cell_is_refused_only_if_its_column_is_used():
    table = parse("N error order\n10 1e-2\n20 2.5e-3 2.0\n40 6.2e-4 2.0")
    assert table.column(1).tolist() == [1e-2, 2.5e-3, 6.2e-4]
    with pytest.raises(InputError, match="line 2: 'order'"):
        table.column(2)


def test_text_among_the_rows_is_mentioned():
    assert "line 3" in parse(CLEAN.replace("0.5 ", "bounce at 0.3\n0.5 ")).notes[0]


@pytest.mark.parametrize("form", ["%g", "%.3f", "%.7e", "%12.9f", "%.10g"])
def test_counted_digits_bound_the_rounding_closely(form):
    true = 37 * np.exp(-np.linspace(0, 9, 300))
    table = parse("\n".join(f"{i} {form % x}" for i, x in enumerate(true)))
    ratios = np.abs(table.values[:, 1] - true) / table.precision(1).rounding(table.values[:, 1])
    assert 0.9 < ratios.max() <= 1.001


FORMS = [repr, "{:.17g}".format, "{:+.16E}".format, lambda x: f"{x:25.16E}".replace("E", "D")]
LAYOUTS = [(",", "."), (", ", "."), (" ", "."), ("   ", "."), ("\t", "."), (";", "."), (";", ","),
           ("\t", ","), (" | ", ".")]  # fmt: skip


@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.sampled_from([3, 4, 9, 300]), st.integers(2, 6)),
    spread=st.sampled_from([1, 10, 200]),
    form=st.sampled_from(FORMS),
    layout=st.sampled_from(LAYOUTS),
    header=st.sampled_from([None, "", "# ", "% ", "// ", "! "]),
    title=st.sampled_from(["", "Results of run 7 (dt = 0.1)", "# 3 4 5", "Größe über Zeit"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
)
def test_random_tables_in_random_styles_read_back(
    seed, shape, spread, form, layout, header, title, ending, encoding
):
    random, (separator, mark) = np.random.default_rng(seed), layout
    values = random.normal(size=shape) * 10.0 ** random.integers(-spread, spread, shape)
    names = [f"q{i}" for i in range(shape[1])]
    lines = [title] + ([] if header is None else [header + separator.join(names)])
    lines += [separator.join(form(x).replace(".", mark) for x in row) for row in values.tolist()]
    table = parse(ending.join(lines).encode(encoding))
    assert np.array_equal(table.values, values)
    assert header is None or table.names == names


def test_memory_is_linear_in_the_size():
    def peak(count):
        data = "".join(f"{i / 7},{i / 3},{-i / 9}\n" for i in range(count)).encode()
        tracemalloc.start()
        assert len(parse(data).values) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most / len(data)

    assert peak(40_000) < min(8, 1.1 * peak(10_000))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(InputError, match="256 MiB"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="5,000,000 lines"):
        parse(b"1 2\n" * (MAX_LINES + 1))
