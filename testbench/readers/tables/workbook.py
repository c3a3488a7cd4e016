"""Turns the sheets of an Excel workbook into lines of text, to be read as any other table is."""

import io
import re
import warnings
import zipfile

from testbench.base.errors import InputError

MAX_UNPACKED_BYTES = 2**28
"""A workbook may unpack to as much as a table of text may hold."""
MAX_CELLS = 10_000_000
"""The sheets may span this many cells in all. pandas stores the empty ones too."""

_ZIP_MAGIC = b"PK\3\4"
_CELL_REFERENCE = re.compile(rb"""\sr=["']([A-Z]{0,3})(\d{1,20})""")


def is_workbook(data: bytes) -> bool:
    """Return whether a file is a ZIP archive that lists the parts of an Excel workbook."""
    return data.startswith(_ZIP_MAGIC) and b"xl/workbook.xml" in data


def sheet_lines(data: bytes) -> dict[str, list[str]]:
    """Return each sheet's rows, with tabs between the cells. A formula gives its saved value."""
    import pandas as pd  # It takes longer to import than most tables take to read.

    try:
        _refuse_if_too_large(data)
        # openpyxl warns of styles and extensions that it drops, which hold no values.
        with warnings.catch_warnings(action="ignore"):
            sheets = pd.read_excel(
                io.BytesIO(data),
                sheet_name=None,
                header=None,
                dtype=object,
                na_filter=False,
                engine="openpyxl",
            )
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, the XML parser and openpyxl have their own kinds.
        raise InputError(f"is a damaged workbook ({error!s:.200}). Save it again.") from None
    lines = {}
    for name, sheet in sheets.items():
        # pandas gives NaN for a formula that failed, as with #DIV/0!.
        cells = sheet.loc[:, (sheet != "").any()].mask(sheet.isna(), "#N/A")
        lines[name] = [
            "\t".join(" ".join(str(cell).split()) for cell in row) for row in cells.to_numpy()
        ]
    return lines


def _refuse_if_too_large(data: bytes) -> None:
    """Raise InputError if a workbook unpacks to too many bytes, or spans too many cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB. Save the table "
                "in a workbook of its own, or as CSV."
            )
        cell_count = 0
        for member in archive.infolist():
            with archive.open(member) as file:
                # A part that is longer than it declares fails its checksum here.
                content = file.read(member.file_size + 1)
            if "worksheets/" in member.filename:
                cell_count += _cells_spanned(content, MAX_CELLS - cell_count)


def _cells_spanned(sheet: bytes, allowed: int) -> int:
    """Return the cells from A1 to a sheet's last row and column, which may be up to `allowed`."""
    from openpyxl.utils import column_index_from_string

    rows = columns = 1
    for reference in _CELL_REFERENCE.finditer(sheet):
        rows = max(rows, int(reference[2]))
        columns = max(columns, column_index_from_string(reference[1].decode() or "A"))
        if rows * columns > allowed:
            raise InputError(
                f"is over the limit of {MAX_CELLS:,} cells, counting the empty ones up to "
                f"{reference[1].decode() or 'row '}{int(reference[2])}. Delete the rows and "
                "columns beyond the table."
            )
    return rows * columns
