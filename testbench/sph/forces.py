"""Each scheme as its sequence of passes over the particles."""

import numpy as np

from testbench.base.arrays import Floats
from testbench.sph.compiled import classic, corrected, delta, layout
from testbench.sph.flow import Flow

SHIFT_STEPS = 10
"""Usual steps from one shift to the next. The time between them does not change with dt."""
SHIFT_PASSES = 3


class Forces:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow

    def evaluate(self) -> Floats:
        """Fill the flow's `rates`, and return the sums that `layout.TALLIES` names."""
        self.flow.refresh()
        self.flow.ledger.fill(0)
        self.passes()
        return self.flow.ledger.sum(axis=0)

    def passes(self) -> None:
        raise NotImplementedError

    def after_step(self, step: int) -> None:
        """Step 0 is the start, where anything that later steps will need is compiled."""


class Classic(Forces):
    def passes(self) -> None:
        flow, run = self.flow, self.flow.team.run
        run(classic.densities, flow.fluid + flow.solids, *flow.lists)
        run(classic.forces, flow.fluid, *flow.lists, flow.walls, flow.rates, flow.ledger)


class Delta(Forces):
    def passes(self) -> None:
        flow, run = self.flow, self.flow.team.run
        run(delta.wall_states, flow.solids, *flow.lists, flow.walls, flow.ledger, light=True)
        run(delta.forces, flow.fluid, *flow.lists, flow.walls, flow.rates, flow.ledger)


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
        flow.team.run(corrected.forces, flow.fluid, *flow.lists, flow.walls, *outputs)

    def gradients(self) -> None:
        flow, run = self.flow, self.flow.team.run
        run(corrected.volumes, flow.fluid, *flow.lists, self.slopes)
        run(corrected.wall_states, flow.solids, *flow.lists, flow.walls, self.slopes)
        run(corrected.gradients, flow.fluid + flow.solids, *flow.lists, self.slopes)

    def after_step(self, step: int) -> None:
        if step % self.interval:
            return
        flow, run = self.flow, self.flow.team.run
        rows = flow.fluid if step else 0
        flow.refresh()
        self.gradients()
        for _ in range(SHIFT_PASSES):
            flow.refresh()
            run(corrected.shifts, rows, *flow.lists, self.moves)
            run(corrected.carry, rows, flow.particles, flow.constants, self.slopes, self.moves)
            if step:
                flow.survey()


FORCES = {"classic": Classic, "delta": Delta, "corrected": Corrected}
