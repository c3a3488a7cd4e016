"""A report as a list of blocks, which every format shows in full. All text in it is plain."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from testbench.reporting.figures.plots import Picture, Plot
from testbench.results.exhibits import Animation
from testbench.results.records import Equation

Tone = Literal["", "pass", "fail", "warn", "quiet"]


@dataclass(frozen=True)
class Text:
    """A run of text, or a table's cell."""

    text: str
    value: float | None = None
    """The number that it shows, at full precision."""
    tone: Tone = ""
    link: str = ""
    """The anchor that it leads to."""
    strong: bool = False
    code: bool = False


@dataclass(frozen=True)
class Heading:
    text: str
    anchor: str
    level: int = 2
    number: str = ""
    kind: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Paragraph:
    runs: list[Text]
    anchors: list[str] = field(default_factory=list)
    item: bool = False
    """Whether it is one of a list."""
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True)
class Row:
    cells: list[Text]
    anchor: str = ""


@dataclass(frozen=True)
class Table:
    anchor: str
    """Also the name of its exported files."""
    caption: str
    columns: list[str]
    rows: list[Row]
    notes: list[Paragraph] = field(default_factory=list)
    matrix: bool = False
    """Whether its cells are verdicts, shown as tiles."""
    number: str = ""
    kind: Literal["table"] = "table"

    def alignments(self) -> list[Literal["name", "number", "prose"]]:
        """What each column holds."""
        columns = [[row.cells[i] for row in self.rows] for i in range(len(self.columns))]
        return [
            "prose"
            if any(len(cell.text) > 45 for cell in cells)
            else "number"
            if 2 * sum(cell.value is not None for cell in cells) > sum(bool(c.text) for c in cells)
            else "name"
            for cells in columns
        ]


@dataclass(frozen=True)
class Figure:
    anchor: str
    """Also the name of its exported files."""
    caption: str
    panels: list[Plot] | list[Picture]
    columns: int
    animation: Animation | None = None
    """Played above the panels, where that is possible."""
    number: str = ""
    kind: Literal["figure"] = "figure"


@dataclass(frozen=True)
class Equations:
    equations: list[Equation]
    kind: Literal["equations"] = "equations"


@dataclass(frozen=True)
class Contents:
    """Where the table of contents goes."""

    kind: Literal["contents"] = "contents"


Block = Heading | Paragraph | Table | Figure | Equations | Contents


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: list[Block]


def paragraph(text: str, lead: str = "") -> Paragraph:
    """Plain text, perhaps after a few words in bold."""
    return Paragraph([Text(f"{lead} ", strong=True), Text(text)] if lead else [Text(text)])


def without_blank_columns(table: Table) -> Table:
    kept = [i for i in range(len(table.columns)) if any(row.cells[i].text for row in table.rows)]
    return with_columns(table, kept)


def with_columns(table: Table, kept: list[int]) -> Table:
    rows = [replace(row, cells=[row.cells[i] for i in kept]) for row in table.rows]
    return replace(table, columns=[table.columns[i] for i in kept], rows=rows)


def numbered(blocks: Iterable[Block]) -> list[Block]:
    """Number sections, tables and figures, so that every format agrees."""
    seen: Counter[str] = Counter()
    result = []
    for block in blocks:
        if isinstance(block, Table | Figure) or (isinstance(block, Heading) and block.level == 1):
            seen[block.kind] += 1
            block = replace(block, number=str(seen[block.kind]))
        result.append(block)
    return result
