"""A case as the sections of a report see it, and the parts that those sections share."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from testbench.reporting.document import (
    Paragraph,
    Row,
    Table,
    Text,
    Tone,
    paragraph,
    without_blank_columns,
)
from testbench.reporting.style import Style, styles_of
from testbench.reporting.wording import duration, listed, number, tidied, with_unit
from testbench.results.findings import Finding, Outcome
from testbench.results.records import CaseResult, Convergence, Drift, Results, Stability

PANEL_LIMIT = 6
"""More curves than this in one panel can't be followed."""
FOLD = 4
"""This many rows that say the same are put as one sentence."""
_TONES: dict[Outcome, Tone] = {"pass": "pass", "fail": "fail", "undecided": "warn", "measured": ""}

Judged = Convergence | Stability | Drift
Record = TypeVar("Record", bound=Judged)


def study_of(record: Judged) -> str:
    if isinstance(record, Convergence):
        return "error" if record.single or record.verdict in ("within", "outside") else "order"
    return "stability" if isinstance(record, Stability) else "drift"


@dataclass(frozen=True)
class Subject:
    case: CaseResult
    slug: str
    """Unique in the report, and safe as a file name or an anchor."""
    styles: dict[str, Style]
    families: dict[str, str]

    @property
    def step_label(self) -> str:
        return with_unit("step dt", self.case.time_unit)

    def step(self, dt: float, digits: int = 3) -> str:
        unit = self.case.time_unit
        if dt == 1 and re.fullmatch("[a-z]{3,}s", unit):
            unit = unit[:-1]
        return f"{number(dt, digits)}\u00a0{unit}".strip()

    def anchor(self, record: Judged) -> str:
        """Of the record's row."""
        records = records_of(self.case)
        return f"{self.slug}-verdict-{next(i for i, x in enumerate(records) if x is record)}"

    def detail(self, method: str) -> str:
        """The anchor of all that was found of a method here."""
        return f"{self.slug}-method-{self.case.methods.index(method) + 1}"

    def own_first(self, records: Sequence[Record]) -> list[Record]:
        return sorted(records, key=lambda record: record.method != self.case.method)

    def panels(self, records: Sequence[Record]) -> list[tuple[str, list[Record]]]:
        """Records in titled groups that are small enough to draw, each family kept together."""
        if len(records) <= PANEL_LIMIT:
            return [("", list(records))] if records else []
        groups: list[tuple[list[str], list[Record]]] = []
        for family, members in grouped(records, lambda x: self.families.get(x.method, "")).items():
            for start in range(0, len(members), PANEL_LIMIT):
                part = members[start : start + PANEL_LIMIT]
                home = next((g for g in groups if len(g[1]) + len(part) <= PANEL_LIMIT), None)
                if home is None:
                    groups.append(home := ([], []))
                home[0].append(family)
                home[1].extend(part)
        return [(", ".join(filter(None, names)), members) for names, members in groups]


def subjects(results: Results) -> list[Subject]:
    styles = styles_of(x.method for case in results.cases for x in records_of(case))
    found: list[Subject] = []
    for i, case in enumerate(results.cases, 1):
        # With its number in front, no name can clash with another or with the report's own.
        name = re.sub("[^a-z0-9]+", "-", case.name.lower())[:40].strip("-")
        found.append(Subject(case, f"{i}-{name or 'case'}", styles, results.families))
    return found


def records_of(case: CaseResult) -> list[Judged]:
    return [*case.convergence, *case.stability, *case.energy]


Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def quantity(value: float | None, digits: int = 3) -> Text:
    return Text(number(value, digits), value)


def timing(seconds: float | None, spread: float | None = None, before: str = "") -> Text:
    return Text(before + duration(seconds, spread), seconds, unit="s")


def tone_of(finding: Finding) -> Tone:
    return _TONES[finding.outcome]


def marked(text: str, tone: Tone, link: str = "", value: float | None = None) -> Text:
    """A verdict, with a sign that says in grey what its colour says."""
    sign = {"pass": "✓\u00a0", "fail": "✗\u00a0", "warn": "?\u00a0"}.get(tone, "")
    return Text(sign + text, value, tone, link)


def verdict_of(record: Judged, link: str = "") -> Text:
    """Instability and drift that were rightly found are no merit, so they get no tick."""
    if isinstance(record, Convergence) or not record.passed:
        return marked(verdict_words(record), tone_of(record), link)
    sign = {"growing": "↗ ", "decaying": "↘ "}.get(record.verdict, "")
    return Text(sign.replace(" ", "\u00a0") + verdict_words(record), link=link)


def verdict_words(record: Judged) -> str:
    if record.reason == "against-prediction":
        return "differs from theory"
    return {"never": "never stable", "always": "always stable"}.get(record.verdict, record.verdict)


def verdict_table(
    subject: Subject,
    name: str,
    caption: str,
    columns: dict[str, Callable[[Record], Text]],
    records: Sequence[Record],
    dull: Callable[[Record], float | None],
) -> Iterator[Table | Paragraph]:
    """A row a record, between its method and its message.

    `dull` gives a size to records that need no row of their own, such as an exact method's
    round-off. If several have one verdict for one reason, one note quotes the largest.
    """
    foldable = [x for x in records if x.passed and dull(x) is not None]
    alike = grouped(foldable, lambda x: (x.verdict, x.reason))
    folded = [group for group in alike.values() if len(group) >= FOLD]
    notes = [_note(subject, group, len(records), dull) for group in folded]
    noted = {anchor for note in notes for anchor in note.anchors}
    kept = [x for x in records if subject.anchor(x) not in noted]
    messages, ending = _common_ending([tidied(x.message) for x in kept])
    rows = [
        _row(subject, x, columns.values(), said) for x, said in zip(kept, messages, strict=True)
    ]
    notes = [paragraph(ending, "For every row."), *notes] if ending else notes
    headings = ["Scheme" if subject.case.kind == "sph" else "Method", *columns, "Finding"]
    table = Table(f"{subject.slug}-{name}", caption, headings, rows, notes)
    yield from [without_blank_columns(table)] if rows else notes


def _common_ending(messages: list[str]) -> tuple[list[str], str]:
    """The messages without a last sentence that they all share, and that sentence."""
    parts = [re.fullmatch(r"(.+\.) ([A-Z].+)", message) for message in messages]
    endings = {found[2] if found else "" for found in parts}
    if len(messages) < 3 or len(endings) > 1 or "" in endings:
        return messages, ""
    return [found[1] for found in parts if found], endings.pop()


def _row(
    subject: Subject, record: Record, cells: Iterable[Callable[[Record], Text]], message: str
) -> Row:
    method = Text(record.method, strong=record.method == subject.case.method)
    return Row([method, *(cell(record) for cell in cells), Text(message)], subject.anchor(record))


def _note(
    subject: Subject, group: list[Record], out_of: int, size: Callable[[Record], float | None]
) -> Paragraph:
    worst = max(group, key=lambda record: size(record) or 0)
    said = tidied(worst.message)
    if any(record.message != worst.message for record in group):
        said = f"{'The worst is' if size(worst) else 'For example,'} {worst.method}: {said}"
    methods = listed([x.method for x in group]) if len(group) < out_of else f"all {out_of} methods"
    lead = marked(verdict_words(worst).capitalize(), verdict_of(worst).tone)
    runs = [replace(lead, strong=True), Text(f" for {methods}. {said}")]
    return Paragraph(runs, [subject.anchor(record) for record in group])
