"""Finding fonts for the characters that the report's own font lacks."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

FAMILY = "DejaVu Sans"
FOLDER = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
"""It comes with matplotlib, so every installation has it."""


@dataclass(frozen=True)
class Fonts:
    families: list[str]
    """In the order to try them."""
    missing: str
    """The characters that none of them has."""
    files: tuple[str, ...] = ()
    """Of those that are the system's."""

    def register(self) -> None:
        """With this process's matplotlib, whose own list is a cache and may not have them."""
        for path in set(self.files) - {each.fname for each in font_manager.fontManager.ttflist}:
            font_manager.fontManager.addfont(path)

    def warnings(self) -> list[str]:
        if not self.missing:
            return []
        shown = ", ".join(f"{each} (U+{ord(each):04X})" for each in self.missing[:5])
        more = f" and {len(self.missing) - 5} more" if len(self.missing) > 5 else ""
        return [
            f"No installed font has {shown}{more}, so the PDF and exported figures show boxes in "
            "their place. Install a font that has them (for Japanese, Chinese and Korean, Noto "
            "Sans CJK: `apt install fonts-noto-cjk`), then redraw with `testbench report --from`."
        ]


def choose(text: str) -> Fonts:
    """The report's font, and as many of the system's as it takes to show `text`."""
    wanted = {each for each in set(text) if unicodedata.category(each)[0] not in "CZ"}
    wanted -= _covered(FT2Font(str(FOLDER / "DejaVuSans.ttf")), wanted)
    families, files = [FAMILY], []
    for path in sorted(font_manager.findSystemFonts() if wanted else [], key=_preference):
        with suppress(OSError, RuntimeError, ValueError):  # not a font that can be drawn with
            font = FT2Font(path)
            if font.scalable and "Last" not in font.family_name and _covered(font, wanted):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                files.append(path)
                wanted -= _covered(font, wanted)
        if not wanted:
            break
    return Fonts(families, "".join(sorted(wanted)), tuple(files))


def _covered(font: FT2Font, characters: set[str]) -> set[str]:
    return {each for each in characters if font.get_char_index(ord(each))}


def _preference(path: str) -> tuple[bool, bool, str]:
    name = Path(path).name.lower()
    return "sans" not in name, "regular" not in name, name
