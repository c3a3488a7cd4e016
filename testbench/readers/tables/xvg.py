"""Reads the names of columns from the Grace commands at the top of a GROMACS .xvg file."""

import re
from collections.abc import Sequence

from testbench.base.errors import InputError

_LABEL = re.compile(
    r"""\s*@\s*(?:([xy])axis\s+label|s(\d{1,6})\s+legend|legend\s+string\s+(\d{1,6}))\s+"(.*)\"""",
    re.IGNORECASE,
)
_GREEK = re.compile(r"\\[x8]([a-zA-Z]+)(?=\\f\{\}|\\[04])")
_SYMBOL_FONT = str.maketrans("abgdeqlmnprstfwDSW", "αβγδεθλμνπρστφωΔΣΩ")
_TYPESETTING = re.compile(r"\\(?:[a-zA-Z]\{[^}]*\}|[sSNx\d+-])")


def find_labels(lines: Sequence[str]) -> dict[int | str, str]:
    """Return the legends by the number of their set, and the labels of the axes by x and y."""
    labels: dict[int | str, str] = {}
    for line in lines:
        if "@" in line and (match := _LABEL.match(line)):
            axis, number, old_style_number, text = match.groups()
            text = _GREEK.sub(lambda letters: letters[1].translate(_SYMBOL_FONT), text)
            key = axis.lower() if axis else int(number or old_style_number)
            labels[key] = _TYPESETTING.sub("", text).strip()
    return labels


def data_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines with the comments, the commands and the `&` after each set left blank."""
    return ["" if line.lstrip().startswith(("#", "@", "&")) else line for line in lines]


def column_names(labels: dict[int | str, str], width: int) -> list[str]:
    """Return the x axis's label and then the legends, or no names if the values have none.

    A single set with no legend is named by the y axis.
    """
    legends = {number: text for number, text in labels.items() if isinstance(number, int)}
    if not legends and width == 2 and "y" in labels:
        legends = {0: labels["y"]}
    if not legends:
        return []
    if max(legends) >= width - 1:
        raise InputError(
            f"has legends for {max(legends) + 1} sets, and values for {width - 1} in each row. "
            "Give each set a column."
        )
    return [labels.get("x") or "column 1", *(legends.get(j, "") for j in range(width - 1))]
