"""Writes the finest run of a grid study, with its band, as a CSV file."""

from collections.abc import Sequence
from pathlib import Path

from testbench.analysis.extrapolation import Extrapolation
from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, replacing_atomically
from testbench.base.ownership import holds_other_content
from testbench.results.tables import escape_formula

SUFFIX = "_uncertainty"
"""The column of a quantity's half-band has its name and this."""


def check_band_table(path: Path) -> None:
    """Refuse a path that can't be written, or that holds anything but an earlier such table."""
    check_replaceable(path)
    if holds_other_content(path, rb"\A[^\n]*" + SUFFIX.encode()):
        raise InputError(
            f"csv: {path} is not a table of bands, and would be replaced. Name another."
        )


def write_band_table(path: Path, findings: Sequence[Extrapolation]) -> None:
    """Write a row for each point. Quantities that are given at other points follow in more rows."""
    import pandas as pd  # slow to import

    blocks: dict[bytes, dict[str, object]] = {}
    for finding in findings:
        if band := finding.pointwise:
            name = ", ".join(filter(None, [finding.zone, band.name]))
            block = blocks.setdefault(band.runs[0].points.tobytes(), dict(band.coordinates))
            block |= {name: band.values, name + SUFFIX: band.uncertainty}
        else:
            block, name = blocks.setdefault(b"", {}), finding.label
            block |= {name: [finding.values[0]], name + SUFFIX: [finding.uncertainty]}
    table = pd.concat(map(pd.DataFrame, blocks.values())).rename(columns=escape_formula)
    # Without a byte-order mark, Excel reads any other letters in a local code page.
    encoding = "utf-8" if "".join(table.columns).isascii() else "utf-8-sig"
    with replacing_atomically(path) as scratch:
        table.to_csv(scratch, index=False, encoding=encoding, compression=None)
