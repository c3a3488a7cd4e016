"""Formats the gate's report as text, JSON data, JUnit XML and Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import get_args
from xml.etree import ElementTree

from testbench.gate.checks import Check, GateReport, Layer, Result

JSON_FORMAT = 1
"""The version of the JSON output."""
MAX_TABLE_WIDTH = 100
"""The text table keeps to this many columns even in a log, where other lines may be longer."""
MAX_MARKDOWN_ROWS = 100
"""The Markdown table stops at this many rows, since a pull request's comment has a size limit."""

_COLUMN_GAP = "   "
_LOG_HEADING = "The end of the build's log:"
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_RESULTS_OF_UPDATE = {"fail": "worse", "pass": "slight"}
"""What the table calls these results under --update, where nothing fails or passes."""


def headline(report: GateReport) -> str:
    """Return the overall result, as in "The gate passes"."""
    verb = {"fail": "fails", "inconclusive": "is inconclusive", "pass": "passes"}[report.result]
    return f"The gate {verb}"


def tallies(report: GateReport) -> list[str]:
    """Return a line for each layer, such as "work: 1 fail, 40 pass"."""
    lines = []
    for layer in get_args(Layer):
        tally = report.tally(layer)
        counts = [f"{tally[result]} {result}" for result in get_args(Result) if tally[result]]
        lines.append(f"{layer}: {', '.join(counts) or 'not run'}")
    return lines


def as_text(report: GateReport, width: int | None, update: bool = False) -> str:
    """Return a table of the checks, and under it their explanations, any logs and the notes.

    `width` is that of the terminal, or None for a log.
    """
    checks = report.checks if update else report.notable
    results = _RESULTS_OF_UPDATE if update else {}
    lines = []
    if checks:
        rows = [
            (results.get(check.result, check.result), check.layer, report.title(check))
            for check in checks
        ]
        lines += _table_lines(rows, min(width or MAX_TABLE_WIDTH, MAX_TABLE_WIDTH))
        lines.append("")
        for check in checks:
            lines += [wrap(report.title(check), width), wrap(check.message, width, indent=4)]
        for log in filter(None, (check.log for check in checks)):
            lines += ["", _LOG_HEADING, *(_wrap_log_line(line, width) for line in log.split("\n"))]
        lines.append("")
    lines += [wrap(note, width) for note in report.notes]
    return "\n".join(lines)


def _table_lines(rows: Sequence[tuple[str, str, str]], width: int) -> list[str]:
    """Align each check's result, layer and name. A long name wraps within its column."""
    table = [("result", "layer", "check"), *rows]
    result_width = max(len(result) for result, _, _ in table)
    layer_width = max(len(layer) for _, layer, _ in table)
    lines = []
    for result, layer, name in table:
        start = f"{result:{result_width}}{_COLUMN_GAP}{layer:{layer_width}}{_COLUMN_GAP}"
        if len(start) < width:
            lines.append(start + wrap(name, width, indent=len(start)).lstrip())
        else:
            lines.append(wrap(f"{result} {layer} {name}", width))
    return lines


def wrap(text: str, width: int | None, indent: int = 0) -> str:
    """Return the text indented, and wrapped if there is a width."""
    if not width:
        return " " * indent + text
    margin = " " * min(indent, width - 1)
    return textwrap.fill(
        text, width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _wrap_log_line(line: str, width: int | None) -> str:
    """Wrap a line only if it is too long, since a compiler lines things up with spaces."""
    return wrap(line, width) if width and len(line) > width else line


def as_data(report: GateReport) -> dict[str, object]:
    """Return what --json prints."""
    checks = [asdict(check) for check in report.checks]
    return {"format": JSON_FORMAT, "result": report.result, "notes": report.notes, "checks": checks}


def as_junit(report: GateReport, strict: bool) -> str:
    """Return JUnit XML with a suite for each layer.

    An inconclusive check is marked as skipped or, if `strict`, as failed.
    """
    tags = {"fail": "failure", "inconclusive": "failure" if strict else "skipped"}

    def count_attributes(checks: list[Check]) -> dict[str, str]:
        check_tags = [tags.get(check.result) for check in checks]
        return {
            "tests": str(len(checks)),
            "failures": str(check_tags.count("failure")),
            "errors": "0",
            "skipped": str(check_tags.count("skipped")),
        }

    root = ElementTree.Element("testsuites", count_attributes(report.checks), name="testbench gate")
    del root.attrib["skipped"]  # Jenkins's schema has it only for a single suite.
    for layer in get_args(Layer):
        checks = [check for check in report.checks if check.layer == layer]
        if not checks:
            continue
        suite = ElementTree.SubElement(root, "testsuite", count_attributes(checks), name=layer)
        for check in checks:
            name = _printable(report.title(check))
            message = _printable(check.message)
            case = ElementTree.SubElement(suite, "testcase", classname=f"gate.{layer}", name=name)
            if check.result in tags:
                element = ElementTree.SubElement(case, tags[check.result], message=message)
                element.text = f"{message}\n{_printable(check.log)}" if check.log else message
            else:
                ElementTree.SubElement(case, "system-out").text = f"{check.result}: {message}"
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_markdown(report: GateReport) -> str:
    """Return a summary for a pull request."""
    lines = [f"### {headline(report)}", "", *(f"- {line}" for line in tallies(report)), ""]
    checks = report.notable
    if checks:
        lines += ["| result | layer | check | change |", "|---|---|---|---|"]
        for check in checks[:MAX_MARKDOWN_ROWS]:
            result = "**fail**" if check.result == "fail" else check.result
            name = _escape_markdown(report.title(check))
            message = _escape_markdown(check.message)
            lines.append(f"| {result} | {check.layer} | {name} | {message} |")
        lines.append("")
    for log in filter(None, (check.log for check in checks)):
        longest_backticks = max(map(len, re.findall("`+", log)), default=0)
        fence = "`" * (3 + longest_backticks)
        lines += [_LOG_HEADING, "", fence, _printable(log), fence, ""]
    if len(checks) > MAX_MARKDOWN_ROWS:
        lines += [f"The job's log has {len(checks) - MAX_MARKDOWN_ROWS} more.", ""]
    lines += [f"{_escape_markdown(note)}\n" for note in report.notes]
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Replace each character that XML does not allow with a question mark."""
    return _NOT_XML.sub("?", text)


def _escape_markdown(text: str) -> str:
    """Return text on one line, in which no name can act as markup, HTML, a formula or a mention."""
    one_line = " ".join(_printable(text).split())
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#]", r"\\\g<0>", one_line)
    return escaped.replace("@", "@\u200b")
