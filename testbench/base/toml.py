"""Reading a TOML file into a pydantic model, with errors that name the key and the mend."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic

from testbench.base.errors import InputError, suggest
from testbench.base.files import read_text

MAX_FILE_BYTES = 2**20
MAX_NESTING = 100
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d.]+,\d+(?:[eE][-+]?\d+)?\s*")
_STRING_OR_COMMENT = r'"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:[^"\\\n]|\\.)*"|\'[^\'\n]*\'|#.*'
# What word processors and web pages put in place of minus signs and spaces.
_LOOKALIKES = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u3000": " "})


class Section(pydantic.BaseModel):
    """A TOML table. Unknown keys, inf and NaN are refused."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {suggest(key, known)}")
        return table


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"is {str(value).lower()}; give a number.")
    if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value.translate(_LOOKALIKES)):
        raise ValueError(f"'{value}' has a comma; write decimals with a point, as in 9.81.")
    return value.translate(_LOOKALIKES).strip() if isinstance(value, str) else value


def _formula(value: Any) -> str:
    value = _number(value)
    if not isinstance(value, int | float | str):
        raise ValueError('must be a number or an expression in quotes, such as "-k*x".')
    if isinstance(value, float) and value - value != 0:
        raise ValueError(f"is {value}; give a finite number.")
    return str(value)


Number = Annotated[float, pydantic.BeforeValidator(_number)]
Positive = Annotated[float, pydantic.Field(gt=0), pydantic.BeforeValidator(_number)]
Formula = Annotated[str, pydantic.BeforeValidator(_formula)]
"""A number or an expression, kept as text."""

Model = TypeVar("Model", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(
        rf"({_STRING_OR_COMMENT})|[^\x00-\x7f]",
        lambda found: found[1] or found[0].translate(_LOOKALIKES),
        read_text(path, MAX_FILE_BYTES),
    )
    if _nesting(text) > MAX_NESTING:
        raise InputError(f"{path}: is nested over {MAX_NESTING} deep. Flatten it.")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: is not valid TOML: {error}. {_mend(text, str(error))}") from None


def _nesting(text: str) -> int:
    bare = re.sub(_STRING_OR_COMMENT, "", text)
    depth = deepest = 0
    for bracket in re.findall(r"[][{}]", bare):
        depth += 1 if bracket in "[{" else -1
        deepest = max(deepest, depth)
    dotted_keys = re.findall(r"^[^=\n]*[=\]]", bare, flags=re.MULTILINE)
    return max([deepest, *(key.count(".") for key in dotted_keys if "," not in key)])


def _mend(text: str, complaint: str) -> str:
    place = re.search(r"line (\d+)", complaint)
    lines = text.rstrip().split("\n")
    line = lines[min(int(place[1]), len(lines)) - 1 if place else -1].strip()
    key, _, value = line.partition("#")[0].partition("=")
    if "overwrite" in complaint or "twice" in complaint:
        mend = "Give each key and each table only once."
    elif _DECIMAL_COMMA.fullmatch(value):
        mend = "Write decimals with a point, not a comma."
    elif re.fullmatch(r"\s*[-+]?(\.\d+|\d+\.)([eE][-+]?\d+)?\s*", value):
        mend = "TOML needs a digit on each side of a decimal point."
    elif re.search("[“”‘’]", line):
        mend = 'Use straight quotes (").'
    elif not key.isascii():
        mend = 'Put a name with non-ASCII letters in quotes, as in "ω" = 2.'
    else:
        mend = "Check its quotes and brackets; text and expressions go in quotes."
    return f"The line is `{line[:120]}`. {mend}"


def validate(model: type[Model], table: dict[str, Any]) -> Model:
    """Check `table` against `model`. Use it inside `located(path)`, so errors name the file."""
    try:
        return model.model_validate(table)
    except pydantic.ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()[:10]]
        raise InputError("\n  ".join(faults)) from None


def _describe(fault: Any) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])[1:]
    if fault["type"] == "missing":
        return f"{key}: is missing. Add it."
    if fault["type"] == "value_error":
        text = str(fault["ctx"]["error"])
    else:
        wanted = re.sub(r"valid dictionary.*", "table", fault["msg"])
        wanted = wanted.replace("valid tuple", "list").replace("Input should", "it should")
        text = f"is {repr(fault['input'])[:60]}; {wanted}."
    return f"{key}: {text}" if key else text
