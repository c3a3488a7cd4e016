"""Each figure and table as files for a paper."""

from pathlib import Path

from testbench.base.progress import Progress
from testbench.reporting.document import Figure, Table
from testbench.reporting.figures.sheet import save_figure
from testbench.reporting.formats.latex import as_latex
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.tables import as_csv, as_markdown


def export_all(rendered: Rendered, folder: Path, progress: Progress) -> None:
    folder.mkdir()
    blocks = rendered.document.blocks
    for done, block in enumerate(blocks):
        progress("exporting", done / len(blocks))
        if isinstance(block, Figure) and not block.beside:
            paths = [folder / f"{block.anchor}.{suffix}" for suffix in ("svg", "pdf", "png")]
            save_figure(block, rendered.fonts.families, paths)
        elif isinstance(block, Table):
            for suffix, write in (("csv", as_csv), ("md", as_markdown), ("tex", as_latex)):
                (folder / f"{block.anchor}.{suffix}").write_bytes(write(block).encode())
