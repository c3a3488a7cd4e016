"""Things that were given the same name are told apart by a number."""

from collections.abc import Container


def unique(name: str, taken: Container[str], form: str = "{}-{}") -> str:
    """Return the first of `name`, name-2, name-3 and so on that is not `taken`."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = form.format(name, number)
    return candidate
