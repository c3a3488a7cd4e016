"""The report as a PDF. The blocks go as JSON to templates/report.typ, which has the layout."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib.resources import files

from testbench.reporting.document import (
    Block,
    Figure,
    Paragraph,
    Table,
    anchors_of,
    select_columns,
    with_print_flags,
)
from testbench.reporting.figures.svg import Drawing
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.typesetting import EquationGroup, compile_pdf

PAGE_WIDTH_IN_CHARACTERS = 135
"""About this many of a table's characters fit across the page."""
MAX_SIDE_BY_SIDE_FRACTION = 0.46
"""A table narrower than this fraction of the page can be set as two halves side by side."""


def to_pdf(rendered: Rendered) -> bytes:
    """Typeset the blocks that are not in an `Aside`."""
    document = rendered.document
    formulas: list[str] = []
    blocks: list[dict[str, object]] = []
    for position, block in _printed_blocks(document.blocks).items():
        if isinstance(block, Figure):
            blocks.append(_figure_json(block, rendered.drawings[position]))
        elif position in rendered.equations:
            blocks.append(_equations_json(rendered.equations[position], formulas))
        elif isinstance(block, Table):
            blocks += map(_table_json, _split_to_fit_page(block))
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
    return compile_pdf(template, formulas, data, rendered.fonts)


def _printed_blocks(blocks: list[Block]) -> dict[int, Block]:
    """Return the blocks to print, by their position in the document.

    The last paragraph before a block that is left out takes its anchors, so that links still work.
    """
    printed: dict[int, Block] = {}
    last_paragraph: Paragraph | None = None
    for position, (block, is_printed) in enumerate(with_print_flags(blocks)):
        if not is_printed:
            assert last_paragraph, "a report opens with a paragraph"
            last_paragraph.anchors.extend(anchors_of(block))
        elif isinstance(block, Paragraph):
            last_paragraph = replace(block, anchors=list(block.anchors))
            printed[position] = last_paragraph
        else:
            printed[position] = block
    return printed


def _equations_json(groups: list[EquationGroup], formulas: list[str]) -> dict[str, object]:
    """Append each line's typst source to `formulas`, and refer to it by its index there."""
    groups_json = [asdict(group) for group in groups]
    for group in groups_json:
        for line in group["lines"]:
            line.update(svg=None, formula=None)
            if line["source"]:
                line["formula"] = len(formulas)
                formulas.append(line["source"])
    return {"kind": "equations", "groups": groups_json}


def _table_json(table: Table) -> dict[str, object]:
    """Return a table's data. A long, narrow one is to be set as two halves side by side."""
    kinds = table.column_kinds()
    max_width = MAX_SIDE_BY_SIDE_FRACTION * PAGE_WIDTH_IN_CHARACTERS
    is_narrow = sum(_column_widths(table)) < max_width and "prose" not in kinds
    in_two_halves = is_narrow and 9 < len(table.rows) < 80 and not table.is_matrix
    return asdict(table) | {"column_kinds": kinds, "in_two_halves": in_two_halves}


def _column_widths(table: Table) -> list[int]:
    """Estimate the width of each column in characters."""
    widths = []
    for column, kind in enumerate(table.column_kinds()):
        if kind == "prose":
            widths.append(30)
        else:
            # A heading can wrap between its words, but a cell should stay on one line.
            unbroken = table.columns[column].split()
            unbroken += [cell.text for cell in table.cells_in_column(column)]
            widths.append(2 + min(max(map(len, unbroken), default=0), 24))
    return widths


def _split_to_fit_page(table: Table) -> Iterator[Table]:
    """Yield the table, in parts if it is too wide. Each part repeats the first column."""
    widths = _column_widths(table)
    parts = [[0] if widths else []]
    for column in range(1, len(widths)):
        needed = sum(widths[i] for i in parts[-1]) + widths[column]
        if not table.is_matrix and needed > PAGE_WIDTH_IN_CHARACTERS:
            parts.append([0])
        parts[-1].append(column)
    yield select_columns(table, parts[0])
    for columns in parts[1:]:
        continuation = select_columns(table, columns)
        rows = [replace(row, anchor="") for row in continuation.rows]
        yield replace(continuation, anchor="", caption="Continued.", rows=rows, notes=[])


def _figure_json(figure: Figure, drawing: Drawing) -> dict[str, object]:
    panels = [
        {
            "svg": panel.svg,
            "width": panel.frame.outer_width,
            "height": panel.frame.outer_height,
            "left": panel.frame.left,
            "crop": panel.frame.left - 0.5 if panel.frame.repeats_y_axis else 0,
            "legend": [asdict(entry) for entry in panel.legend],
        }
        for panel in drawing.panels
    ]
    return {
        "kind": figure.kind,
        "anchor": figure.anchor,
        "number": figure.number,
        "caption": figure.caption,
        "card_text": [asdict(paragraph) for paragraph in figure.card_text],
        "rows": [panels[i : i + figure.columns] for i in range(0, len(panels), figure.columns)],
        "legend": [asdict(entry) for entry in drawing.legend],
        "colour_bar": drawing.colour_bar,
    }
