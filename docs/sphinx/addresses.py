"""Checks that each address in a built site leads somewhere, and that none needs a network."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

_IN_STYLE_SHEET = re.compile(r"""(?:url\(|@import\s+(?=["']))\s*["']?([^"')\s]+)""")


class _Addresses(HTMLParser):
    """The addresses and anchors in a page or a style sheet."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.anchors = {""}
        self.links: list[str] = []
        """The addresses that a reader may follow."""
        self.loaded: list[str] = []
        """The addresses that the browser asks for by itself."""
        text = file.read_text("utf-8")
        if file.suffix == ".css":
            self.loaded = _IN_STYLE_SHEET.findall(text)
        else:
            self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and (name == "id" or (tag, name) == ("a", "name")):
                self.anchors.add(value)
            elif value and name in ("href", "src", "srcset", "data", "poster"):
                (self.links if tag == "a" else self.loaded).append(value)


def faults_in(site: Path) -> Iterator[str]:
    """Yield a sentence for each broken link or anchor, and each request to another host."""
    files = {file: _Addresses(file) for file in [*site.rglob("*.html"), *site.rglob("*.css")]}
    for file, addresses in sorted(files.items()):
        name = file.relative_to(site)
        for text in dict.fromkeys([*addresses.links, *addresses.loaded]):
            address = urlsplit(text)
            if address.netloc and text in addresses.loaded:
                yield f"{name} loads {text} from another host."
            if address.netloc or address.scheme:
                continue
            target = (file.parent / unquote(address.path)).resolve() if address.path else file
            if not (target.is_file() and target.is_relative_to(site)):
                yield f"{name} links to {text}, which is not in the site."
            elif target in files and unquote(address.fragment) not in files[target].anchors:
                yield f"{name} links to {text}, and that page has no such anchor."
