"""Writing a report: store the results, then draw what was stored."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from testbench.base.progress import Progress, no_progress, sub_progress
from testbench.reporting.drawing_pool import drawing_pool
from testbench.reporting.earlier import EXPORT, HTML, PDF
from testbench.reporting.folder import check_writable, staging
from testbench.results import store
from testbench.results.records import Results

__all__ = ["check_writable", "write_report"]


def write_report(
    results: Results,
    out: Path,
    *,
    export: bool = False,
    jobs: int | None = 1,
    progress: Progress = no_progress,
) -> list[str]:
    """Write the HTML, the PDF and the results into `out`, and return any warnings.

    With `export`, also write each figure and table as files for papers.
    """
    drawing = sub_progress(progress, 0, 0.3 if export else 1)
    with staging(out, export) as new:
        drawing("storing the results", 0)
        with drawing_pool(results, jobs) as pool:
            # These bring in matplotlib and typst, which neither `check_writable` nor the pool's
            # start should wait for.
            from testbench.reporting.content.outline import compose
            from testbench.reporting.formats.html import to_page
            from testbench.reporting.formats.pdf import to_pdf
            from testbench.reporting.formats.rendering import render

            stored = store.as_stored(results)
            rendered = render(
                compose(stored),
                sub_progress(drawing, 0.1, 0.75),
                pool=pool,
                meanwhile=partial(store.write, stored, new / store.FOLDER),
            )
        drawing("writing the HTML and the PDF", 0.75)
        # Typst lets go of the interpreter's lock, so a thread is enough to use a second core.
        with ThreadPoolExecutor(1) as typesetter:
            pdf = typesetter.submit(to_pdf, rendered)
            if jobs == 1:
                pdf.result()
            (new / HTML).write_text(to_page(rendered, new / store.FOLDER), encoding="utf-8")
            (new / PDF).write_bytes(pdf.result())
        if export:
            from testbench.reporting.formats.export import export_all  # slow to import

            export_all(rendered, new / EXPORT, sub_progress(progress, 0.3, 1))
    progress("report written", 1)
    return rendered.fonts.warnings()
