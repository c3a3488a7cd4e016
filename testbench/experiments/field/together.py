"""Refining the grid and the step together, as a user would run the code.

On one coarse grid the step may show an order that it loses on fine ones, as a splitting does at a
Dirichlet boundary. An error in dt/h shows on no single grid at all.
"""

from dataclasses import replace

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import ORDER_GAP
from testbench.contracts import Defect, Evidence, Judgement, Note, Obstacle, OrderClaim, Sample

TELLING = 0.05
"""The step must be behind this much of the finest run's error, for its order there to matter."""


def of_refining_both(
    changes: list[Sample], finest: Sample, claim: OrderClaim | None, cells: int
) -> list[Evidence]:
    """`changes` are what halving the step does on each grid, up to `cells` a side.

    The claim is the lower of those in space and in time, since terms in both are allowed.
    """
    seen = decide(changes, claim and replace(claim, note=""))
    lead = f"With the grid refined along with the step, to {cells} cells a side"
    slopes = ", ".join(f"{rate:.2f}" for rate in seen.rates[-4:])
    if not (seen.rates and changes[-1].error > TELLING * finest.error):
        return []
    if seen.outcome == "fail":
        return [_defect(seen, f"{lead}, the step's error has slopes {slopes}", claim)]
    if claim and not seen.passed and seen.rates[-1] < claim.order - ORDER_GAP:
        said = f"{lead}, the step's error has slopes {slopes}, which fall short of {claim.order:g}."
        return [Obstacle("coupled-errors", said, "pass", seen.next_run)]
    return [Note(f"{lead}, the last slope is {seen.rates[-1]:.2f}.")]


def _defect(seen: Judgement, said: str, claim: OrderClaim | None) -> Defect:
    if seen.verdict in ("stalled", "diverged") or not claim:
        return Defect("error-stalls", f"{said}: it has a term in dt/h, which does not vanish.")
    cause = (
        "The order that the step shows on one coarse grid is lost on fine ones, as it is where "
        "stages or split steps do not meet the boundary conditions."
    )
    order = seen.order or seen.rates[-1]
    return Defect("order-reduction", f"{said}, below order {claim.order:g}. {cause}", order)
