"""A report as a list of blocks, which every format shows. No text in a block is markup."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from testbench.reporting.figures.plots import ParticlePlot, Plot
from testbench.results.exhibits import Animation
from testbench.results.records import Equation

Tone = Literal["", "pass", "fail", "warn", "quiet"]
"""The colour of a piece of text, as the name of its CSS class. Ordinary text has no class."""
ColumnKind = Literal["name", "number", "prose"]

MAX_NAME_LENGTH = 45
"""A column with a cell of more characters than this is laid out as sentences, which may wrap."""


@dataclass(frozen=True)
class Text:
    """A span of text in a paragraph, or a cell of a table."""

    text: str
    value: float | None = None
    """The number that the text shows, at full precision."""
    tone: Tone = ""
    link: str = ""
    """The anchor that the text links to."""
    strong: bool = False
    code: bool = False
    unit: str = ""
    """The unit of `value`."""
    sort_value: float | None = None
    """The number to sort by, which lets words such as "no step" sort among the steps."""
    screen_link: str = ""
    """The anchor that replaces `link` in the HTML, which holds more detail than the PDF."""
    spread: float | None = None
    """The ± that goes with `value`, in the same unit."""


@dataclass(frozen=True)
class Heading:
    """The title of a section. Level 1 is the highest, and is numbered."""

    text: str
    anchor: str
    level: int = 2
    number: str = ""
    is_case: bool = False
    """Whether the section is a case, which the contents list whatever its level."""
    kind: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, or an item of a list."""

    spans: list[Text]
    anchors: list[str] = field(default_factory=list)
    is_list_item: bool = False
    kind: Literal["paragraph"] = "paragraph"

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass(frozen=True)
class Row:
    """One row of a table."""

    cells: list[Text]
    anchor: str = ""


@dataclass(frozen=True)
class Table:
    """A table with its caption, and any notes that go under it."""

    anchor: str
    """The target of links, which also names the exported files."""
    caption: str
    columns: list[str]
    rows: list[Row]
    notes: list[Paragraph] = field(default_factory=list)
    is_matrix: bool = False
    """Whether the cells are verdicts, which are shown as coloured tiles."""
    number: str = ""
    kind: Literal["table"] = "table"

    def cells_in_column(self, column: int) -> list[Text]:
        return [row.cells[column] for row in self.rows]

    def column_kinds(self) -> list[ColumnKind]:
        """Return what each column holds, which decides its width and alignment."""
        return [_column_kind(self.cells_in_column(i)) for i in range(len(self.columns))]


def _column_kind(cells: list[Text]) -> ColumnKind:
    if any(len(cell.text) > MAX_NAME_LENGTH for cell in cells):
        return "prose"
    numeric = sum(cell.value is not None for cell in cells)
    filled = sum(1 for cell in cells if cell.text)
    return "number" if 2 * numeric > filled else "name"


@dataclass(frozen=True)
class Figure:
    """A grid of panels with a caption."""

    anchor: str
    """The target of links, which also names the exported files."""
    caption: str
    panels: list[Plot] | list[ParticlePlot]
    columns: int
    animation: Animation | None = None
    """An animation to play above the panels, in a format that can play one."""
    card_text: list[Paragraph] = field(default_factory=list)
    """If given, the figure is a thumbnail with this text beside it, and has no caption."""
    number: str = ""
    kind: Literal["figure"] = "figure"


@dataclass(frozen=True)
class Equations:
    """The equations that define a case."""

    equations: list[Equation]
    kind: Literal["equations"] = "equations"


@dataclass(frozen=True)
class Contents:
    """The place where the table of contents goes."""

    kind: Literal["contents"] = "contents"


@dataclass(frozen=True)
class Aside:
    """The start of blocks that the PDF leaves out, and that the HTML folds under the title."""

    title: str = ""
    kind: Literal["aside"] = "aside"


@dataclass(frozen=True)
class AsideEnd:
    """The end of the blocks that an `Aside` started."""

    kind: Literal["end"] = "end"


@dataclass(frozen=True)
class MethodPicker:
    """Check boxes that choose the methods in the blocks that follow, beside which they stay."""

    case: str
    methods: list[str]
    joint_figure: str
    """The anchor of the figure, if there is one, that appears only when methods are picked."""
    kind: Literal["picker"] = "picker"


@dataclass(frozen=True)
class MethodPickerEnd:
    """The end of the blocks that a `MethodPicker` controls."""

    kind: Literal["picker-end"] = "picker-end"


@dataclass(frozen=True)
class MethodDetails:
    """All the findings of one method on one case, which the HTML unfolds when it is picked."""

    anchor: str
    method: str
    title: list[Text]
    blocks: list[Paragraph | Table]
    kind: Literal["details"] = "details"


Block = (
    Heading
    | Paragraph
    | Table
    | Figure
    | Equations
    | Contents
    | Aside
    | AsideEnd
    | MethodPicker
    | MethodPickerEnd
    | MethodDetails
)


@dataclass(frozen=True)
class Document:
    """A whole report, in no particular format."""

    title: str
    subtitle: str
    blocks: list[Block]
    author: str = ""


def with_print_flags(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """Yield each block, and whether the PDF prints it."""
    in_aside = False
    for block in blocks:
        if isinstance(block, Aside | AsideEnd):
            in_aside = isinstance(block, Aside)
            yield block, False
        else:
            is_control = isinstance(block, MethodPicker | MethodPickerEnd | MethodDetails)
            yield block, not (in_aside or is_control)


def anchors_of(block: Block) -> list[str]:
    """Return every anchor that a block defines, with those of a table's rows and notes."""
    anchors: list[str] = []
    if isinstance(block, Heading | Table | Figure | MethodDetails):
        anchors.append(block.anchor)
    if isinstance(block, Paragraph):
        anchors += block.anchors
    if isinstance(block, Table):
        anchors += [row.anchor for row in block.rows]
        anchors += [anchor for note in block.notes for anchor in note.anchors]
    return [anchor for anchor in anchors if anchor]


def plain_paragraph(text: str, lead: str = "") -> Paragraph:
    """Return a paragraph of plain text, which follows the words `lead` in bold."""
    if lead:
        return Paragraph([Text(f"{lead} ", strong=True), Text(text)])
    return Paragraph([Text(text)])


def without_blank_columns(table: Table) -> Table:
    """Return the table without the columns in which every cell is empty."""
    indices = range(len(table.columns))
    filled = [i for i in indices if any(cell.text for cell in table.cells_in_column(i))]
    return select_columns(table, filled)


def select_columns(table: Table, indices: list[int]) -> Table:
    """Return the table with only these columns."""
    rows = [replace(row, cells=[row.cells[i] for i in indices]) for row in table.rows]
    return replace(table, columns=[table.columns[i] for i in indices], rows=rows)


def number_blocks(blocks: Iterable[Block]) -> list[Block]:
    """Number the sections, tables and figures here, so that every format agrees."""
    counts: Counter[str] = Counter()
    numbered = []
    for block, is_printed in with_print_flags(blocks):
        has_caption = isinstance(block, Table | Figure) and block.caption and is_printed
        if has_caption or (isinstance(block, Heading) and block.level == 1):
            assert isinstance(block, Table | Figure | Heading)
            counts[block.kind] += 1
            block = replace(block, number=str(counts[block.kind]))
        numbered.append(block)
    return numbered
