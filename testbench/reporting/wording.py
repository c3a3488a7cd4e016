"""Formatting of numbers, times and lists for a report's reader."""

import re
from collections.abc import Sequence

from testbench.sentences.phrases import listed

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_E_NOTATION = re.compile(r"(?<![\w.])\d(\.\d+)?e[-+][012]?\d\d(?!\w)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def power_of_ten(exponent: int) -> str:
    """Return a power of ten with a superscript, as in 10⁻⁶."""
    return "10" + str(exponent).translate(SUPERSCRIPTS)


def format_number(value: float | None, digits: int = 3) -> str:
    """Return `digits` significant digits, as in 0.0125, 4,096 and 1.25×10⁻⁶, or "" for None."""
    if value is None:
        return ""
    if isinstance(value, int) or (10**digits <= abs(value) < 1e6):
        return f"{value:,.0f}".replace("-", "−")
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    has_many_digits = digits >= 7 and len(mantissa.rstrip("0")) >= 7
    if -4 <= int(exponent) < (digits if has_many_digits else 6):
        rounded = float(f"{mantissa}e{exponent}") + 0.0  # adding zero turns −0 into 0
        text = f"{rounded:.{max(digits, 6)}g}"
    else:
        mantissa = mantissa.rstrip("0").rstrip(".")
        factor = {"1": "", "-1": "-"}.get(mantissa, f"{mantissa}×")
        text = factor + power_of_ten(int(exponent))
    return text.replace("-", "−")


def reformat_numbers(message: str) -> str:
    """Return a message with numbers such as -2.5e-06 written as the tables write them."""
    message = _E_NOTATION.sub(lambda match: format_number(float(match[0]), 15), message)
    return re.sub(r"(?<=[ (])-(?=\d)", "−", message)


def format_duration(seconds: float | None, spread: float | None = None) -> str:
    """Return a time in s, ms or µs, as in "2.5 ± 0.1 ms", or "" for None."""
    if seconds is None:
        return ""
    if seconds >= 1:
        scale, unit = 1.0, "s"
    elif seconds >= 1e-3:
        scale, unit = 1e-3, "ms"
    else:
        scale, unit = 1e-6, "µs"
    uncertainty = f" ± {format_number(spread / scale, 2)}" if spread else ""
    return f"{format_number(seconds / scale)}{uncertainty}\u00a0{unit}"


def with_unit(label: str, unit: str) -> str:
    """Return a label with its unit in brackets, if there is a unit."""
    return f"{label} ({unit})" if unit else label


def list_all(items: Sequence[str]) -> str:
    """Return a list in prose, as in "a, b and c", however long it is."""
    return listed(items, at_most=len(items))


def join_sentences(*sentences: str) -> str:
    """Join sentences with spaces, leaving out any that are empty."""
    return " ".join(filter(None, sentences))


def upper_first(text: str) -> str:
    """Return the text with a capital first letter. Unlike `str.capitalize`, keep the rest."""
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Return text that XML can hold: a control character becomes the replacement character."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))
