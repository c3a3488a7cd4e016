"""A report as a list of blocks, which every format shows. All text in it is plain."""

from collections import Counter
from collections.abc import Iterable, Iterator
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
    unit: str = ""
    """Of `value`."""
    rank: float | None = None
    """Where words sort among numbers, as "no step" does among steps."""
    detail: str = ""
    """The anchor that it leads to on a screen, which has room for more."""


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

    @property
    def text(self) -> str:
        return "".join(run.text for run in self.runs)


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
    beside: list[Paragraph] = field(default_factory=list)
    """In place of a caption: what a small picture stands for."""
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


@dataclass(frozen=True)
class Aside:
    """The start of blocks that paper leaves out. A screen folds them away under the title."""

    title: str = ""
    kind: Literal["aside", "end"] = "aside"


END = Aside(kind="end")


@dataclass(frozen=True)
class Picker:
    """On a screen: the methods to show in every figure whose anchor starts with `scope`."""

    scope: str
    methods: list[str]
    kind: Literal["picker"] = "picker"


@dataclass(frozen=True)
class Details:
    """On a screen: all that was found of one method on one case, folded away until it is picked."""

    anchor: str
    method: str
    title: list[Text]
    blocks: list[Paragraph | Table]
    kind: Literal["details"] = "details"


Block = Heading | Paragraph | Table | Figure | Equations | Contents | Aside | Picker | Details


def on_paper(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """Each block, and whether paper has it."""
    aside = False
    for block in blocks:
        aside = block != END if isinstance(block, Aside) else aside
        yield block, not (aside or isinstance(block, Aside))


def anchors_of(block: Block) -> list[str]:
    parts = [*block.rows, *block.notes] if isinstance(block, Table) else []
    found = [[getattr(x, "anchor", ""), *getattr(x, "anchors", [])] for x in (block, *parts)]
    return [anchor for each in found for anchor in each if anchor]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: list[Block]
    author: str = ""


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
    for block, printed in on_paper(blocks):
        captioned = isinstance(block, Table | Figure) and block.caption and printed
        if captioned or (isinstance(block, Heading) and block.level == 1):
            assert isinstance(block, Table | Figure | Heading)
            seen[block.kind] += 1
            block = replace(block, number=str(seen[block.kind]))
        result.append(block)
    return result
