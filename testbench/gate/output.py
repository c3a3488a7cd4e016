"""An outcome as text, JSON data, JUnit XML and Markdown."""

import re
import textwrap
from dataclasses import asdict
from typing import Any, get_args
from xml.etree import ElementTree

from testbench.gate.checks import Check, Layer, Outcome, Result

FORMAT = 1
MOST_ROWS = 100
"""In Markdown, since a comment on a pull request can't be of any length."""
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def headline(outcome: Outcome) -> str:
    verb = {"fail": "fails", "inconclusive": "is inconclusive", "pass": "passes"}[outcome.result]
    return f"The gate {verb}"


def tallies(outcome: Outcome) -> list[str]:
    """A line for each layer, such as "work: 1 fail, 40 pass"."""
    lines = []
    for layer in get_args(Layer):
        tally = outcome.tally(layer)
        counts = [f"{tally[result]} {result}" for result in get_args(Result) if tally[result]]
        lines.append(f"{layer}: {', '.join(counts) or 'not run'}")
    return lines


def as_text(outcome: Outcome, width: int | None, update: bool = False) -> str:
    """A table if that fits the width, and else a paragraph for each check. Then the notes."""
    checks = outcome.checks if update else outcome.notable
    words = {"fail": "worse", "pass": "slight"} if update else {}
    rows = [(words.get(x.result, x.result), x.layer, outcome.title(x), x.message) for x in checks]
    table = [("result", "layer", "check", "change"), *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    if width and any(len(line) > width for line in lines):
        lines = [
            line
            for result, layer, name, message in rows
            for line in (wrapped(f"{result} ({layer}) {name}", width), wrapped(message, width, 4))
        ]
    for log in filter(None, (each.log for each in checks)):
        lines += ["", "The end of the build's log:", *(_folded(x, width) for x in log.split("\n"))]
    lines += [""] * bool(lines)
    return "\n".join([*lines, *(wrapped(note, width) for note in outcome.notes)])


def wrapped(text: str, width: int | None, indent: int = 0) -> str:
    if not width:
        return text
    margin = " " * min(indent, width - 1)
    return textwrap.fill(
        text, width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _folded(line: str, width: int | None) -> str:
    """A compiler lines things up with spaces, so a line that fits is left as it is."""
    return wrapped(line, width) if width and len(line) > width else line


def as_data(outcome: Outcome) -> dict[str, Any]:
    checks = [asdict(check) for check in outcome.checks]
    return {"format": FORMAT, "result": outcome.result, "notes": outcome.notes, "checks": checks}


def as_junit(outcome: Outcome, strict: bool) -> str:
    """A suite for each layer. What is inconclusive is skipped or, if `strict`, failed."""
    tags = {"fail": "failure", "inconclusive": "failure" if strict else "skipped"}

    def counts(checks: list[Check]) -> dict[str, str]:
        found = [tags.get(check.result) for check in checks]
        failures, skipped = found.count("failure"), found.count("skipped")
        numbers = {"tests": len(found), "failures": failures, "errors": 0, "skipped": skipped}
        return {name: str(number) for name, number in numbers.items()}

    root = ElementTree.Element("testsuites", counts(outcome.checks), name="testbench gate")
    del root.attrib["skipped"]  # Jenkins's schema has it only for a single suite
    for layer in get_args(Layer):
        if not (checks := [check for check in outcome.checks if check.layer == layer]):
            continue
        suite = ElementTree.SubElement(root, "testsuite", counts(checks), name=layer)
        for check in checks:
            texts = outcome.title(check), check.message, f"\n{check.log}" if check.log else ""
            name, message, log = (_NOT_XML.sub("?", text) for text in texts)
            case = ElementTree.SubElement(suite, "testcase", classname=f"gate.{layer}", name=name)
            if check.result in tags:
                ElementTree.SubElement(case, tags[check.result], message=message).text = (
                    message + log
                )
            else:
                ElementTree.SubElement(case, "system-out").text = f"{check.result}: {message}"
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_markdown(outcome: Outcome) -> str:
    lines = [f"### {headline(outcome)}", "", *(f"- {line}" for line in tallies(outcome)), ""]
    if notable := outcome.notable:
        lines += ["| result | layer | check | change |", "|---|---|---|---|"]
        for check in notable[:MOST_ROWS]:
            result = "**fail**" if check.result == "fail" else check.result
            name = _text(outcome.title(check))
            lines.append(f"| {result} | {check.layer} | {name} | {_text(check.message)} |")
        lines.append("")
    for log in filter(None, (each.log for each in notable)):
        fence = "`" * (3 + max(map(len, re.findall("`+", log)), default=0))
        lines += ["The end of the build's log:", "", fence, _NOT_XML.sub("?", log), fence, ""]
    if len(notable) > MOST_ROWS:
        lines += [f"And {len(notable) - MOST_ROWS} more, in the job's log.", ""]
    return "\n".join([*lines, *(f"{_text(note)}\n" for note in outcome.notes)])


def _text(text: str) -> str:
    """No markup, HTML, formula or mention, whatever a case or a benchmark is called."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#]", r"\\\g<0>", " ".join(_NOT_XML.sub("?", text).split()))
    return escaped.replace("@", "@\u200b")
