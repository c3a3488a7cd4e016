"""Reads and writes a baseline, and decides which values are reproducible enough to store."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeGuard

from testbench.base.errors import InputError
from testbench.base.files import read_text, write_text
from testbench.gate.measures import GatedStep, Measures, Quantity, Verdict, is_gated_step

FORMAT = 1
"""The version of the baseline's file."""
MAX_BYTES = 2**24
"""A baseline that is larger than this is refused unread."""
MAX_MAGNITUDE = 1e308
"""A stored number must be under this, which rules out infinity and NaN."""
STORED_DIGITS = 4
"""A number is stored with this many significant digits."""
MAX_SCATTER_FRACTION = 0.25
"""A value that rounding alone moves by more than this fraction is chaotic."""
NEGLIGIBLE_SCATTER_DIVISOR = 10
"""Scatter up to a value's allowance over this is ignored, so that one number is stored."""

ROUND_OFF = "round-off"
"""What is stored for a number that is too small to measure."""
CHAOTIC = "chaotic"
"""What is stored for a number that rounding moves too much for it to be gated."""

Stored = str | float | list[str] | list[float]
"""A stored value. A list has what rounding alone can give: several verdicts, or a range's ends."""
Baseline = dict[str, dict[str, Stored]]
"""The stored values by subject, such as "spring: rk4", and then by name."""


def read_baseline(path: Path, update_command: str) -> Baseline:
    """Read and validate a baseline. Errors tell the user to run `update_command`."""
    if not path.exists():
        raise InputError(
            f"{path}: there is no baseline. Run `{update_command}` and commit the file."
        )
    advice = f"Restore it from git, or write it anew with `{update_command}`."
    try:
        data = json.loads(read_text(path, MAX_BYTES), object_pairs_hook=_reject_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged ({error}). {advice}") from None
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise InputError(f"{path}: is damaged (it has no format number). {advice}")
    if data["format"] != FORMAT:
        raise InputError(
            f"{path}: has format {data['format']}, and this testbench reads format {FORMAT}. "
            "Upgrade the testbench."
        )
    checks = data.get("checks")
    if not (isinstance(checks, dict) and checks):
        raise InputError(f"{path}: is damaged (it holds no checks). {advice}")
    for subject, values in checks.items():
        if not (isinstance(values, dict) and values):
            raise InputError(f"{path}: is damaged ('{subject}' holds no values). {advice}")
        for name, value in values.items():
            if not _is_well_formed(name, value):
                text = json.dumps(value)[:60]
                raise InputError(f"{path}: is damaged ('{subject}: {name}' is {text}). {advice}")
    return checks


def _reject_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Return a JSON object's pairs as a dictionary, or raise ValueError if a key is repeated."""
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"'{key}' is there twice")
        table[key] = value
    return table


def _is_well_formed(name: str, value: object) -> bool:
    """Return whether a value has a form that can be stored under this name."""
    if name == "status" or name.endswith(" verdict"):
        verdicts = value if isinstance(value, list) else [value]
        return bool(verdicts) and all(isinstance(item, str) and item for item in verdicts)
    if is_gated_step(name):
        return _is_number(value) and value > 0
    if isinstance(value, list):
        return len(value) == 2 and all(map(_is_number, value))
    return value in (ROUND_OFF, CHAOTIC) or _is_number(value)


def _is_number(value: object) -> TypeGuard[float]:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return abs(value) < MAX_MAGNITUDE


def write_baseline(path: Path, baseline: Baseline) -> None:
    """Write a baseline with one value a line, so that a diff reads well."""

    def dump(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    blocks = []
    for subject, values in baseline.items():
        lines = ",\n".join(f"      {dump(name)}: {dump(value)}" for name, value in values.items())
        blocks.append(f"    {dump(subject)}: {{\n{lines}\n    }}")
    body = ",\n".join(blocks)
    write_text(path, f'{{\n  "format": {FORMAT},\n  "checks": {{\n{body}\n  }}\n}}\n')


def reproducible_values(measures: Measures, perturbed: Sequence[Measures]) -> dict[str, Stored]:
    """Return what to store, given the same measures from starts that differ only by round-off."""
    stored: dict[str, Stored] = {}
    for name, measure in measures.items():
        values = [run[name].value for run in (measures, *perturbed) if name in run]
        if isinstance(measure, Verdict):
            verdicts = list(dict.fromkeys(map(str, values)))
            stored[name] = verdicts if len(verdicts) > 1 else measure.value
        elif isinstance(measure, GatedStep):
            stored[name] = measure.value
        elif measure.value is not None:
            numbers = [value for value in values if not isinstance(value, str | None)]
            stored[name] = CHAOTIC if None in values else _reproducible_number(measure, numbers)
    return stored


def _reproducible_number(quantity: Quantity, values: list[float]) -> Stored:
    """Return a number, a range, "round-off" or "chaotic". The first value is the unperturbed."""
    low, high = min(values), max(values)
    if quantity.floor and values[0] <= quantity.floor and high <= 2 * quantity.floor:
        return ROUND_OFF
    scatter = high - low
    allowance = quantity.fraction * abs(high) + quantity.slack + quantity.floor
    if scatter <= allowance / NEGLIGIBLE_SCATTER_DIVISOR:
        return round_for_storage(values[0])
    if scatter > MAX_SCATTER_FRACTION * abs(high) + quantity.slack:
        return CHAOTIC
    # A few runs show only a part of the range, so it is widened, though not down through zero.
    lower_end = max(low - 2 * scatter, min(low, 0))
    return [round_for_storage(lower_end), round_for_storage(high + 2 * scatter)]


def round_for_storage(value: float) -> float:
    """Round a float to `STORED_DIGITS` significant digits. A count is kept exactly."""
    return value if isinstance(value, int) else float(f"{value:.{STORED_DIGITS}g}")
