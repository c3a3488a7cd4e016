"""Finding the times and the states in whatever a solver returns."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Floats

RESULT_WORDS = ("t", "y", "x", "v", "dy")
"""A form uses these words to say what a solver returns."""
MAX_ITEMS = 8
"""A longer tuple or list is not taken for several separate results."""

Source = Literal["array", "items", "records", "fields", "arguments"]
"""Where a solver's results are.

They are one array; the items of a tuple; a list with a tuple for each step; the fields of an object
or a dict; or its own arguments, which it changes in place.
"""


class SolverOutput(NamedTuple):
    """All that one call of a solver leaves behind."""

    value: Any
    owner: Any
    """The object whose method was called."""
    arguments: Mapping[str, Any]
    """The states that were passed, by their roles."""

    def parts(self, source: Source) -> Mapping[Any, Any]:
        """Return the separate results in a source, by their positions or names."""
        value = self.value
        if source == "array":
            return {0: value}
        if source == "arguments":
            return self.arguments
        if source == "fields":
            holder = self.owner if value is None else value
            return holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
        items = list(zip(*value, strict=True)) if source == "records" else value
        if isinstance(items, tuple | list) and len(items) <= MAX_ITEMS:
            return dict(enumerate(items))
        return {}


class Block(NamedTuple):
    """One of a solver's results that holds times or states."""

    key: Any
    """The position or the name of the result."""
    columns: str
    """A letter for each group of its columns, such as "ty"."""
    transposed: bool = False
    """Whether time runs along its last axis."""


@dataclass(frozen=True)
class Layout:
    """Where the times and the states are in what a solver returns."""

    source: Source
    blocks: tuple[Block, ...]
    is_increment: bool = False
    """Whether the solver gives the change in the state, and not the new state."""
    includes_start: bool = True
    """Whether rows that have no times begin with the initial state."""
    final_state_only: bool = False
    """Whether the solver gives one state only."""
    slope_key: Hashable | None = None
    """The key of the new slope or force, which the next step takes back."""

    @property
    def has_times(self) -> bool:
        """Whether the solver returns times."""
        return any("t" in block.columns for block in self.blocks)

    @property
    def result_words(self) -> list[str]:
        """The results as a form writes them after its arrow."""
        columns = {block.key: block.columns for block in self.blocks}
        if self.source in ("items", "records"):
            letters = "".join(columns.get(position, "_") for position in range(max(columns) + 1))
        else:
            letters = "".join(columns.values())
        return ["dy" if self.is_increment and letter == "y" else letter for letter in letters]

    def read(self, returned: SolverOutput, size: int) -> tuple[Floats | None, Floats]:
        """Return the times, or None if there are none, and a row of `size` states for each.

        Raise `ValueError` if the result does not have this layout.
        """
        by_letter: dict[str, Floats] = {}
        try:
            if self.blocks[0].columns == "y" and self.source == "array":  # the usual, and quickly
                return None, _as_rows(returned.value, size, self.blocks[0].transposed)
            parts = returned.parts(self.source)
            for key, letters, transposed in self.blocks:
                widths = [{"t": 1, "y": size}.get(letter, size // 2) for letter in letters]
                rows = _as_rows(parts[key], sum(widths), transposed)
                start = 0
                for letter, width in zip(letters, widths, strict=True):
                    by_letter[letter] = rows[:, start : start + width]
                    start += width
        except (TypeError, KeyError, OverflowError) as error:
            raise ValueError from error
        states = by_letter["y"] if "y" in by_letter else np.hstack([by_letter["x"], by_letter["v"]])
        times = by_letter["t"][:, 0] if "t" in by_letter else None
        if times is not None and len(times) != len(states):
            raise ValueError
        return times, states

    def extra_outputs(self, returned: SolverOutput) -> dict[Any, Floats]:
        """Return the other numbers that the solver gives, such as an error estimate."""
        parts = returned.parts(self.source) if self.source in ("items", "arguments") else {}
        used = [block.key for block in self.blocks]
        return {key: part.ravel() for key, part in _numeric_parts(parts).items() if key not in used}


def _as_rows(part: Any, width: int, transposed: bool) -> Floats:
    """Return a copy of a result with `width` columns, or raise `ValueError` if it has not."""
    if part is None:
        raise ValueError
    values = np.array(part, float)
    if values.size == width:
        return values.reshape(1, width)
    if transposed:
        values = np.moveaxis(values, -1, 0)
    return values.reshape(len(values) or 1, width)


def _numeric_parts(parts: Mapping[Any, Any]) -> dict[Any, Floats]:
    """Return the results that are numbers or arrays of them, as arrays."""
    arrays = {}
    for key, part in parts.items():
        with suppress(TypeError, ValueError, OverflowError):
            if part is not None and not isinstance(part, str | bool):
                arrays[key] = np.array(part, float)
    return arrays


def possible_layouts(returned: SolverOutput, size: int, mechanical: bool) -> Iterator[Layout]:
    """Yield every layout that fits the shapes of a result, the most usual first."""
    groupings = [["y"], ["t", "y"], ["ty"], ["yt"]]
    if mechanical:
        groupings = [["x", "v"], ["t", "x", "v"], ["xv"], ["txv"], ["t", "xv"], ["vx"], ["xvt"]]
    sources: list[Source] = ["items", "array", "records", "fields", "arguments"]
    for source, grouping in product(sources, groupings):
        with suppress(TypeError, ValueError):
            parts = _numeric_parts(returned.parts(source))
            for keys in permutations(parts, len(grouping)):
                if source == "arguments" and list(keys) != grouping:
                    continue
                orientations = [(False, True) if parts[key].ndim > 1 else (False,) for key in keys]
                for transposed in product(*orientations):
                    layout = Layout(source, tuple(map(Block, keys, grouping, transposed)))
                    with suppress(ValueError):
                        _, states = layout.read(returned, size)
                        yield replace(layout, final_state_only=len(states) == 1)
