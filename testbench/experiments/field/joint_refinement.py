"""Refining the grid and the step together, as a user would run the code.

On one coarse grid the step may show an order that it loses on fine ones, as a splitting does at a
Dirichlet boundary. An error in dt/h shows on no single grid at all.
"""

from dataclasses import replace

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import ORDER_GAP
from testbench.contracts import Defect, Evidence, Note, Obstacle, OrderClaim, Sample
from testbench.sentences import fields as field_sentences

MIN_STEP_ERROR_FRACTION = 0.05
"""The step must be behind this much of the finest run's error, for its order there to matter."""


def joint_refinement_evidence(
    changes: list[Sample], finest: Sample, claim: OrderClaim | None, cells: int
) -> list[Evidence]:
    """Judge the `changes` that halving the step makes on each grid, up to `cells` a side.

    `finest` is the whole error on the last grid. The claim is the lower of those in space and in
    time, since terms in both are allowed.
    """
    judgement = decide(changes, claim and replace(claim, note=""))
    rates = judgement.rates
    if not (rates and changes[-1].error > MIN_STEP_ERROR_FRACTION * finest.error):
        return []
    if judgement.outcome == "fail":
        if judgement.verdict in ("stalled", "diverged") or not claim:
            return [Defect("error-stalls", field_sentences.joint_error_stalls(cells, rates))]
        message = field_sentences.order_reduction(cells, rates, claim.order)
        return [Defect("order-reduction", message, judgement.order or rates[-1])]
    if claim and not judgement.passed and rates[-1] < claim.order - ORDER_GAP:
        message = field_sentences.joint_slopes_fall_short(cells, rates, claim.order)
        return [Obstacle("coupled-errors", message, "pass", judgement.next_run)]
    return [Note(field_sentences.joint_last_slope(cells, rates[-1]))]
