"""Results on disk: one JSON file that holds everything, and CSV tables beside it."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from testbench.base.errors import InputError, located
from testbench.base.files import read_text, write_text
from testbench.results.migrations import MIGRATIONS
from testbench.results.records import Results
from testbench.results.tables import TABLES, csv_tables

FORMAT = len(MIGRATIONS) + 1
FOLDER = "results"
"""The name of the results' folder inside a report's."""
RECORD = "results.json"
FILES = (RECORD, *TABLES)
MAX_BYTES = 2**29

_VERSION = "format_version"
_MEND = "Restore the file, or run the study again."

Record = TypeVar("Record")


def to_data(record: object) -> Any:
    """Any record, or list of them, as plain data for strict JSON. What is not finite is None."""
    if isinstance(record, float):
        return float(record) if math.isfinite(record) else None
    if record is None or isinstance(record, str | int):
        return record
    if isinstance(record, list | tuple):
        if set(map(type, record)) == {float} and math.isfinite(sum(record)):  # most of a report
            return list(record)
        return [to_data(item) for item in record]
    if isinstance(record, Mapping):
        return {key: to_data(value) for key, value in record.items()}
    if is_dataclass(record):
        return {each.name: to_data(getattr(record, each.name)) for each in fields(record)}
    if hasattr(record, "tolist"):  # numpy's numbers and arrays
        return to_data(record.tolist())
    raise TypeError(f"a {type(record).__name__} can't be stored")


def from_data(cls: type[Record], data: object) -> Record:
    """The record that `to_data` made `data` from. Unknown keys are passed over."""
    from pydantic import ValidationError

    try:
        return _validator(cls).validate_python([data])[0]  # type: ignore[arg-type]
    except ValidationError as error:
        # Of a union's members, the one that got furthest is the one that was meant.
        worst = max(error.errors(include_input=False), key=lambda each: len(each["loc"]))
        key = ".".join(map(str, worst["loc"][1:])) or "the record"
        raise InputError(f"{key} is damaged ({worst['msg'].lower()}). {_MEND}") from None


@cache
def _validator(cls: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter  # slow to import, and only reading needs it

    # pydantic takes no settings for a bare dataclass, but does for a list of them.
    return TypeAdapter(list[cls], config=ConfigDict(allow_inf_nan=False))


def save(results: Results, folder: Path) -> None:
    """Write the record and its tables into `folder`."""
    results = from_data(Results, to_data(results))  # so that a 4 is a 4.0 now as it will be later
    data = {_VERSION: FORMAT, **to_data(results)}
    write_text(folder / RECORD, json.dumps(data, allow_nan=False, separators=(",", ":")) + "\n")
    for name, text in csv_tables(results).items():
        write_text(folder / name, text)


def load(folder: Path) -> Results:
    """The results stored in a report's folder, or in its results folder."""
    places = [
        folder / FOLDER / RECORD,
        folder / RECORD,
        *([folder] if folder.name == RECORD else []),
    ]
    path = next((place for place in places if _is_file(place)), None)
    if path is None:
        raise InputError(
            f"{folder}: holds no stored results ({FOLDER}/{RECORD}). "
            "Give a folder that `testbench report` wrote."
        )
    text = read_text(path, MAX_BYTES)
    with located(path):
        data = _decoded(text)
        _check_version(data.get(_VERSION) if isinstance(data, dict) else None)
        for migrate in MIGRATIONS[data[_VERSION] - 1 :]:
            migrate(data)
        return from_data(Results, data)


def holds_results(folder: Path) -> bool:
    """Whether the record in `folder` is the testbench's, and not another file of that name."""
    if not _is_file(folder / RECORD):
        return False
    with (folder / RECORD).open("rb") as file:
        return f'"{_VERSION}"'.encode() in file.read(256)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}). Check the path.") from None


def _decoded(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        return json.loads(text, parse_constant=refuse, object_hook=_paired)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is damaged ({error}). {_MEND}") from None


def _paired(item: dict[str, Any]) -> dict[str, Any]:
    """The coordinates of a curve or a snapshot must be as many as each other."""
    for keys in (("x", "y", "spread", "values"), ("solid_x", "solid_y")):
        lengths = {key: len(item[key]) for key in keys if isinstance(item.get(key), list)}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"lists that belong together differ in length: {lengths}")
    return item


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"has no valid {_VERSION}, so it is not the testbench's. {_MEND}")
    if version > FORMAT:
        raise InputError(
            f"is in results format {version}, and this testbench reads up to format {FORMAT}. "
            "Upgrade the testbench to draw it."
        )
