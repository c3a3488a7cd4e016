"""Judges the errors that a user's function gave, or that came as sequences, at several sizes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from testbench.analysis.error_sequence import ErrorSequence
from testbench.analysis.judge import MayBeSpectral, SpectralClaim, decide
from testbench.analysis.judge.samples import mark_levels
from testbench.base.orders import UNNAMED
from testbench.contracts import Evidence, Judgement, MeasureOnly, Note, Obstacle, OrderClaim, Sample
from testbench.results.findings import Why
from testbench.results.records import Convergence, Level
from testbench.sentences import grids as grid_sentences
from testbench.sentences import sequences as sequence_sentences
from testbench.sentences.phrases import paragraph
from testbench.usercode.error_function import Call, Variable

Claims = Mapping[str, OrderClaim | SpectralClaim]
"""The claims by the name of the error. One under `UNNAMED` is for all that have none."""


@dataclass
class Errors:
    """The errors at each size that has been tried, and what is claimed of them."""

    name: str
    variable: Variable
    claims: Claims
    calls: dict[float, Call] = field(default_factory=dict)
    """What each size gave. A size is a step or a count, as `variable` says."""
    stderr: Mapping[str, Mapping[float, float]] = field(default_factory=dict)
    """For errors that are estimated by sampling, the standard error at each size."""
    stopped_for_effort: bool = False
    """Whether finer sizes were wanted, but would be too much work on any machine."""
    skipped_for_time: float | None = None
    """A size that was wanted, but would have taken longer than the timeout on this machine."""

    @property
    def names(self) -> list[str]:
        """The names of the errors."""
        return list(dict.fromkeys(name for call in self.calls.values() for name in call.errors))

    @property
    def sizes(self) -> list[float]:
        """The sizes, coarsest first."""
        return sorted(self.calls, key=self.h, reverse=True)

    @property
    def unaffordable_size(self) -> float | None:
        """The coarsest size for which this machine lacks the time or the memory, if any."""
        stopped = (size for size in self.sizes if self.calls[size].is_too_costly)
        return next(stopped, self.skipped_for_time)

    def h(self, size: float) -> float:
        """Return the h of a size. As a count's is 1/n, this also gives the size of an h."""
        return 1 / size if self.variable == "n" else size

    def failure(self, name: str, size: float) -> str:
        """Return what the function did in place of giving this error, or "" if it gave it."""
        call = self.calls[size]
        error = call.errors.get(name, math.nan)
        if call.failure or math.isfinite(error):
            return call.failure
        return sequence_sentences.returned_not_finite(error)

    def sequence(self, name: str) -> tuple[list[float], ErrorSequence]:
        """Return the sizes at which an error is finite, and its values there."""
        sizes = [size for size in self.sizes if not self.failure(name, size)]
        stderr = self.stderr.get(name)
        return sizes, ErrorSequence(
            np.array([self.h(size) for size in sizes]),
            np.array([self.calls[size].errors[name] for size in sizes]),
            np.array([stderr[size] for size in sizes]) if stderr else None,
            any(call.single for call in self.calls.values()),
        )

    def claim(self, name: str) -> SpectralClaim | MayBeSpectral | MeasureOnly:
        """Return the claim on one error. Once anything is claimed, the rest is only measured."""
        claim = self.claims.get(name, self.claims.get(UNNAMED))
        if isinstance(claim, SpectralClaim):
            return claim
        return MeasureOnly() if self.claims and not claim else MayBeSpectral(claim)

    def place(self, *sizes: float) -> str:
        """Return a phrase such as "n = 8"."""
        return sequence_sentences.sizes(self.variable, sizes)


def judge_error(errors: Errors, name: str, evidence: Sequence[Evidence] = ()) -> Judgement:
    """Return the judgement on the finite values of one error."""
    _, sequence = errors.sequence(name)
    samples, claim = sequence.samples(), errors.claim(name)
    obstacles = sequence.obstacles(decide(samples, claim)) if samples else []
    return decide(samples, claim, [*evidence, *obstacles])


def findings(errors: Errors) -> list[Convergence]:
    """Return a finding for each named error."""
    return [_finding(errors, name) for name in errors.names]


def _finding(errors: Errors, name: str) -> Convergence:
    sizes, sequence = errors.sequence(name)
    judgement = judge_error(errors, name, _evidence(errors, name))
    sentences = [judgement.message]
    levels = dict(zip(sizes, judgement.levels, strict=True))
    at_floor = [size for size in sizes if not levels[size].trusted]
    used = [size for size in sizes if levels[size].used]
    if used and at_floor and at_floor[-1] == sizes[-1]:
        first = sizes[sizes.index(used[-1]) + 1]
        sentences.append(sequence_sentences.floor_from(errors.place(first), levels[first].reason))
    if judgement.outcome == "fail" and sequence.plateau and not at_floor:
        sentences.append(grid_sentences.errors_level_off(sequence.plateau))
    next_size = None
    if judgement.outcome == "undecided":
        next_size = errors.unaffordable_size or _next_size(errors, judgement)
        if sequence.stderr is not None:
            sentences.append(sequence_sentences.needs_more_samples())
        if errors.stopped_for_effort:
            sentences.append(sequence_sentences.stopped_for_effort(errors.place(errors.sizes[-1])))
        if next_size:
            sentences.append(sequence_sentences.next_size(errors.place(next_size)))

    reading = ""
    if sizes:
        finest_error = float(sequence.errors[-1])
        reading = sequence_sentences.covered(errors.variable, sizes[0], sizes[-1], finest_error)
        if errors.stopped_for_effort:
            reading = paragraph([reading, sequence_sentences.finer_sizes_are_costly()])
    return Convergence(
        errors.name,
        name or errors.name,
        judgement.verdict,
        judgement.order,
        judgement.expected_order,
        paragraph(sentences),
        [_level(errors, name, size, levels.get(size)) for size in errors.sizes],
        judgement.uncertainty,
        refined=errors.variable,
        claimed_by=judgement.claimed_by,
        reading=reading,
        field=name or None,
        next_run=errors.h(next_size) if next_size else None,
        reason=judgement.reason,
    )


def _next_size(errors: Errors, judgement: Judgement) -> float | None:
    """Return the size that the judge asks for, unless it has been tried or is no whole count."""
    if judgement.next_run is None:
        return None
    size = errors.h(judgement.next_run)
    size = round(size) if errors.variable == "n" else float(f"{size:.3g}")
    return size if size and size not in errors.calls else None


def _level(errors: Errors, name: str, size: float, judged: Level | None) -> Level:
    """Return the record of the run at one size. `judged` is None if that run gave no error."""
    if judged is None:
        why = Why("run-failed", sequence_sentences.run_failed(errors.failure(name, size)))
        (judged,) = mark_levels([Sample(Level(errors.h(size), None), unusable=why)], [], why)
    return replace(judged, steps=round(size) if errors.variable == "n" else 0)


def _evidence(errors: Errors, name: str) -> list[Evidence]:
    """Return what is to be said of the sizes at which an error is missing or is zero.

    A coarse size may be unstable, or too small for a stencil. A failure at the finest size may be
    a fault that refining brings out, so the coarser runs can't pass.
    """
    sizes, sequence = errors.sequence(name)
    evidence: list[Evidence] = []
    failed = [size for size in errors.sizes if size not in sizes]
    beyond = [size for size in failed if not sizes or errors.h(size) < errors.h(sizes[-1])]
    if beyond and not errors.calls[beyond[0]].is_too_costly:
        failure = errors.failure(name, beyond[0])
        if sizes:
            message = sequence_sentences.fails_when_refined(errors.place(beyond[0]), failure)
        else:
            message = sequence_sentences.left_out(errors.place(*beyond), failure)
        blocked = Obstacle("run-failed", message, blocks="pass" if sizes else "both")
        # If the runs did not pass anyway, the obstacle is not applied, and a note must say it.
        evidence.append(blocked if not sizes or _would_pass(errors, name) else Note(message))
        failed = [size for size in failed if size not in beyond]
    for _, group in groupby(failed, lambda size: type(errors.calls[size].exception)):
        alike = list(group)
        failure = errors.failure(name, alike[0])
        evidence.append(Note(sequence_sentences.left_out(errors.place(*alike), failure)))

    zeros = [size for size, error in zip(sizes, sequence.errors, strict=True) if not error]
    if zeros:
        message = sequence_sentences.exactly_zero(errors.place(*zeros))
        if len(zeros) == len(sizes):
            message = paragraph([message, sequence_sentences.always_zero()])
            return [Obstacle("no-reference", message), *evidence]
        evidence.append(Note(message))
        evidence += _own_reference_evidence(errors, name)
    return [*evidence, *_machine_evidence(errors, name)]


def _own_reference_evidence(errors: Errors, name: str) -> list[Evidence]:
    """Return a warning if only the finest error is at the floor, and that one is exactly zero.

    So it is when the finest run serves as the reference, and that drop is no spectral convergence.
    """
    sizes, sequence = errors.sequence(name)
    judgement = judge_error(errors, name)
    if sequence.errors[-1] or not judgement.levels[-2].trusted:
        return []
    message = sequence_sentences.may_be_own_reference(errors.place(sizes[-1]))
    above_floor = decide(sequence.samples()[:-1], errors.claim(name))
    if judgement.verdict == "spectral" and above_floor.verdict != "spectral":
        return [Obstacle("no-reference", message)]
    return [Note(message, only_if="undecided")]


def _machine_evidence(errors: Errors, name: str) -> list[Evidence]:
    """Withhold the verdict if this machine could not make a run, as that run might reverse it."""
    size = errors.unaffordable_size
    if size is None:
        return []
    sizes, _ = errors.sequence(name)
    message = sequence_sentences.beyond_this_machine(errors.place(size), errors.variable, sizes)
    return [Obstacle("too-few-runs", message, blocks=side) for side in ("pass", "failure")]


def _would_pass(errors: Errors, name: str) -> bool:
    """Return whether an error has a claim, or none at all, that its finite values meet."""
    return judge_error(errors, name).passed and not isinstance(errors.claim(name), MeasureOnly)
