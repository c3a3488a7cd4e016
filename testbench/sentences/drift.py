"""Sentences about what a solver does to an invariant, and what theory promises of it.

A deviation is a fraction of a scale, and `scale_name` names that, as in "its starting value".
"""

from collections.abc import Sequence

from testbench.results.records import DriftVerdict, Jump
from testbench.sentences.order import MIN_SHOWN_ERROR
from testbench.sentences.phrases import counted

MAX_LISTED_JUMPS = 3
"""A sentence lists this many jumps and counts the others, which are in the finding's `jumps`."""


# What the invariant does


def conserved(max_deviation: float) -> str:
    return f"Conserved but for round-off (within {max(max_deviation, MIN_SHOWN_ERROR):.0e})."


def stays_between(lowest: float, highest: float, scale_name: str, scaling: str | None) -> str:
    """Give the range of a bounded deviation. `scaling` is a clause about its dependence on dt."""
    low, high = (f"{end:+.3g}" if end else "0" for end in (lowest, highest))
    statement = f"The invariant's change stays between {low} and {high} of {scale_name}"
    return _with_clause(statement, scaling)


def changes_by(drift: float, scale_name: str, scaling: str | None) -> str:
    """Give the net change of an invariant. `scaling` is a clause about its dependence on dt."""
    relation = "of" if round(abs(drift), 3) < 1 else "times"
    return _with_clause(f"The invariant {_gains_or_loses(drift)} {relation} {scale_name}", scaling)


def scales_with_step(exponent: float) -> str:
    """Return the `scaling` clause for a deviation that is proportional to dt^exponent."""
    return f"at small steps this goes as dt to the power {exponent:.1f}"


def independent_of_step() -> str:
    """Return the `scaling` clause for a deviation that does not depend on dt."""
    return "a smaller dt does not change that"


def from_longer_run(factor: int, verdict: DriftVerdict, drift: float) -> str:
    statement = f"A run {factor} times as long shows that the invariant is {verdict}"
    if verdict in ("growing", "decaying"):
        return f"{statement}: by then it {_gains_or_loses(drift)}."
    return f"{statement}."


def has_jumps(jumps: Sequence[Jump]) -> str:
    sizes = ", ".join(f"{jump.size:+.3g} at t = {jump.t:.4g}" for jump in jumps[:MAX_LISTED_JUMPS])
    if len(jumps) > MAX_LISTED_JUMPS:
        sizes += f", and {counted(len(jumps) - MAX_LISTED_JUMPS, 'more time')}"
    return f"Apart from that the invariant jumps, as at a potential's cut-off, by {sizes}."


def _gains_or_loses(drift: float) -> str:
    return f"{'gains' if drift > 0 else 'loses'} {abs(drift):.3g}"


def _with_clause(statement: str, clause: str | None) -> str:
    return f"{statement}; {clause}." if clause else f"{statement}."


# Why the drift can't be estimated


def no_reference() -> str:
    return (
        "The invariant's change can't be measured, because a state is missing or there is no "
        "reference solution."
    )


def under_floor(floor: float, cause: str) -> str:
    return f"A change under {floor:.0e} can't be measured, because it is {cause}."


def too_few_steps(steps: int, needed: int) -> str:
    return (
        f"Estimating drift needs at least {needed} steps, and the run has {steps}. Give a later "
        "`until`, or a smaller dt."
    )


# What theory promises


def conserves() -> str:
    return "Theory promises that this method conserves such an invariant."


def should_conserve() -> str:
    return "By theory this method conserves such an invariant exactly."


def stays_bounded() -> str:
    return "A symplectic method promises to keep the invariant bounded."


def should_stay_bounded() -> str:
    return "A symplectic method should keep the invariant bounded."


def blows_up() -> str:
    return "Theory predicts that this step is stable."


def expected_blow_up() -> str:
    return "Theory does not promise that so long a run is stable at this step."


def falls_at_order(order: float) -> str:
    return f"That agrees with the method's order, {order:g}."


def should_fall_at_order(order: float) -> str:
    return f"The deviation should fall at order {order:g}."
