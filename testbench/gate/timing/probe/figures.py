"""Reads the times that a program gives for its own benchmarks.

It knows Google Benchmark's JSON and table, Catch2's XML, and the JSON form that
docs/reference/gate.md describes.
"""

import json
import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree

MIN_PRINTED_DIGITS = 3
"""A time in a table needs this many significant digits to show a change of a few percent."""

_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TABLE_HEADING = re.compile(r"^Benchmark +Time +CPU +Iterations", re.M)
_TABLE_ROW = re.compile(r"^(\S.*?) +([\d.e+]+) ([num]?s) +([\d.e+]+) \3 +\d+(?: |$)", re.M)
_TABLE_STATISTIC = re.compile(r"_(mean|median|stddev|cv)$")
_CATCH_REPORT = re.compile(r"<(Catch|Catch2TestRun)[ >].*?</\1>", re.S)


class Figure(NamedTuple):
    """The seconds of one iteration of a benchmark. Both times are None if they can't be read."""

    wall: float | None = None
    cpu: float | None = None
    """None if the harness has only one clock."""
    skipped: str | None = None
    """Why the harness did not run the benchmark."""


def read_figures(printed: str, saved: str) -> dict[str, Figure]:
    """Return the figures in a program's output and in its saved reports, which are more precise."""
    figures: dict[str, Figure] = {}
    readers = _from_table(printed), _from_json(printed), _from_json(saved)
    for rows in (*readers, _from_catch(printed + saved)):
        repeats = defaultdict(list)
        for name, figure in rows:
            repeats[name].append(figure)
        figures |= {name: _median(repeated) for name, repeated in repeats.items()}
    return figures


def _median(repeats: list[Figure]) -> Figure:
    walls = [figure.wall for figure in repeats if figure.wall]
    cpus = [figure.cpu for figure in repeats if figure.cpu]
    if not walls:
        return Figure(skipped=repeats[0].skipped)
    return Figure(statistics.median(walls), statistics.median(cpus) if cpus else None)


def _seconds(value: object, unit: object = "s") -> float | None:
    """Return a time in seconds, or None unless it is a positive number in a known unit."""
    with suppress(KeyError, ValueError):
        seconds = float(str(value)) * _SECONDS_IN[str(unit)]
        if 0 < seconds < math.inf:
            return seconds
    return None


def _google_figure(name: str, wall: object, cpu: object, unit: object) -> Figure:
    is_manual = "/manual_time" in name  # The benchmark has a clock of its own, as for a GPU.
    return Figure(_seconds(wall, unit), None if is_manual else _seconds(cpu, unit))


def _from_json(text: str) -> Iterator[tuple[str, Figure]]:
    """Yield the rows of each list of `benchmarks`, whatever else is printed around it."""
    for start in re.finditer(r'"benchmarks"\s*:\s*(?=\[)', text):
        with suppress(ValueError):
            rows, _ = json.JSONDecoder().raw_decode(text, start.end())
            for row in rows:
                if isinstance(row, dict) and "name" in row:
                    yield from _from_json_row(row)


def _from_json_row(row: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    name = str(row.get("run_name", row["name"]))
    if row.get("error_occurred") or row.get("skipped"):
        yield name, Figure(skipped=str(row.get("error_message") or row.get("skip_message", "")))
    elif "seconds" in row:
        yield name, Figure(_seconds(row["seconds"]))
    elif "real_time" in row and row.get("aggregate_name", "median") == "median":
        times = row["real_time"], row.get("cpu_time"), row.get("time_unit")
        yield name, _google_figure(name, *times)


def _from_table(text: str) -> Iterator[tuple[str, Figure]]:
    """Yield the rows of Google Benchmark's table, for a program whose report we don't get."""
    text = _TERMINAL_COLOUR.sub("", text)
    if not _TABLE_HEADING.search(text):
        return
    rows = _TABLE_ROW.findall(text)
    # A repeated benchmark has rows of statistics, which a benchmark's own name may resemble.
    repeated = {name.removesuffix("_stddev") for name, *_ in rows if name.endswith("_stddev")}
    for name, wall, unit, cpu in rows:
        stem = _TABLE_STATISTIC.sub("", name)
        if stem in repeated and name not in (stem, f"{stem}_median"):
            continue
        is_precise = len(wall.replace(".", "").lstrip("0")) >= MIN_PRINTED_DIGITS
        figure = _google_figure(name, wall, cpu, unit) if is_precise else Figure()
        yield stem if stem in repeated else name, figure


def _from_catch(text: str) -> Iterator[tuple[str, Figure]]:
    """Yield Catch2's benchmarks. One whose name is used again, as in a loop, is numbered."""
    seen: Counter[str] = Counter()
    for report in _CATCH_REPORT.finditer(text):
        with suppress(ElementTree.ParseError):
            for name, figure in _from_catch_element(ElementTree.fromstring(report[0]), []):
                seen[name] += 1
                yield name if seen[name] == 1 else f"{name} #{seen[name]}", figure


def _from_catch_element(
    element: ElementTree.Element, path: list[str]
) -> Iterator[tuple[str, Figure]]:
    if element.tag in ("TestCase", "Section", "BenchmarkResults"):
        path = [*path, element.get("name", "")]
    if element.tag == "BenchmarkResults":
        mean = element.find("mean")
        yield "/".join(path), Figure(None if mean is None else _seconds(mean.get("value"), "ns"))
    for child in element:
        yield from _from_catch_element(child, path)
