"""Runs the gallery's scripts, and writes what they draw and print back to their pages.

    python docs/gallery/redraw.py [NAME ...]

Each script stands only in its page, as the page's one Python block. It saves NAME.png, and the
page's one text block is what it prints. A C++ block whose first line is `// FILE` is saved as FILE.
"""

import contextlib
import io
import re
import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image

GALLERY = Path(__file__).parent
ENTRIES = sorted(page.stem for page in GALLERY.glob("*.md") if page.stem != "index")
STYLE = {"savefig.dpi": 130, "axes.spines.top": False, "axes.spines.right": False}
COLOURS = 128
"""A palette of this size makes a figure a third as large, with no visible loss."""


def block(page: str, language: str) -> str:
    """Return the text of a page's block in this language, or "" if it has none."""
    found = re.search(rf"^```{language}\n(.*?)^```", page, re.M | re.S)
    return found[1] if found else ""


def run_script(page: str, folder: Path) -> tuple[str, dict[str, object]]:
    """Run a page's script in a folder, and return what it printed and the names that it set."""
    if program := block(page, "cpp"):
        (folder / program.split()[1]).write_text(program, "utf-8")
    (folder / "script.py").write_text(block(page, "python"), "utf-8")
    plt.switch_backend("agg")
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        plt.style.context(["default", STYLE]),
    ):
        names = runpy.run_path("script.py")
    plt.close("all")
    return printed.getvalue(), names


def redraw(name: str) -> None:
    """Replace an entry's figure and its printed output."""
    file = GALLERY / f"{name}.md"
    page = file.read_text("utf-8")
    with TemporaryDirectory() as folder:
        printed, _ = run_script(page, Path(folder))
        with Image.open(Path(folder, f"{name}.png")) as figure:
            small = figure.convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    small.save(GALLERY / f"{name}.png", optimize=True)
    before = f"```text\n{block(page, 'text')}```"
    file.write_text(page.replace(before, f"```text\n{printed}```"), "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or ENTRIES:
        redraw(name)
        print(f"Redrew {name}.")
