"""What every format needs of a document, done once: its figures drawn and its formulas set."""

from contextlib import nullcontext
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import Any

from testbench.base.pool import pool_size, process_pool
from testbench.base.progress import Progress, silent
from testbench.reporting.document import Document, Equations, Figure
from testbench.reporting.figures.fonts import Fonts, choose
from testbench.reporting.figures.svg import Drawing, draw
from testbench.reporting.formats.typesetting import Group, set_equations
from testbench.reporting.wording import printable

WORTH_A_PROCESS = 15
"""Figures. About so many can be drawn while a process starts."""


@dataclass(frozen=True)
class Rendered:
    document: Document
    fonts: Fonts
    drawings: dict[int, Drawing]
    """By the position of their block, as are `equations`."""
    equations: dict[int, list[Group]]


def render(
    document: Document, progress: Progress = silent, prefix: str = "", jobs: int | None = 1
) -> Rendered:
    """`prefix` sets the drawings' ids apart from those of other documents on the same page."""
    texts: list[str] = []
    document = _cleaned(document, texts)
    fonts = choose("".join(texts))
    blocks = dict(enumerate(document.blocks))
    figures = {i: block for i, block in blocks.items() if isinstance(block, Figure)}
    equations = {i: block.equations for i, block in blocks.items() if isinstance(block, Equations)}
    worthwhile = len(figures) // WORTH_A_PROCESS
    size, drawings = min(pool_size(jobs, worthwhile), worthwhile), {}
    with process_pool(size) if size > 1 else nullcontext() as pool:
        one = partial(draw, fonts=fonts, prefix=prefix)
        drawn = pool.map(one, figures.values()) if pool else map(one, figures.values())
        formulas = set_equations(equations, fonts)
        for done, i in enumerate(figures):
            progress("drawing figures", done / len(figures))
            drawings[i] = next(drawn)
    return Rendered(document, fonts, drawings, formulas)


def _cleaned(item: Any, texts: list[str]) -> Any:
    """`item` with all its text made printable, and added to `texts`."""
    if isinstance(item, str):
        texts.append(printable(item))
        return texts[-1]
    if isinstance(item, list) and item and (isinstance(item[0], str) or is_dataclass(item[0])):
        return [_cleaned(each, texts) for each in item]
    if is_dataclass(item) and not isinstance(item, type):
        return replace(
            item, **{f.name: _cleaned(getattr(item, f.name), texts) for f in fields(item)}
        )
    return item
