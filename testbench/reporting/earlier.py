"""Recognising the files of an earlier report, of any release, so that no others are replaced."""

import hashlib
import json
import os
import re
from pathlib import Path

from testbench.base.ownership import has_marks, not_ours_error, require_absent_or_marked
from testbench.results import store

HTML = "report.html"
PDF = "report.pdf"
EXPORT = "export"
EXPORT_DIGESTS = Path(store.FOLDER, ".exported.json")
"""This file has each export's digest, since exports are plain files that users go on to edit."""

_REPORT_MARKS = {
    HTML: [rb'<main class="testbench"'],
    PDF: [
        rb"/Creator ?\(Typst",
        rb"/Keywords ?\(numerics-testbench\)|/Title ?\(\d+ How this report was made\)",
    ],
}
_EXPORT_MARKS = [
    {".svg": rb"<dc:title>Matplotlib", ".pdf": rb"/Creator \(Matplotlib", ".png": rb"Matplotlib"},
    {".csv": rb"\A\xef\xbb\xbfpanel,", ".png": rb"Matplotlib"},
    {".csv": rb"\A\xef\xbb\xbf", ".md": rb"\ATable: ", ".tex": rb"\A% Needs \\usepackage"},
]
"""The forms in which a figure, its data and a table are exported, each with what marks it."""
_EXPORT_NAME = re.compile(
    r"(findings-by-case|not-passed|matrix-\d+"
    r"|\d+-[a-z0-9-]+-((solution|evidence|runs)-\d+|drift(-\d+)?(-signed|-largest)?"
    r"|orders|error|tolerances|limits|growth|regions|cheapest|work|together))"
    r"\.(svg|pdf|png|csv|md|tex)"
)
"""Every name that an export can have. Which are needed is known only after the studies."""


def require_only_earlier_report(out: Path, export: bool) -> None:
    """Refuse a folder in which a report, with or without exports, may replace a user's file."""
    for name, marks in _REPORT_MARKS.items():
        require_absent_or_marked(out / name, *marks)
    for name, mark in store.MARKS.items():
        require_absent_or_marked(out / store.FOLDER / name, mark)
    if export:
        names = sorted(path.name for path in (out / EXPORT).glob("*"))
        require_only_earlier_exports(out, [name for name in names if _EXPORT_NAME.fullmatch(name)])


def require_only_earlier_exports(out: Path, names: list[str]) -> None:
    """Refuse to export under these names if any is taken by a file that a user wrote or edited."""
    digests = _read_digests(out)
    for path in (out / EXPORT / name for name in names):
        if path.is_file() and path.name in digests:
            is_ours = _digest(path) == digests[path.name]
        else:
            is_ours = _looks_exported(path)
        if os.path.lexists(path) and not is_ours:
            raise not_ours_error(path)


def record_exports(staged: Path, out: Path) -> None:
    """Store the digests of the staged exports, with those of earlier ones that stay in `out`."""
    digests = _read_digests(out) | {path.name: _digest(path) for path in staged.glob(f"{EXPORT}/*")}
    (staged / EXPORT_DIGESTS).write_text(json.dumps(digests, indent=0, sort_keys=True))


def _read_digests(out: Path) -> dict[str, str]:
    try:
        return dict(json.loads((out / EXPORT_DIGESTS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _digest(path: Path) -> str:
    """Return a digest that stays the same if git changes the file's line ends."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _looks_exported(path: Path) -> bool:
    """Judge a file that has no stored digest: it has our mark, and its other forms are there."""
    return any(
        path.suffix in marks
        and has_marks(path, marks[path.suffix])
        and all(path.with_suffix(suffix).exists() for suffix in marks)
        for marks in _EXPORT_MARKS
    )
