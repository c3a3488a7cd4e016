"""The report as a PDF. The layout is in templates/report.typ."""

from dataclasses import asdict
from importlib.resources import files
from typing import Any

from testbench.reporting.document import Block, Figure, Table
from testbench.reporting.figures.svg import Drawing
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.typesetting import run_typst


def to_pdf(rendered: Rendered) -> bytes:
    document = rendered.document
    formulas: list[str] = []
    blocks = []
    for i, block in enumerate(document.blocks):
        if isinstance(block, Figure):
            blocks.append(_figure(block, rendered.drawings[i]))
        elif i in rendered.equations:
            groups = [asdict(group) for group in rendered.equations[i]]
            for line in (line for group in groups for line in group["lines"]):
                line.update(svg="", formula=len(formulas) if line["source"] else None)
                formulas += filter(None, [line["source"]])
            blocks.append({"kind": block.kind, "groups": groups})
        else:
            blocks.append(_plain(block))
    data = {
        "title": document.title,
        "subtitle": document.subtitle,
        "fonts": rendered.fonts.families,
        "blocks": blocks,
    }
    template = (files(__package__) / "templates" / "report.typ").read_text(encoding="utf-8")
    return run_typst(template, formulas, data, rendered.fonts, "pdf")


def _plain(block: Block) -> dict[str, Any]:
    extra = {"alignments": block.alignments()} if isinstance(block, Table) else {}
    return asdict(block) | extra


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
        "rows": [panels[i : i + figure.columns] for i in range(0, len(panels), figure.columns)],
        "legend": [asdict(key) for key in drawing.legend],
        "colour_bar": drawing.colour_bar,
    }
