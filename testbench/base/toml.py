"""TOML files are read into pydantic models, with errors that name the key and say what to do."""

import math
import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import pydantic

from testbench.base.errors import InputError, suggest
from testbench.base.files import read_text

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

MAX_FILE_BYTES = 2**20
"""A larger TOML file is refused without being read."""
MAX_NESTING = 100
"""Brackets and dotted keys may nest this deep. The parser is recursive, so it needs a bound."""
MAX_REPORTED_ERRORS = 10
"""A message lists at most this many of the errors in a file."""
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d.]+,\d+(?:[eE][-+]?\d+)?\s*")
_STRING_OR_COMMENT = r'"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:[^"\\\n]|\\.)*"|\'[^\'\n]*\'|#.*'
# Word processors and web pages put these characters in place of minus signs and spaces.
_LOOKALIKES = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u3000": " "})


class Section(pydantic.BaseModel):
    """A TOML table. Unknown keys, inf and NaN are refused."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table:
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {suggest(key, known)}")
        return table


def _clean_number(value: object) -> object:
    """Refuse a boolean or a decimal comma, and replace look-alike characters in text."""
    if isinstance(value, bool):
        raise ValueError(f"is {str(value).lower()}; give a number.")
    if not isinstance(value, str):
        return value
    text = value.translate(_LOOKALIKES)
    if _DECIMAL_COMMA.fullmatch(text):
        raise ValueError(f"'{value}' has a comma; write decimals with a point, as in 9.81.")
    return text.strip()


def _formula_text(value: object) -> str:
    """Return a finite number or an expression as text, and refuse any other value."""
    value = _clean_number(value)
    if not isinstance(value, int | float | str):
        raise ValueError('must be a number or an expression in quotes, such as "-k*x".')
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"is {value}; give a finite number.")
    return str(value)


Number = Annotated[float, pydantic.BeforeValidator(_clean_number)]
Positive = Annotated[float, pydantic.Field(gt=0), pydantic.BeforeValidator(_clean_number)]
Formula = Annotated[str, pydantic.BeforeValidator(_formula_text)]
"""A number or an expression, kept as text."""

Model = TypeVar("Model", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, after replacing look-alike characters outside strings and comments."""
    text = re.sub(
        rf"({_STRING_OR_COMMENT})|[^\x00-\x7f]",
        lambda match: match[1] or match[0].translate(_LOOKALIKES),
        read_text(path, MAX_FILE_BYTES),
    )
    if _nesting_depth(text) > MAX_NESTING:
        raise InputError(f"{path}: is nested over {MAX_NESTING} deep. Flatten it.")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        advice = _syntax_advice(text, str(error))
        raise InputError(f"{path}: is not valid TOML: {error}. {advice}") from None


def _nesting_depth(text: str) -> int:
    """Return the greatest depth of brackets, or of dots in a key, without parsing the text."""
    structure = re.sub(_STRING_OR_COMMENT, "", text)
    depth = deepest = 0
    for bracket in re.findall(r"[][{}]", structure):
        depth += 1 if bracket in "[{" else -1
        deepest = max(deepest, depth)
    dotted_keys = re.findall(r"^[^=\n]*[=\]]", structure, flags=re.MULTILINE)
    return max([deepest, *(key.count(".") for key in dotted_keys if "," not in key)])


def _syntax_advice(text: str, parser_message: str) -> str:
    """Return sentences that quote the line with a syntax error, and say how to correct it."""
    lines = text.rstrip().split("\n")
    position = re.search(r"line (\d+)", parser_message)
    line_number = min(int(position[1]), len(lines)) if position else len(lines)
    line = lines[line_number - 1].strip()
    key, _, value = line.partition("#")[0].partition("=")
    if "overwrite" in parser_message or "twice" in parser_message:
        advice = "Give each key and each table only once."
    elif _DECIMAL_COMMA.fullmatch(value):
        advice = "Write decimals with a point, not a comma."
    elif re.fullmatch(r"\s*[-+]?(\.\d+|\d+\.)([eE][-+]?\d+)?\s*", value):
        advice = "TOML needs a digit on each side of a decimal point."
    elif re.search("[“”‘’]", line):
        advice = 'Use straight quotes (").'
    elif not key.isascii():
        advice = 'Put a name with non-ASCII letters in quotes, as in "ω" = 2.'
    else:
        advice = "Check its quotes and brackets; text and expressions go in quotes."
    return f"The line is `{line[:120]}`. {advice}"


def validate(model: type[Model], table: dict[str, Any]) -> Model:
    """Check `table` against `model`. Use it inside `located(path)`, so errors name the file."""
    try:
        return model.model_validate(table)
    except pydantic.ValidationError as error:
        messages = [_describe_error(details) for details in error.errors()[:MAX_REPORTED_ERRORS]]
        raise InputError("\n  ".join(messages)) from None


def _describe_error(details: "ErrorDetails") -> str:
    """Return one of pydantic's errors in TOML's terms, after a key such as `events[1].when`."""
    parts = [f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in details["loc"]]
    key = "".join(parts)[1:]
    if details["type"] == "missing":
        return f"{key}: is missing. Add it."
    if details["type"] == "value_error":
        message = str(details["ctx"]["error"])
    else:
        requirement = re.sub(r"valid dictionary.*", "table", details["msg"])
        requirement = requirement.replace("valid tuple", "list")
        requirement = requirement.replace("Input should", "the value should")
        message = f"is {repr(details['input'])[:60]}; {requirement}."
    return f"{key}: {message}" if key else message
