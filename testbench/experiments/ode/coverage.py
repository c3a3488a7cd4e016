"""What the comparison of a table with the reference leaves out, so that no pass hides it."""

from collections.abc import Collection

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.contracts import Evidence, Note, Obstacle
from testbench.experiments.ode.comparison import Printout
from testbench.solvers.ode.reference.reference import Reference

CLIFF, DESCENT = 100, 3
"""Ratios between the sizes of neighbouring states. A field's tail falls by the second before it
falls by the first, and a trace quantity begins with a cliff."""
WRONG = 0.1
"""Of a trace state's own size, where no bound on the error is claimed."""


def of_missing_states(
    run: Printout, reference: Reference, skipped: Collection[str]
) -> list[Evidence]:
    names = reference.case.states
    compared = set(run.table.states if run.table else ())
    missing = [name for i, name in enumerate(names) if i not in compared and name not in skipped]
    evidence: list[Evidence] = []
    if skipped:
        limits = [f"state:{name}" for name in skipped]
        evidence.append(Note(f"As asked, {', '.join(skipped)} was left out.", {"limits": limits}))
    if missing:
        listed = ", ".join(missing[:6]) + f" and {len(missing) - 6} more" * (len(missing) > 6)
        said = (
            f"But no column was found for {listed}, so not every state is checked. Name the column "
            f"after its state, or leave the state out with --skip {missing[0]}."
        )
        evidence.append(Obstacle("states-missing", said, blocks="pass"))
    return evidence


def of_trace_states(run: Printout, reference: Reference, within: float | None) -> list[Evidence]:
    """Unnamed states are measured as one field, under which a far smaller one would vanish."""
    if not reference.case.on_grid or run.fault:
        return []
    scale, sizes = reference.solved.scale, np.abs(reference.nodes(256)[1]).max(axis=1)
    traces = _stand_apart(sizes) & (sizes < scale) & (sizes > 0)
    if not traces.any():
        return []
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(reference.curve.largest_differences(run) / sizes)
        resolved = np.minimum(reference.floor * scale / sizes, 1)
    # A state that is only round-off has no size of its own to be right to.
    noise = sizes < reference.round_off(run.steps) * scale
    wrong = traces & ~noise & (errors > np.maximum(within or WRONG, resolved))
    if not wrong.any():
        return []
    worst = int(np.where(wrong, errors, 0).argmax())
    name = reference.case.states[worst]
    said = (
        f"But {name}, of size {sizes[worst]:.2g}, is wrong by {errors[worst]:.3g} times its own "
        "size. So many unnamed states are measured as the values of one field, against the "
        "largest. Give the case names, and each is measured against its own size."
    )
    return [Obstacle("trace-state", said, blocks="pass")]


def _stand_apart(sizes: Floats) -> Bools:
    """Which states are cut off from the large ones by a cliff, and are not the tail of a field."""
    reached = sizes >= sizes.max() / CLIFF
    for order in (range(1, len(sizes)), range(len(sizes) - 2, -1, -1)):
        falling = False
        for i in order:
            before = sizes[i - order.step]
            if reached[i - order.step] and (falling or CLIFF * sizes[i] >= before):
                reached[i] = True
            falling = reached[i] and DESCENT * sizes[i] < before < sizes.max() / DESCENT
    return ~reached
