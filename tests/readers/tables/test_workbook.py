import datetime
import gzip
import tracemalloc
import zipfile

import openpyxl
import pytest

import testbench as tb
from testbench.problems.ode.schema import TableSection
from testbench.readers.tables.function_table import read_function_table
from testbench.readers.tables.reader import parse_table, read_table, read_tables
from testbench.readers.tables.workbook import MAX_UNPACKED_BYTES

SECOND_ORDER = [["h", "drag"], [0.4, 1.16], [0.2, 1.04], [0.1, 1.01]]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_each_sheet_with_a_table_is_a_zone(workbook):
    day = datetime.date(2024, 1, 5)
    untidy = [
        [None, "Study of 3 meshes"],
        [],
        [None, "h", "mesh", "lift\n[N]", "date", "remarks"],
        [None, 0.4, "8x8", 1.4, day, None],
        [None, 0.2, "16x16", "1.2", day, "ran on the big machine, twice over"],
        [],
        [None, 0.1, "32x32", 1.1, day, None],
    ]
    notes = [["Runs 1 2 3 of 2024"], ["Re", 1e6], ["Mach", 0.2]]
    found = tb.gci(workbook(notes=notes, A=SECOND_ORDER, B=untidy))
    assert [(x.zone, x.quantity, round(x.order, 6)) for x in found] == [
        ("A", "drag", 2),
        ("B", "lift [N]", 1),
    ]


def test_numbers_keep_their_digits(workbook):
    rows = [[0, 1.23456789012345e-20], [0.5, -1e15]]
    table = read_table(workbook(run=[["t", "x"], *rows]))
    assert (table.names, table.values.tolist()) == (["t", "x"], rows)


@pytest.mark.parametrize("cell", ["#DIV/0!", "=1+1", None, "1.O4"])
def test_a_cell_with_no_number_is_refused_by_sheet_and_row(workbook, cell):
    with pytest.raises(tb.InputError, match="A: line 5: "):
        tb.gci(workbook(A=[*SECOND_ORDER, [0.05, cell]]))


def test_several_sheets_where_one_table_is_needed(workbook):
    path = workbook(A=SECOND_ORDER, B=[["t", "wind"], [0, 1], [1, 3]])
    assert [table.names for table in read_tables(path)] == [["h", "drag"], ["t", "wind"]]
    read_function_table(path.parent, "wind", TableSection(file=path.name))
    with pytest.raises(tb.InputError, match="'rain'"):
        read_function_table(path.parent, "rain", TableSection(file=path.name))
    with pytest.raises(tb.InputError, match="A, B"):
        read_table(path)


def peak_bytes_to_refuse(path, pattern):
    import pandas  # noqa: F401  Its import is not what is measured.

    data = path.read_bytes()
    tracemalloc.start()
    with pytest.raises(tb.InputError, match=pattern):
        parse_table(data, "book")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_workbook_past_the_limit_is_not_unpacked(workbook):
    path = workbook(A=SECOND_ORDER)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet9.xml", "w") as sheet,
    ):
        for _ in range(MAX_UNPACKED_BYTES // 2**20):
            sheet.write(bytes(2**20))
    assert peak_bytes_to_refuse(path, "256 MiB") < 2**24


def test_a_stray_cell_far_away_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    assert peak_bytes_to_refuse(tmp_path / "far.xlsx", "10,000,000") < 2**24


def test_damaged_and_other_packed_files_are_refused(workbook):
    path = workbook(A=SECOND_ORDER)
    for data in path.read_bytes()[:-30], gzip.compress(b"1 2\n" * 1000):
        path.write_bytes(data)
        with pytest.raises(tb.InputError, match=r"book\.xlsx"):
            read_table(path)
