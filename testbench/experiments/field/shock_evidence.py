"""What the totals, plateaus and waves of a discontinuous solution add to the slope of its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.contracts import Defect, Evidence, Note, Obstacle
from testbench.diagnosis.jump_shapes import jump_shapes
from testbench.diagnosis.wave_causes import Cause, find_cause
from testbench.diagnosis.waves import Profile, Quantity, Trend, measure_quantities
from testbench.sentences import shocks as shock_sentences
from testbench.sentences.phrases import paragraph

MAX_FAULTS_LISTED = 6
"""A message has at most this many sentences on what is wrong."""


@dataclass(frozen=True, eq=False)
class WaveEvidence:
    """The evidence that all the fields of one ladder share."""

    profiles: Sequence[Profile]
    """Those of the finest runs that were completed, from the coarsest."""

    @cached_property
    def quantities(self) -> list[Quantity]:
        if len(self.profiles) < MIN_RUNS:
            return []
        return measure_quantities(self.profiles[-MIN_RUNS - 1 :])

    def with_trend(self, trend: Trend) -> list[Quantity]:
        return [quantity for quantity in self.quantities if quantity.trend == trend]

    @cached_property
    def cause(self) -> Cause | None:
        """Why the solution is wrong, or None unless some quantity is proven so."""
        return find_cause(self.quantities) if self.with_trend("wrong") else None

    @cached_property
    def shared(self) -> list[Evidence]:
        """The defect that the quantities prove, or what they leave in doubt, or their agreement."""
        if not self.quantities:
            return []
        finest = self.profiles[-1]
        pattern = finest.pattern
        wrong, unclear = self.with_trend("wrong"), self.with_trend("unclear")
        if pattern.may_reflect:
            message = shock_sentences.wave_may_reflect()
            blocks_all = bool(wrong or unclear)
            return [Obstacle("case-limits-order", message, "both" if blocks_all else "failure")]
        if cause := self.cause:
            message = shock_sentences.converges_elsewhere(cause.message, describe_faults(wrong))
            return [Defect("wrong-solution", message), Note(facts={"cause": cause.code})]
        evidence: list[Evidence] = []
        if unclear:
            message = shock_sentences.not_settled(describe_faults(unclear))
            evidence.append(Obstacle("not-asymptotic", message, "pass", finest.h / 2))
        if not all(
            quantity.is_resolved for quantity in self.quantities if quantity.kind == "position"
        ):
            message = shock_sentences.waves_unresolved()
            evidence.append(Obstacle("too-coarse", message, "failure", finest.h / 2))
        return [*evidence, Note(self._agreement(), only_if="pass")]

    @property
    def has_comparable_jumps(self) -> bool:
        """Whether a run's jumps can be measured against the exact ones: not if it has others."""
        return bool(self.profiles) and not self.with_trend("wrong")

    def shapes(self, name: str) -> list[Evidence]:
        """Return the overshoot and the width of each jump in one field, on the finest grid."""
        shapes = jump_shapes(self.profiles[-1], name) if self.has_comparable_jumps else {}
        if not shapes:
            return []
        sentences = [shock_sentences.jump_shape(wave, *shape) for wave, shape in shapes.items()]
        overshoots = {wave: shape.overshoot for wave, shape in shapes.items()}
        widths = {wave: shape.width for wave, shape in shapes.items() if shape.width is not None}
        return [
            Note(facts={"overshoots": overshoots, "widths": widths}),
            Note(paragraph(sentences[:MAX_FAULTS_LISTED]), only_if="pass"),
        ]

    def _agreement(self) -> str:
        finest = self.profiles[-1]
        largest: dict[str, float] = {}
        for quantity in (*self.with_trend("right"), *self.with_trend("faint")):
            unit = finest.h if quantity.kind == "position" else quantity.scale
            deviation = abs(quantity.deviation) / unit
            largest[quantity.kind] = max(largest.get(quantity.kind, 0), deviation)
        unread = [describe_quantity(quantity) for quantity in self.with_trend("unread")]
        sentences = [shock_sentences.agreement(largest), shock_sentences.not_read(unread)]
        if not finest.pattern.axis:
            sentences.append(shock_sentences.waves_not_followed())
        return paragraph(sentences)


def describe_quantity(quantity: Quantity) -> str:
    """Return what a quantity is, as a phrase."""
    axis = quantity.profiles[-1].pattern.axis or ""
    return shock_sentences.quantity(quantity.kind, quantity.subject, axis, quantity.place)


def describe_faults(quantities: Sequence[Quantity]) -> list[str]:
    """Return a sentence for each false shock, total, position, width and plateau among these."""
    axis = quantities[0].profiles[-1].pattern.axis or ""
    sentences: list[str] = []
    plateaus: dict[tuple[float, float], dict[str, tuple[float, float]]] = {}
    for quantity in quantities:
        name, values = quantity.subject, (quantity.reading.value, quantity.reading.exact)
        if quantity.kind == "total":
            sentences.append(shock_sentences.wrong_total(name, *values))
        elif quantity.kind == "centroid":
            sentences.append(shock_sentences.wrong_centroid(name, *values))
        elif quantity.kind == "width":
            sentences.append(shock_sentences.stays_wide(name, quantity.deviation))
        elif not quantity.place:
            sentences.append(shock_sentences.wrong_position(name, axis, *values))
        elif quantity.kind == "plateau":
            plateaus.setdefault(quantity.place, {})[name] = values
        else:
            x = quantity.place[0]
            sentences.insert(0, shock_sentences.false_shock(name, axis, x, quantity.deviation))
    room = MAX_FAULTS_LISTED - min(len(plateaus), MAX_FAULTS_LISTED // 3)
    sentences = sentences[:room]
    sentences += [shock_sentences.wrong_plateau(axis, *plateau) for plateau in plateaus.items()]
    return sentences[:MAX_FAULTS_LISTED]
