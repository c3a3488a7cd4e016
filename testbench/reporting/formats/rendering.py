"""The work that all formats share: drawing a document's figures and typesetting its formulas."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import TypeVar, cast

from testbench.base.progress import Progress, no_progress
from testbench.reporting.document import Document, Equations, Figure
from testbench.reporting.figures.fonts import Fonts, choose_fonts
from testbench.reporting.figures.svg import Drawing, draw_figure
from testbench.reporting.formats.typesetting import EquationGroup, typeset_equations
from testbench.reporting.wording import printable

NodeT = TypeVar("NodeT")


@dataclass(frozen=True)
class Rendered:
    """A document with its drawings and its typeset equations, by the position of their block."""

    document: Document
    fonts: Fonts
    drawings: dict[int, Drawing]
    equations: dict[int, list[EquationGroup]]


def render(
    document: Document,
    progress: Progress = no_progress,
    id_prefix: str = "",
    pool: Executor | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Rendered:
    """Draw the figures, in the `pool` if there is one, and typeset the equations.

    `id_prefix` keeps the drawings' ids apart from those of other documents on the same page.
    `meanwhile` is other work of the caller's, which is done while any other processes draw.
    """
    texts: list[str] = []
    document = _make_printable(document, texts)
    fonts = choose_fonts("".join(texts))
    blocks = dict(enumerate(document.blocks))
    figures = {i: block for i, block in blocks.items() if isinstance(block, Figure)}
    equations = {i: block.equations for i, block in blocks.items() if isinstance(block, Equations)}

    draw = partial(draw_figure, fonts=fonts, id_prefix=id_prefix)
    pending = pool.map(draw, figures.values()) if pool else map(draw, figures.values())
    meanwhile()
    equation_groups = typeset_equations(equations, fonts)
    drawings = {}
    for done, position in enumerate(figures):
        progress("drawing figures", done / len(figures))
        drawings[position] = next(pending)
    return Rendered(document, fonts, drawings, equation_groups)


def _make_printable(node: NodeT, texts: list[str]) -> NodeT:
    """Return a copy of part of a document with every string printable, and add those to `texts`."""
    if isinstance(node, str):
        texts.append(printable(node))
        return cast(NodeT, texts[-1])
    if isinstance(node, list) and node and (isinstance(node[0], str) or is_dataclass(node[0])):
        return cast(NodeT, [_make_printable(item, texts) for item in node])
    if is_dataclass(node) and not isinstance(node, type):
        changes = {
            field.name: _make_printable(getattr(node, field.name), texts) for field in fields(node)
        }
        return cast(NodeT, replace(node, **changes))
    return node
