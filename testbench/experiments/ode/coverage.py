"""What the comparison of a table with the reference leaves out, so that no pass hides it."""

from collections.abc import Collection

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.contracts import Evidence, Note, Obstacle
from testbench.experiments.ode.comparison import TableRun
from testbench.sentences import tables as table_sentences
from testbench.solvers.ode.reference.reference import Reference

CLIFF_RATIO = 100
"""A trace quantity begins with a fall in size by this factor from one state to the next."""
DESCENT_RATIO = 3
"""The tail of a field falls by this factor between states before it falls by `CLIFF_RATIO`."""
MAX_TRACE_ERROR = 0.1
"""The error allowed in a trace state, as a fraction of its own size, if no bound is claimed."""


def missing_state_evidence(
    run: TableRun, reference: Reference, skipped: Collection[str]
) -> list[Evidence]:
    """Return a note on the states that the user skipped, and an obstacle for any others missing."""
    names = reference.case.states
    compared = set(run.table.states if run.table else ())
    missing = [name for i, name in enumerate(names) if i not in compared and name not in skipped]
    evidence: list[Evidence] = []
    if skipped:
        limits = [f"state:{name}" for name in skipped]
        evidence.append(Note(table_sentences.states_skipped(skipped), {"limits": limits}))
    if missing:
        message = table_sentences.states_missing(missing)
        evidence.append(Obstacle("states-missing", message, blocks="pass"))
    return evidence


def trace_state_evidence(
    run: TableRun, reference: Reference, within: float | None
) -> list[Evidence]:
    """Return an obstacle if a very small state is wrong by much of its own size.

    Unnamed states are measured as one field, in whose error a far smaller state would vanish.
    """
    if not reference.case.on_grid or run.fault:
        return []
    scale = reference.numerical.scale
    sizes = np.abs(reference.nodes(256)[1]).max(axis=1)
    is_trace = _beyond_a_cliff(sizes) & (sizes < scale) & (sizes > 0)
    if not is_trace.any():
        return []
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(reference.curve.largest_differences(run) / sizes)
        floors = np.minimum(reference.floor * scale / sizes, 1)
    # A state that is only round-off has no size of its own to be right to.
    is_noise = sizes < reference.round_off(run.steps) * scale
    is_wrong = is_trace & ~is_noise & (errors > np.maximum(within or MAX_TRACE_ERROR, floors))
    if not is_wrong.any():
        return []
    worst = int(np.where(is_wrong, errors, 0).argmax())
    message = table_sentences.trace_state(reference.case.states[worst], sizes[worst], errors[worst])
    return [Obstacle("trace-state", message, blocks="pass")]


def _beyond_a_cliff(sizes: Floats) -> Bools:
    """Return which states a cliff cuts off from the large ones, other than the tail of a field."""
    connected = sizes >= sizes.max() / CLIFF_RATIO
    for sweep in (range(1, len(sizes)), range(len(sizes) - 2, -1, -1)):
        in_tail = False
        for i in sweep:
            before = sizes[i - sweep.step]
            if connected[i - sweep.step] and (in_tail or CLIFF_RATIO * sizes[i] >= before):
                connected[i] = True
            descends = DESCENT_RATIO * sizes[i] < before < sizes.max() / DESCENT_RATIO
            in_tail = connected[i] and descends
    return ~connected
