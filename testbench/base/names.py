"""Telling apart things that were given one name."""

from collections.abc import Container
from itertools import count


def unique(name: str, taken: Container[str], form: str = "{}-{}") -> str:
    numbered = (form.format(name, n) if n > 1 else name for n in count(1))
    return next(each for each in numbered if each not in taken)
