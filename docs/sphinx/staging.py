"""Copies the manual to a folder that Sphinx can build, so that its pages stay plain Markdown.

The copy gains the navigation, the generated reference, and a page for each file of the repository
that the manual links to. Lines keep their numbers, so Sphinx's warnings point into the originals.
"""

import posixpath
import re
import tomllib
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from generated import GENERATORS, page_named, toctree
from pygments.lexers import find_lexer_class_for_filename

IMAGES = (".png", ".svg", ".gif", ".jpg")
DOWNLOADS = (".ipynb", ".pdf", ".xlsx", ".npz", ".mp4")
"""A link to one of these saves the file, since it can't be read as text."""

_CODE_OR_LINK = re.compile(
    r"""
    ^\ *(?P<fence>`{3,}) (?s:.*?) ^\ *(?P=fence)
    | (?P<ticks>`+) .*? (?P=ticks)
    | (?P<before> (?:\[(?P<text>`[^`\n]*`))? \]\( | ^\[[^]^\n]+\]:\ + | <img\ [^>]*?src=" )
      (?P<target>[^\s)"]+)
    """,
    re.MULTILINE | re.VERBOSE,
)
"""Code is matched first, so that nothing in it is taken for a link."""


class Staging:
    """The copy, in `folder`, of the manual of the repository at `root`."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.docs, self.folder = root, root / "docs", folder
        self.broken_links: list[str] = []
        self._linked_from: dict[Path, list[Path]] = {}
        """For each file that has been copied, the files that it links to."""

    def copy_manual(self) -> None:
        """Copy every page and what it links to, and add the navigation."""
        for page in sorted(self.docs.rglob("*.md")):
            self._copy(page)
        sections = tomllib.loads((self.docs / "sphinx/navigation.toml").read_text("utf-8"))
        for caption, entries in sections.items():
            pages = dict.fromkeys(page for entry in entries for page in self._pages_for(entry))
            self._append("index.md", toctree(pages, caption))

    def _pages_for(self, entry: str) -> list[str]:
        """Return the pages that an entry of the navigation stands for, and make any that lack."""
        if entry in GENERATORS:
            for page, text in GENERATORS[entry]().items():
                self._write(page, text)
            return [entry]
        if "*" in entry:
            return [self._copy(file) for file in sorted(self.docs.glob(entry))]
        file = (self.docs / entry).resolve()
        if not file.exists():
            self.broken_links.append(f"navigation.toml lists {entry}, which does not exist.")
            return []
        page = self._copy(file)
        if file.name == "index.md":
            siblings = [each for each in self._linked_from[file] if each.parent == file.parent]
            children = [self._copy(each) for each in siblings if each.suffix == ".md"]
            self._append(page, toctree(dict.fromkeys(each for each in children if each != page)))
        return [page]

    def _copy(self, file: Path) -> str:
        """Copy a file or folder unless that is done, and return its path in the copy."""
        in_manual = file.is_relative_to(self.docs)
        name = file.relative_to(self.root).as_posix()
        path = file.relative_to(self.docs).as_posix() if in_manual else f"repository/{name}"
        is_listed = file.suffix not in (".md", *IMAGES, *DOWNLOADS)
        if is_listed:
            path += ".md"
        if file in self._linked_from:
            return path
        self._linked_from[file] = []

        if is_listed:
            text = self._relink(_listing(file, name), file, path)
            self._write(path, f"---\norphan: true\nnosearch: true\n---\n{text}")
        elif file.suffix == ".md":
            text = self._relink(file.read_text("utf-8"), file, path)
            self._write(path, text if in_manual else f"---\norphan: true\n---\n{text}")
        else:
            self._write(path, file.read_bytes())
        return path

    def _relink(self, text: str, file: Path, page: str) -> str:
        """Return the Markdown of `file`, with its links leading from `page` to the copies."""

        def relink(found: re.Match[str]) -> str:
            address = urlsplit(found["target"] or "")
            if address.scheme or address.netloc or not address.path:
                return found[0]
            target = (file.parent / unquote(address.path)).resolve()
            if not (target.exists() and target.is_relative_to(self.root)):
                self.broken_links.append(
                    f"{file.relative_to(self.root)} links to {address.path}, which is not in the "
                    "repository."
                )
                return found[0]
            if (target / "index.md").exists():
                target /= "index.md"
            self._linked_from[file].append(target)
            # On GitHub such a link leads to the docstring or the help in the source.
            generated = page_named(found["text"] or "") if target.suffix == ".py" else None
            path = posixpath.relpath(generated or self._copy(target), posixpath.dirname(page))
            return found["before"] + address._replace(path=quote(path)).geturl()

        return _CODE_OR_LINK.sub(relink, text)

    def _write(self, path: str, content: str | bytes) -> None:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def _append(self, page: str, text: str) -> None:
        with (self.folder / page).open("a", encoding="utf-8") as file:
            file.write(f"\n\n{text}\n")


def _listing(file: Path, name: str) -> str:
    """Return a page that shows a file's text, or links to the files in a folder."""
    if file.is_dir():
        names = sorted(each.name for each in file.iterdir())
        shown = [each for each in names if not each.startswith((".", "__pycache__"))]
        body = "\n".join(f"- [`{each}`]({quote(f'{file.name}/{each}')})" for each in shown)
    else:
        text, lexer = file.read_text("utf-8"), find_lexer_class_for_filename(file.name)
        fence = "```" + max(re.findall("`+", text), key=len, default="")
        body = f"{fence}{lexer.aliases[0] if lexer else 'text'}\n{text.rstrip()}\n{fence}"
    return f"# `{name}`\n\n{body}\n"
