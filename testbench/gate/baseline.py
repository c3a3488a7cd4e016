"""The baseline's file, and what is fit to go into it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from testbench.base.errors import InputError
from testbench.base.files import read_text, write_text
from testbench.gate.measures import Measures, Quantity, Rung, Verdict, is_rung

FORMAT = 1
MAX_BYTES = 2**24
DIGITS = 4
ROUND_OFF = "round-off"
CHAOTIC = "chaotic"
MOST_SCATTER = 0.25
"""A value that rounding alone moves by more than this fraction is chaotic."""

Stored = str | float | list[str] | list[float]
"""A list holds what rounding alone can make of it: several verdicts, or the ends of a range."""
Baseline = dict[str, dict[str, Stored]]


def read_baseline(path: Path, mend: str) -> Baseline:
    """`mend` is the command that writes it."""
    if not path.exists():
        raise InputError(f"{path}: there is no baseline. Run `{mend}` and commit the file.")
    restore = f"Restore it from git, or write it anew with `{mend}`."
    try:
        data = json.loads(read_text(path, MAX_BYTES), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged ({error}). {restore}") from None
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise InputError(f"{path}: is damaged (it has no format number). {restore}")
    if data["format"] != FORMAT:
        raise InputError(
            f"{path}: has format {data['format']}, and this testbench reads format {FORMAT}. "
            "Upgrade the testbench."
        )
    checks = data.get("checks")
    if not (isinstance(checks, dict) and checks):
        raise InputError(f"{path}: is damaged (it holds no checks). {restore}")
    for subject, values in checks.items():
        if not (isinstance(values, dict) and values):
            raise InputError(f"{path}: is damaged ('{subject}' holds no values). {restore}")
        for name, value in values.items():
            if not _well_formed(name, value):
                found = json.dumps(value)[:60]
                raise InputError(f"{path}: is damaged ('{subject}: {name}' is {found}). {restore}")
    return checks


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"'{key}' is there twice")
        table[key] = value
    return table


def _well_formed(name: str, value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    if name == "status" or name.endswith(" verdict"):
        return bool(items) and all(isinstance(item, str) and item for item in items)
    if is_rung(name):
        return type(value) in (int, float) and 0 < value < 1e308
    numbers = all(type(item) in (int, float) and abs(item) < 1e308 for item in items)
    return value in (ROUND_OFF, CHAOTIC) or (numbers and len(items) == 1 + (items is value))


def write_baseline(path: Path, baseline: Baseline) -> None:
    """One value a line, so that a diff reads well."""

    def dump(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    blocks = []
    for subject, values in baseline.items():
        lines = ",\n".join(f"      {dump(name)}: {dump(value)}" for name, value in values.items())
        blocks.append(f"    {dump(subject)}: {{\n{lines}\n    }}")
    body = ",\n".join(blocks)
    write_text(path, f'{{\n  "format": {FORMAT},\n  "checks": {{\n{body}\n  }}\n}}\n')


def steady_part(found: Measures, disturbed: Sequence[Measures]) -> dict[str, Stored]:
    """What to store, given the same measures from starts that differ only by round-off."""
    stored: dict[str, Stored] = {}
    for name, measure in found.items():
        values: list[Any] = [each[name].value for each in (found, *disturbed) if name in each]
        if isinstance(measure, Verdict):
            verdicts = list(dict.fromkeys(values))
            stored[name] = verdicts if len(verdicts) > 1 else measure.value
        elif isinstance(measure, Rung):
            stored[name] = measure.value
        elif measure.value is not None:
            stored[name] = CHAOTIC if None in values else _steady_number(measure, values)
    return stored


def _steady_number(measure: Quantity, values: list[float]) -> Stored:
    low, high = min(values), max(values)
    if measure.floor and values[0] <= measure.floor and high <= 2 * measure.floor:
        return ROUND_OFF
    scatter = high - low
    if scatter <= (measure.fraction * abs(high) + measure.slack + measure.floor) / 10:
        return rounded(values[0])
    if scatter > MOST_SCATTER * abs(high) + measure.slack:
        return CHAOTIC
    # A few samples show only a part of the range.
    return [rounded(max(low - 2 * scatter, min(low, 0))), rounded(high + 2 * scatter)]


def rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.{DIGITS}g}")
