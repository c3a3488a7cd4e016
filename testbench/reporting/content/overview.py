"""A row for each case with its own method, and the methods that are unstable on it."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.analysis.cost import by_time, ranked_costs, tied_with_first
from testbench.reporting.content.checks import checks_of
from testbench.reporting.content.order import has_orders, observed
from testbench.reporting.content.subject import (
    Record,
    Subject,
    grouped,
    marked,
    records_of,
    tone_of,
    verdict_of,
)
from testbench.reporting.document import (
    Block,
    Heading,
    Paragraph,
    Row,
    Table,
    Text,
    Tone,
    without_blank_columns,
)
from testbench.reporting.wording import count, duration, listed, number, sentences
from testbench.results.findings import gravest
from testbench.results.records import Convergence, Stability


def overview(subjects: Sequence[Subject]) -> Iterator[Block]:
    if any(records_of(subject.case) for subject in subjects):
        yield _overview(subjects)
    yield from _unstable_steps(subjects)


def _overview(subjects: Sequence[Subject]) -> Table:
    targets = {s.case.cheapest.target for s in subjects if s.case.cheapest}
    cheapest = f"Cheapest for {number(min(targets))}" if len(targets) == 1 else "Cheapest"
    order = "Order" if has_orders(x for s in subjects for x in s.case.convergence) else "Error"
    columns = ["Case", "Checks", "Method", "Step", order, "Stable up to", "Accurate up to"]
    columns += ["Invariant", cheapest]
    rows = [Row(_overview_row(subject, len(targets) > 1)) for subject in subjects]
    table = without_blank_columns(Table("findings-by-case", "", columns, rows))
    about = {
        "Order": "the observed order",
        "Error": "the verdict on its error",
        "Stable up to": "the largest stable step",
        "Accurate up to": "the largest that keeps the error within 1%",
        "Invariant": "what happens to its first invariant",
    }
    shown = listed([words for column, words in about.items() if column in table.columns])
    caption = sentences(
        f"Each case with its own method{f': {shown}' if shown else ''}.",
        "The last column is the cheapest method for that error: the fastest, or where runs are too "
        "short to time, the one with the fewest evaluations." * bool(targets),
    )
    return replace(table, caption=caption)


def _overview_row(subject: Subject, with_target: bool) -> list[Text]:
    case = subject.case
    methods = case.methods
    method = case.method if case.method in methods or not methods else methods[0]

    def own(records: Sequence[Record]) -> Record | None:
        found = [x for x in records if x.method == method]
        by_norm = any(getattr(x, "part", "") for x in found)
        return gravest(found) if by_norm else next(iter(found), None)

    tones = [check.tone for check in checks_of(subject)]
    tone: Tone = "fail" if "fail" in tones else "warn" if "warn" in tones else "pass"
    order, limit, drift = own(case.convergence), own(case.stability), own(case.energy)
    return [
        Text(case.name, link=subject.slug),
        marked(f"{tones.count('pass')}/{len(tones)}", tone) if tones else Text(""),
        Text(method),
        _step(subject, case.dt if method == case.method else None),
        order_verdict(subject, order) if order else Text(""),
        _limit(subject, limit) if limit else Text(""),
        _step(subject, limit.accurate_dt if limit else None),
        verdict_of(drift, subject.anchor(drift)) if drift else Text(""),
        _cheapest(subject, with_target),
    ]


def order_verdict(subject: Subject, study: Convergence) -> Text:
    words = dict.fromkeys(["confirmed", "observed", "converges"], observed(study)) | {
        "higher": f"{observed(study)}\u00a0↑"
    }
    words["lower"] = f"{observed(study)}\u00a0↓"
    text = words.get(study.verdict, "") if study.order is not None else ""
    if study.refined == "tolerance" and study.passed and study.verdict != "exact":
        text = "tolerance"  # its slope is not the method's order, so it must not look like one
    cell = marked(text or study.verdict, tone_of(study), subject.anchor(study))
    return replace(cell, rank=study.order if text and text != "tolerance" else None)


def _limit(subject: Subject, study: Stability) -> Text:
    words = {"never": "no step", "always": "any step"}.get(study.verdict, study.verdict)
    if study.verdict == "conditional" and study.critical_dt:
        words = subject.step(study.critical_dt, 4)
        if study.spacing:
            words += f" at dx\u00a0=\u00a0{number(study.spacing)}"
    cell = marked(words, "" if study.passed else tone_of(study), subject.anchor(study))
    rank = {"never": 0, "always": sys.float_info.max}.get(study.verdict)
    return replace(cell, value=study.critical_dt, unit=subject.case.time_unit, rank=rank)


def _step(subject: Subject, dt: float | None) -> Text:
    return Text(subject.step(dt), dt, unit=subject.case.time_unit) if dt else Text("")


def _cheapest(subject: Subject, with_target: bool) -> Text:
    cheapest, link = subject.case.cheapest, f"{subject.slug}-cost"
    if not cheapest:
        return Text("")
    target = f" for {number(cheapest.target)}" if with_target else ""
    if not cheapest.costs:
        return Text(f"none reached it{target}", link=link)
    best = ranked_costs(cheapest.costs)[0]
    if not by_time(cheapest.costs):
        return Text(f"{best.method}{target}", link=link)
    ties = len(tied_with_first(cheapest.costs))
    tied = f" or {count(ties, 'other')}" if ties else ""
    return Text(f"{best.method}{tied}{target} ({duration(best.seconds)})", link=link)


def _unstable_steps(subjects: Sequence[Subject]) -> Iterator[Block]:
    """A divergence that theory predicts passes its check, but the reader must still hear of it."""
    items = []
    for subject in subjects:
        dt = subject.case.dt
        never = [x for x in subject.case.stability if x.verdict == "never"]
        over = [x for x in subject.case.stability if dt and 0 < (x.critical_dt or 0) < dt]
        if subject.case.kind == "sph":  # each scheme has a step of its own
            over = [x for x in over if x.method == subject.case.method]
        parts = [f"{listed([x.method for x in never])} at any step"] if never else []
        if over and dt:
            parts.append(f"{listed([x.method for x in over])} at its step of {subject.step(dt)}")
        if parts:
            items.append(("; ".join(parts), subject))
    groups = list(grouped(items, lambda item: item[0]).items())
    if groups:
        yield Heading("What is unstable", "unstable")
    for text, group in groups:
        runs = []
        for _, subject in group:
            name = Text(subject.case.name, link=f"{subject.slug}-stability", strong=True)
            runs += [name, Text(", ")]
        yield Paragraph([*runs[:-1], Text(f": {text}.")], item=True)
