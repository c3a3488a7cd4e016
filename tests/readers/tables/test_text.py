import math

import pytest

from testbench.readers.tables.reader import parse_table


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("阻力", "gbk"), ("항력", "cp949"), ("сила", "cp1251"), ("prędkość", "cp1250"),
     ("抗力", "cp932"), ("誤差", "cp950"), ("Größe", "cp1252"), ("δύναμη", "cp1253"),
     ("阻力", "utf-16-le"), ("阻力", "utf-16-be"), ("Δx", "utf-8")],
)  # fmt: skip
@pytest.mark.parametrize("row_count", [3, 500])
def test_names_in_any_alphabet(name, encoding, row_count):
    text = f"t;{name}\r\n" + "".join(f"{i};{i},5\r\n" for i in range(row_count))
    table = parse_table(text.encode(encoding), "table")
    assert table.names == ["t", name]
    assert table.column(1).tolist() == [i + 0.5 for i in range(row_count)]


@pytest.mark.parametrize(
    ("minus", "encoding"), [("▲", "cp932"), ("▲ ", "cp932"), ("–", "cp1252"), ("-£", "cp1252")]
)
@pytest.mark.parametrize("row_count", [3, 500])
def test_signs_in_code_pages(minus, encoding, row_count):
    values = [round(math.cos(i), 3) for i in range(row_count)]
    text = "t,x\n" + "".join(f"{i},{x}\n" for i, x in enumerate(values)).replace("-", minus)
    assert parse_table(text.encode(encoding), "table").column(1).tolist() == values
