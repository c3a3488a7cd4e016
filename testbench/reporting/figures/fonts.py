"""Finding fonts for the characters that the report's own font lacks."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

BUNDLED_FAMILY = "DejaVu Sans"
"""The report's own font. It comes with matplotlib, so every installation has it."""
BUNDLED_FONT_FOLDER = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
MAX_NAMED_CHARACTERS = 5
"""A warning names at most this many of the characters that no font has."""


@dataclass(frozen=True)
class Fonts:
    """The fonts that were chosen to show a text."""

    families: list[str]
    """The font families, in the order in which to try them."""
    missing: str
    """The characters that none of the families has."""
    system_files: tuple[str, ...] = ()
    """The files of the families that are not bundled."""

    def register(self) -> None:
        """Add the fonts to this process's matplotlib, whose cached list may not have them."""
        known = {font.fname for font in font_manager.fontManager.ttflist}
        for path in set(self.system_files) - known:
            font_manager.fontManager.addfont(path)

    def warnings(self) -> list[str]:
        """Return a warning that names the missing characters, if there are any."""
        if not self.missing:
            return []
        named = self.missing[:MAX_NAMED_CHARACTERS]
        characters = ", ".join(f"{character} (U+{ord(character):04X})" for character in named)
        if len(self.missing) > len(named):
            characters += f" and {len(self.missing) - len(named)} more"
        return [
            f"No installed font has {characters}, so the PDF and exported figures show boxes in "
            "their place. Install a font that has them (for Japanese, Chinese and Korean, Noto "
            "Sans CJK: `apt install fonts-noto-cjk`), then redraw with `testbench report --from`."
        ]


def choose_fonts(text: str) -> Fonts:
    """Return the report's font, and as many of the system's as it takes to show `text`."""
    # Control characters (C) and separators (Z) need no glyph.
    missing = {char for char in set(text) if unicodedata.category(char)[0] not in "CZ"}
    missing -= _covered_characters(FT2Font(str(BUNDLED_FONT_FOLDER / "DejaVuSans.ttf")), missing)
    families = [BUNDLED_FAMILY]
    system_files = []
    candidates = font_manager.findSystemFonts() if missing else []
    for path in sorted(candidates, key=_preference_key):
        with suppress(OSError, RuntimeError, ValueError):  # not a font that can be drawn with
            font = FT2Font(path)
            # A "Last Resort" font claims every character, and draws each as a box.
            is_usable = font.scalable and "Last" not in font.family_name
            if is_usable and (covered := _covered_characters(font, missing)):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                system_files.append(path)
                missing -= covered
        if not missing:
            break
    return Fonts(families, "".join(sorted(missing)), tuple(system_files))


def _covered_characters(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


def _preference_key(path: str) -> tuple[bool, bool, str]:
    """Return a key that sorts sans-serif fonts first, and among them the regular weights."""
    name = Path(path).name.lower()
    return "sans" not in name, "regular" not in name, name
