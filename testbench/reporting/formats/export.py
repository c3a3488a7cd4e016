"""Exporting each figure and table as files for a paper."""

from pathlib import Path

from testbench.base.progress import Progress
from testbench.reporting.document import Figure, Table
from testbench.reporting.figures.standalone import save_figure
from testbench.reporting.formats.figure_data import figure_to_csv, has_data
from testbench.reporting.formats.latex import table_to_latex
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.tables import table_to_csv, table_to_markdown

_FIGURE_SUFFIXES = ("svg", "pdf", "png")
_TABLE_WRITERS = {"csv": table_to_csv, "md": table_to_markdown, "tex": table_to_latex}


def export_all(rendered: Rendered, folder: Path, progress: Progress) -> None:
    """Make `folder`, and write into it every table and every figure that is not a thumbnail."""
    folder.mkdir()
    blocks = rendered.document.blocks
    for done, block in enumerate(blocks):
        progress("exporting", done / len(blocks))
        if isinstance(block, Figure) and not block.card_text:
            paths = [folder / f"{block.anchor}.{suffix}" for suffix in _FIGURE_SUFFIXES]
            save_figure(block, rendered.fonts.families, paths)
            if has_data(block):
                (folder / f"{block.anchor}.csv").write_bytes(figure_to_csv(block).encode())
        elif isinstance(block, Table):
            for suffix, to_text in _TABLE_WRITERS.items():
                (folder / f"{block.anchor}.{suffix}").write_bytes(to_text(block).encode())
