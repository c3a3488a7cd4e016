"""Turns the bytes of a table into lines of text."""

import re

from testbench.base.errors import InputError
from testbench.base.files import WESTERN_ENCODINGS, decode

MAX_LINES = 5_000_000
"""A table with more lines than this is refused before it is decoded."""
ENCODINGS = (
    *WESTERN_ENCODINGS,
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp932",
    "gb18030",
    "cp949",
    "cp950",
)
"""These are Unicode and Windows' commonest code pages. Each one more makes a guess less sure."""

_ASCII_LINES = re.compile(rb"(?<![^\r\n])[\x00-\x7f]*(?:[\r\n]|\Z)")
_WORD = re.compile(rb"[^\x00-\x20\d,;.]+")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def text_lines(data: bytes) -> list[str]:
    """Decode text and split it into lines, without any of a terminal's colour codes."""
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"is over the limit of {MAX_LINES:,} lines. Save fewer rows.")
    text = decode(data, _without_numbers(data), ENCODINGS)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line}: is not text. Save the table as CSV or plain text.")
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    text = text.rstrip("\x1a\n")
    if "\n" not in text:  # A list of rows may have been printed on one line.
        text = re.sub(r"(?<=[\])}])\s*,\s*(?=[\[({])", "\n", text)
    return text.split("\n")


def _without_numbers(data: bytes) -> bytes:
    """Return each word of the lines that are not ASCII, once.

    Digits look alike in every code page, and a few rows of them drown the words that differ.
    """
    if b"\0" in data:  # Characters of two or four bytes can't be cut apart.
        return data
    words = _WORD.finditer(_ASCII_LINES.sub(b"", data))
    return b" ".join(dict.fromkeys(word[0] for word in words))
