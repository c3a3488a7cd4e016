"""The report as a PDF. The layout is in templates/report.typ."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib.resources import files
from typing import Any

from testbench.reporting.document import Figure, Table, anchors_of, on_paper, with_columns
from testbench.reporting.figures.svg import Drawing
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.typesetting import run_typst

PAGE_CHARACTERS = 135
"""About how many of a table's characters fit across the page."""


def to_pdf(rendered: Rendered) -> bytes:
    document = rendered.document
    formulas: list[str] = []
    blocks: list[dict[str, Any]] = []
    for i, (block, printed) in enumerate(on_paper(document.blocks)):
        if not printed:  # links to it lead to the words that stand for it
            last = next(each for each in reversed(blocks) if each["kind"] == "paragraph")
            last["anchors"] += anchors_of(block)
        elif isinstance(block, Figure):
            blocks.append(_figure(block, rendered.drawings[i]))
        elif i in rendered.equations:
            groups = [asdict(group) for group in rendered.equations[i]]
            for line in (line for group in groups for line in group["lines"]):
                line.update(svg="", formula=len(formulas) if line["source"] else None)
                formulas += filter(None, [line["source"]])
            blocks.append({"kind": block.kind, "groups": groups})
        elif isinstance(block, Table):
            blocks += map(_table, _page_wide(block))
        else:
            blocks.append(asdict(block))
    data = {
        "title": document.title,
        "author": document.author,
        "subtitle": document.subtitle,
        "fonts": rendered.fonts.families,
        "blocks": blocks,
    }
    template = (files(__package__) / "templates" / "report.typ").read_text(encoding="utf-8")
    return run_typst(template, formulas, data, rendered.fonts, "pdf")


def _table(table: Table) -> dict[str, Any]:
    """A long, narrow table is folded in two."""
    narrow = sum(_widths(table)) < 0.46 * PAGE_CHARACTERS and "prose" not in table.alignments()
    folded = narrow and 9 < len(table.rows) < 80 and not table.matrix
    return asdict(table) | {"alignments": table.alignments(), "folded": folded}


def _widths(table: Table) -> list[int]:
    return [
        30 if kind == "prose" else 2 + min(max(map(len, _words(table, i)), default=0), 24)
        for i, kind in enumerate(table.alignments())
    ]


def _page_wide(table: Table) -> Iterator[Table]:
    """The table, in parts if it is too wide for the page. Each part repeats the first column."""
    widths = _widths(table)
    parts = [[0] if widths else []]
    for i in range(1, len(widths)):
        if not table.matrix and sum(widths[j] for j in parts[-1]) + widths[i] > PAGE_CHARACTERS:
            parts.append([0])
        parts[-1].append(i)
    yield with_columns(table, parts[0])
    for part in parts[1:]:
        more = with_columns(table, part)
        rows = [replace(row, anchor="") for row in more.rows]
        yield replace(more, anchor="", caption="Continued.", rows=rows, notes=[])


def _words(table: Table, column: int) -> list[str]:
    """What must fit on one line: a heading can wrap, but a cell should not."""
    return [*table.columns[column].split(), *(row.cells[column].text for row in table.rows)]


def _figure(figure: Figure, drawing: Drawing) -> dict[str, Any]:
    panels = [
        {
            "svg": each.svg,
            "width": each.frame.size[0],
            "height": each.frame.size[1],
            "left": each.frame.left,
            "crop": each.frame.left - 0.5 if each.frame.repeats_y else 0,
            "legend": [asdict(key) for key in each.legend],
        }
        for each in drawing.panels
    ]
    return {
        **{name: getattr(figure, name) for name in ("kind", "anchor", "number", "caption")},
        "beside": [asdict(each) for each in figure.beside],
        "rows": [panels[i : i + figure.columns] for i in range(0, len(panels), figure.columns)],
        "legend": [asdict(key) for key in drawing.legend],
        "colour_bar": drawing.colour_bar,
    }
