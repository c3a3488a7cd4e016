"""Stores results on disk: one JSON file that holds everything, and CSV tables beside it."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_text, write_text
from testbench.base.ownership import has_marks
from testbench.base.redaction import Redactor
from testbench.results.exhibits import STORED_IF_SET
from testbench.results.migrations import MIGRATIONS
from testbench.results.records import Results
from testbench.results.tables import TABLES, csv_tables

FORMAT = len(MIGRATIONS) + 1
"""The version of the format that this release writes."""
FOLDER = "results"
"""The name of the results' folder inside a report's."""
RECORD = "results.json"
"""The name of the JSON file."""
MARKS = {RECORD: rb'\A\W*format_version":\s*\d+,\s*"title":'} | {
    name: ",".join(["\\A\ufeffcase", *columns.split()[:2]]).encode()
    for name, (columns, _) in TABLES.items()
}
"""How each file of the results begins, in every release, as a regular expression."""
MAX_RECORD_BYTES = 2**29
"""A larger JSON file is refused without being read."""

_VERSION_KEY = "format_version"
_MATHEMATICAL_KEYS = ("formula", "unit", "units", "time_unit")
"""The text under these keys is never a path, though it may look like one."""
_REMEDY = "Restore the file, or run the study again."

Record = TypeVar("Record")


def to_data(record: object) -> Any:
    """Convert a record, or a list of them, to plain data for strict JSON.

    A number that is not finite becomes None.
    """
    if isinstance(record, float):
        return float(record) if math.isfinite(record) else None
    if record is None or isinstance(record, str | int):
        return record
    if isinstance(record, list | tuple):
        # Most of a report is lists of finite floats, which need no conversion.
        if set(map(type, record)) == {float} and math.isfinite(sum(record)):
            return list(record)
        return [to_data(item) for item in record]
    if isinstance(record, Mapping):
        return {key: to_data(value) for key, value in record.items()}
    if is_dataclass(record):
        return {
            spec.name: to_data(getattr(record, spec.name))
            for spec in fields(record)
            if STORED_IF_SET not in spec.metadata or getattr(record, spec.name)
        }
    if hasattr(record, "tolist"):  # numpy's numbers and arrays
        return to_data(record.tolist())
    raise TypeError(f"a {type(record).__name__} can't be stored")


def from_data(cls: type[Record], data: object) -> Record:
    """Rebuild the record that `to_data` made `data` from. Unknown keys are ignored."""
    from pydantic import ValidationError

    try:
        return _validator(cls).validate_python([data])[0]  # type: ignore[arg-type]
    except ValidationError as error:
        # Of a union's members, the one that got furthest is the one that was meant.
        deepest = max(error.errors(include_input=False), key=lambda detail: len(detail["loc"]))
        key = ".".join(map(str, deepest["loc"][1:])) or "the record"
        raise InputError(f"{key} is damaged ({deepest['msg'].lower()}). {_REMEDY}") from None


@cache
def _validator(cls: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter  # slow to import, and only reading needs it

    # pydantic takes no settings for a bare dataclass, but does for a list of them.
    return TypeAdapter(list[cls], config=ConfigDict(allow_inf_nan=False))


def save(results: Results, folder: Path) -> None:
    """Write the record and its tables into `folder`, without absolute paths or secrets."""
    write(as_stored(results), folder)


def as_stored(results: Results) -> Results:
    """Return the results as `load` would read them back, without absolute paths or secrets."""
    data = to_data(results)
    for_messages = Redactor()  # It learns the command's secrets, which a program may have printed.
    if "command" in results.provenance:
        data["provenance"]["command"] = for_messages.command(results.provenance["command"])
    # Most texts, such as the keys, come thousands of times.
    data = _redact(data, cache(Redactor().text), cache(for_messages.text))
    # The round trip turns 4 into 4.0, so that saving loaded results writes the same files.
    return from_data(Results, data)


def write(stored: Results, folder: Path) -> None:
    """Write the record and the tables of results that `as_stored` has returned."""
    data = {_VERSION_KEY: FORMAT, **to_data(stored)}
    write_text(folder / RECORD, json.dumps(data, allow_nan=False, separators=(",", ":")) + "\n")
    for name, text in csv_tables(stored).items():
        write_text(folder / name, text)


def _redact(data: Any, redact: Callable[[str], str], for_messages: Callable[[str], str]) -> Any:
    """Return plain data in which every text is fit to be handed on."""
    if isinstance(data, str):
        return redact(data)
    if isinstance(data, dict):
        redacted = {}
        for key, value in data.items():
            if key not in _MATHEMATICAL_KEYS:
                value = _redact(value, for_messages if key == "message" else redact, for_messages)
            redacted[redact(key)] = value
        return redacted
    if isinstance(data, list) and set(map(type, data)) != {float}:
        return [_redact(item, redact, for_messages) for item in data]
    return data


def load(folder: Path) -> Results:
    """Read the results in a report's folder, in its results folder, or in the JSON file itself."""
    places = [folder / FOLDER / RECORD, folder / RECORD]
    if folder.name == RECORD:
        places.append(folder)
    path = next((place for place in places if _is_file(place)), None)
    if path is None:
        raise InputError(
            f"{folder}: holds no stored results ({FOLDER}/{RECORD}). "
            "Give a folder that `testbench report` wrote."
        )
    text = read_text(path, MAX_RECORD_BYTES)
    with prefix_errors(path):
        data = _decode_json(text)
        _check_version(data.get(_VERSION_KEY) if isinstance(data, dict) else None)
        for migrate in MIGRATIONS[data[_VERSION_KEY] - 1 :]:
            migrate(data)
        return from_data(Results, data)


def holds_results(folder: Path) -> bool:
    """Return whether `folder` holds the testbench's record, and not another file of that name."""
    return has_marks(folder / RECORD, MARKS[RECORD])


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}). Check the path.") from None


def _decode_json(text: str) -> Any:
    """Parse strict JSON, in which NaN and Infinity are not numbers."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        return json.loads(text, parse_constant=refuse, object_hook=_require_equal_lengths)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is damaged ({error}). {_REMEDY}") from None


def _require_equal_lengths(item: dict[str, Any]) -> dict[str, Any]:
    """Return a JSON object, after checking that a curve's or a snapshot's lists match in length."""
    for keys in (("x", "y", "spread", "values"), ("solid_x", "solid_y")):
        lengths = {key: len(item[key]) for key in keys if isinstance(item.get(key), list)}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"lists that belong together differ in length: {lengths}")
    return item


def _check_version(version: object) -> None:
    """Refuse a file that has no format version, or one that is newer than this release."""
    if type(version) is not int or version < 1:
        raise InputError(f"has no valid {_VERSION_KEY}, so it is not the testbench's. {_REMEDY}")
    if version > FORMAT:
        raise InputError(
            f"is in results format {version}, and this testbench reads up to format {FORMAT}. "
            "Upgrade the testbench to draw it."
        )
