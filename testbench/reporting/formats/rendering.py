"""What every format needs of a document, done once: its figures drawn and its formulas set."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from testbench.base.progress import Progress, silent
from testbench.reporting.document import Document, Equations, Figure
from testbench.reporting.figures.fonts import Fonts, choose
from testbench.reporting.figures.svg import Drawing, draw
from testbench.reporting.formats.typesetting import Group, set_equations
from testbench.reporting.wording import printable


@dataclass(frozen=True)
class Rendered:
    document: Document
    fonts: Fonts
    drawings: dict[int, Drawing]
    """By the position of their block, as are `equations`."""
    equations: dict[int, list[Group]]


def render(document: Document, progress: Progress = silent, prefix: str = "") -> Rendered:
    """`prefix` sets the drawings' ids apart from those of other documents on the same page."""
    texts: list[str] = []
    document = _cleaned(document, texts)
    fonts = choose("".join(texts))
    blocks = dict(enumerate(document.blocks))
    figures = {i: block for i, block in blocks.items() if isinstance(block, Figure)}
    drawings = {}
    for done, (i, figure) in enumerate(figures.items()):
        progress("drawing figures", done / len(figures))
        drawings[i] = draw(figure, fonts.families, prefix)
    equations = {i: block.equations for i, block in blocks.items() if isinstance(block, Equations)}
    return Rendered(document, fonts, drawings, set_equations(equations, fonts))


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
