"""What a report shows of a discontinuous solution, besides what it shows of any field."""

import math
from collections.abc import Sequence
from dataclasses import replace

from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.diagnosis.jump_shapes import jump_shapes
from testbench.diagnosis.waves import Profile
from testbench.exhibits import field
from testbench.experiments.field.errors import FieldRun
from testbench.experiments.field.experiment import FieldExperiment
from testbench.experiments.field.shock_evidence import WaveEvidence, describe_quantity
from testbench.experiments.field.shocks import ShockExperiment
from testbench.problems.field.case import FieldCase
from testbench.results.exhibits import METHOD, Exhibit, Table, finite
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Equation
from testbench.sentences.phrases import listed

_TREND_WORDS = {
    "right": "no fault shown",
    "faint": "no fault shown",
    "unread": "not resolved",
    "unclear": "not settled",
    "wrong": "wrong",
}


def exhibit_jobs(subject: Subject) -> list[Job]:
    if isinstance(subject.problem, FieldCase) and subject.problem.riemann:
        return [Job(subject.problem.name, 0.0, describe, (subject.problem,))]
    return field.exhibit_jobs(subject)


def describe(case: FieldCase) -> CaseResult:
    """Return a Riemann problem's laws and states, for the head of its section."""
    problem = case.riemann
    assert problem and case.span
    left, right = (
        listed([f"{name} = {value:g}" for name, value in side.items()])
        for side in (problem.left, problem.right)
    )
    reference = (
        f"The exact solution of the Riemann problem at t = {case.span[1]:g}. It starts with {left} "
        f"for {case.file.axes[0]} < {problem.at:g}, and with {right} beyond."
    )
    laws = [Equation("other", "0", text) for text in case.file.equations.values()]
    return replace(field.describe(case), equations=laws, reference=reference)


def illustrate_finding(
    experiment: FieldExperiment, finding: Finding, runs: Sequence[FieldRun]
) -> list[CaseResult]:
    """Return any field's figures, with tables of the waves after those of the last field."""
    results = field.illustrate_finding(experiment, finding, runs)
    if not (results and isinstance(experiment, ShockExperiment)):
        return results
    waves, name = experiment.waves, getattr(finding, "field", None)
    if name != experiment.reference.fields[-1] or not waves.profiles:
        return results
    tables = _quantities(waves)
    if waves.has_comparable_jumps:
        tables += _shapes(waves.profiles[-1])
    tables = [table.of(experiment.name) for table in tables]
    return [*results, CaseResult(experiment.problem.name, solution=tables)]


def _quantities(waves: WaveEvidence) -> list[Exhibit]:
    """Return a table of the totals, positions and plateaus on the finest grid."""
    quantities = [q for q in waves.quantities if math.isfinite(q.reading.exact)]
    if not quantities:
        return []
    rows: list[list[str | int | float | None]] = []
    for quantity in quantities:
        # Under a millionth of its scale a value is round-off, which would only clutter the table.
        digits = 5 - math.floor(math.log10(quantity.scale))
        value, exact = (finite(round(number, digits) + 0.0) for number in quantity.reading[:2])
        shown = [None if number is None else f"{number:.6g}" for number in (value, exact)]
        rows.append([describe_quantity(quantity), *shown, _TREND_WORDS[quantity.trend]])
    caption = (
        f"The totals, waves and plateaus of {METHOD} at h = {waves.profiles[-1].h:.3g}. "
        "One is wrong if its deviation stays as the grid is refined, and is more than the error "
        "that is left on this grid could explain."
    )
    wrong = [[i, 1] for i, quantity in enumerate(quantities) if quantity.trend == "wrong"]
    return [Table(caption, ["Quantity", "Computed", "Exact", "Verdict"], rows, wrong)]


def _shapes(finest: Profile) -> list[Exhibit]:
    """Return a table of each jump's width and overshoot, in each field that has it."""
    rows: list[list[str | int | float | None]] = [
        [wave, name, None if width is None else f"{width:.1f}", f"{overshoot:.1%}"]
        for name in finest.fields
        for wave, (overshoot, width) in jump_shapes(finest, name).items()
    ]
    caption = (
        f"The jumps of {METHOD} at h = {finest.h:.3g}. The width is from 10% to 90% of the jump, "
        "and the overshoot is a fraction of it."
    )
    return [Table(caption, ["Jump", "Field", "Width in cells", "Overshoot"], rows)] if rows else []
