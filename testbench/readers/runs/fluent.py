"""Makes plain tables of Fluent's report files and of the iterations in its transcripts."""

import re

_REPORT_HEADER = re.compile(rb'^\(("(?:Iteration|Time Step)"(?: "[^"\r\n]*")+)\)', re.MULTILINE)
_CONSOLE_HEADER = re.compile(rb"^[ \t]*iter +continuity [^\r\n]*", re.MULTILINE)
_CLOCK = re.compile(rb"time/iter|\d+:\d\d:\d\d")
_ITERATION = re.compile(rb"\s*\d+(?:\s+-?(?:\d\.\d+(?:e[-+]\d+)?|nan|inf))+\s*")


def as_plain_table(data: bytes) -> bytes:
    """Return Fluent's text as a header and rows, each on its own line still. Other text is kept."""
    if header := _REPORT_HEADER.search(data):
        return b"\n" * data.count(b"\n", 0, header.start()) + header[1] + data[header.end() :]
    if not (header := _CONSOLE_HEADER.search(data)):
        return data
    # The column time/iter holds two figures: the time and the iterations that remain.
    lines = [_CLOCK.split(line, maxsplit=1)[0] for line in data[header.start() :].split(b"\n")]
    width = len(lines[0].split())
    rows = [x if _ITERATION.fullmatch(x) and len(x.split()) == width else b"" for x in lines[1:]]
    return b"\n" * data.count(b"\n", 0, header.start()) + b"\n".join([lines[0], *rows])
