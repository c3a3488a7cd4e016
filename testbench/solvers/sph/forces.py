"""Each scheme as its sequence of passes over the particles."""

from collections.abc import Callable
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.compiled import classic, corrected, delta, layout
from testbench.solvers.sph.flow import Flow

SHIFT_STEPS = 10
"""Usual steps from one shift to the next. The time between them does not change with dt."""
SHIFT_PASSES = 3


class Forces:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.kernel = flow, flow.settings.kernel.code

    def evaluate(self) -> Floats:
        """Fill the flow's `rates`, and return the sums that `layout.TALLIES` names."""
        self.flow.refresh()
        self.flow.ledger.fill(0)
        self.passes()
        return self.flow.ledger.sum(axis=0)

    def over_pairs(
        self, loop: Callable[[int], Any], rows: int, *args: Any, light: bool = False
    ) -> None:
        self.flow.threads.run(loop(self.kernel), rows, *self.flow.lists, *args, light=light)

    def passes(self) -> None:
        raise NotImplementedError

    def after_step(self, step: int) -> None:
        """Step 0 is the start, where anything that later steps will need is compiled."""


class Classic(Forces):
    def passes(self) -> None:
        flow = self.flow
        self.over_pairs(classic.densities, flow.fluid + flow.solids)
        self.over_pairs(classic.forces, flow.fluid, flow.walls, flow.rates, flow.ledger)


class Delta(Forces):
    def passes(self) -> None:
        flow = self.flow
        self.over_pairs(delta.wall_states, flow.solids, flow.walls, flow.ledger, light=True)
        self.over_pairs(delta.forces, flow.fluid, flow.walls, flow.rates, flow.ledger)


class Corrected(Forces):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self.slopes = np.zeros(flow.fluid + flow.solids, layout.GRADIENT)
        self.moves = np.zeros((flow.fluid, 2))
        self.interval = max(1, round(SHIFT_STEPS * flow.settings.usual_dt() / flow.settings.dt))

    def passes(self) -> None:
        flow = self.flow
        self.gradients()
        outputs = self.slopes, flow.rates, flow.ledger
        self.over_pairs(corrected.forces, flow.fluid, flow.walls, *outputs)

    def gradients(self) -> None:
        flow = self.flow
        self.over_pairs(corrected.volumes, flow.fluid, self.slopes)
        self.over_pairs(corrected.wall_states, flow.solids, flow.walls, self.slopes)
        self.over_pairs(corrected.gradients, flow.fluid + flow.solids, self.slopes)

    def after_step(self, step: int) -> None:
        if step % self.interval:
            return
        flow = self.flow
        rows = flow.fluid if step else 0
        flow.refresh()
        self.gradients()
        for _ in range(SHIFT_PASSES):
            flow.refresh()
            self.over_pairs(corrected.shifts, rows, self.moves)
            arrays = flow.particles, flow.constants, self.slopes, self.moves
            flow.threads.run(corrected.carry, rows, *arrays, light=True)
            if step:
                flow.survey()


FORCES = {"classic": Classic, "delta": Delta, "corrected": Corrected}
