"""Numbers and lists as a reader sees them."""

import re
from collections.abc import Sequence

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EXPONENTIAL = re.compile(r"(?<![\w.])\d(\.\d+)?e[-+][012]?\d\d(?!\w)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(SUPERSCRIPTS)


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant digits, as in 0.0125, 4,096 and 1.25×10⁻⁶. Empty for None."""
    if value is None:
        return ""
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    if isinstance(value, int) or (10**digits <= abs(value) < 1e6):
        text = f"{value:,.0f}"
    elif -4 <= int(exponent) < (6 if digits < 7 or len(mantissa.rstrip("0")) < 7 else digits):
        text = f"{float(f'{mantissa}e{exponent}') + 0.0:.{max(digits, 6)}g}"
    else:
        mantissa = mantissa.rstrip("0").rstrip(".")
        text = {"1": "", "-1": "-"}.get(mantissa, f"{mantissa}×") + power_of_ten(int(exponent))
    return text.replace("-", "−")


def tidied(message: str) -> str:
    """A study's message, with numbers such as -2.5e-06 written as the tables write them."""
    message = _EXPONENTIAL.sub(lambda found: number(float(found[0]), 15), message)
    return re.sub(r"(?<=[ (])-(?=\d)", "−", message)


def duration(seconds: float | None, spread: float | None = None) -> str:
    if seconds is None:
        return ""
    units = [(1.0, "s"), (1e-3, "ms")]
    size, unit = next((each for each in units if seconds >= each[0]), (1e-6, "µs"))
    give_or_take = f" ± {number(spread / size, 2)}" if spread else ""
    return f"{number(seconds / size)}{give_or_take}\u00a0{unit}"


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def printable(text: str) -> str:
    """Text that XML can hold: a control character becomes the replacement character."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))
