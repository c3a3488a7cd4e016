"""Finding the times and the states in whatever a solver returns."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Floats

RESULTS = ("t", "y", "x", "v", "dy")
MOST_ITEMS = 8
Source = Literal["whole", "items", "records", "fields", "arguments"]
"""One array; a tuple; a list with a tuple for each step; an object or a dict; or in place."""


class Returned(NamedTuple):
    value: Any
    owner: Any
    """The object whose method it was."""
    arguments: Mapping[str, Any]
    """The states that were passed, by their roles."""

    def parts(self, source: Source) -> Mapping[Any, Any]:
        value = self.value
        if source == "whole":
            return {0: value}
        if source == "arguments":
            return self.arguments
        if source == "fields":
            holder = self.owner if value is None else value
            return holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
        items = list(zip(*value, strict=True)) if source == "records" else value
        fits = isinstance(items, tuple | list) and len(items) <= MOST_ITEMS
        return dict(enumerate(items)) if fits else {}


class Pick(NamedTuple):
    key: Any
    content: str
    """What its columns are, such as "ty"."""
    sideways: bool = False
    """Time runs along its last axis."""


@dataclass(frozen=True)
class Layout:
    source: Source
    picks: tuple[Pick, ...]
    change: bool = False
    """It gives the change in the state."""
    initial: bool = True
    """Rows that have no times begin with the start."""
    final: bool = False
    """It gives one state only."""
    slope: Any = None
    """The key of the new slope or force, which the next step takes back."""

    @property
    def timed(self) -> bool:
        return any("t" in pick.content for pick in self.picks)

    @property
    def words(self) -> list[str]:
        contents = {pick.key: pick.content for pick in self.picks}
        listed = self.source in ("items", "records")
        ordered = [contents.get(i, "_") for i in range(max(contents) + 1)] if listed else []
        letters = "".join(ordered or contents.values())
        return ["dy" if self.change and x == "y" else x for x in letters]

    def read(self, returned: Returned, size: int) -> tuple[Floats | None, Floats]:
        """The times if it has them, and a row for each. Raises ValueError if they are not there."""
        columns: dict[str, Floats] = {}
        try:
            if self.picks[0].content == "y" and self.source == "whole":  # the usual, and quickly
                return None, _block(returned.value, size, self.picks[0].sideways)
            parts = returned.parts(self.source)
            for key, content, sideways in self.picks:
                widths = [{"t": 1, "y": size}.get(x, size // 2) for x in content]
                block, start = _block(parts[key], sum(widths), sideways), 0
                for letter, width in zip(content, widths, strict=True):
                    columns[letter], start = block[:, start : start + width], start + width
        except (TypeError, KeyError, OverflowError) as error:
            raise ValueError from error
        states = columns["y"] if "y" in columns else np.hstack([columns["x"], columns["v"]])
        times = columns["t"][:, 0] if "t" in columns else None
        if times is not None and len(times) != len(states):
            raise ValueError
        return times, states

    def spares(self, returned: Returned) -> dict[Any, Floats]:
        """The other numbers that it returns, such as an error estimate."""
        parts = returned.parts(self.source) if self.source in ("items", "arguments") else {}
        taken = [pick.key for pick in self.picks]
        return {key: x.ravel() for key, x in _numbers(parts).items() if key not in taken}


def _block(part: Any, width: int, sideways: bool) -> Floats:
    if part is None:
        raise ValueError
    values = np.array(part, float)
    if values.size == width:
        return values.reshape(1, width)
    values = np.moveaxis(values, -1, 0) if sideways else values
    return values.reshape(len(values) or 1, width)


def _numbers(parts: Mapping[Any, Any]) -> dict[Any, Floats]:
    found = {}
    for key, part in parts.items():
        with suppress(TypeError, ValueError, OverflowError):
            if part is not None and not isinstance(part, str | bool):
                found[key] = np.array(part, float)
    return found


def layouts(returned: Returned, size: int, mechanical: bool) -> Iterator[Layout]:
    """All that fit its shapes, the most usual first."""
    plans = [["y"], ["t", "y"], ["ty"], ["yt"]]
    if mechanical:
        plans = [["x", "v"], ["t", "x", "v"], ["xv"], ["txv"], ["t", "xv"], ["vx"], ["xvt"]]
    sources: list[Source] = ["items", "whole", "records", "fields", "arguments"]
    for source, plan in product(sources, plans):
        with suppress(TypeError, ValueError):
            parts = _numbers(returned.parts(source))
            for keys in permutations(parts, len(plan)):
                if source == "arguments" and [*keys] != plan:
                    continue
                turns = [(False, True)[: 1 + (parts[key].ndim > 1)] for key in keys]
                for sideways in product(*turns):
                    layout = Layout(source, tuple(map(Pick, keys, plan, sideways)))
                    with suppress(ValueError):
                        yield replace(layout, final=len(layout.read(returned, size)[1]) == 1)
