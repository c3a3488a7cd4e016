"""Each scheme as its sequence of passes over the particles."""

from collections.abc import Callable
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.compiled import classic, corrected, delta, delta_walls, layout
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
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self.ghosts = layout.aligned(len(flow.particles), layout.PARTICLE)
        """The solids' particles as fluid would be in their place. The fluid's rows stay empty."""
        kinds = layout.FLUX, layout.SLOPE, layout.EDGE
        self.fluxes, self.slopes, self.edges = (layout.aligned(flow.fluid, kind) for kind in kinds)
        self.shallow = np.zeros(flow.fluid // layout.LANES + 1, np.bool_)
        """For each group of rows, whether any has a neighbour at a free surface."""

    def passes(self) -> None:
        flow, run = self.flow, self.flow.threads.run
        ghosts = self.ghosts[-len(flow.particles) :]  # the solids move up as fluid is lost
        lines = flow.particles, flow.constants, flow.neighbours.line_starts, flow.neighbours.lines
        found = self.fluxes, self.slopes, self.edges, self.shallow, flow.rates, flow.ledger
        walls = flow.walls, ghosts, flow.ledger
        self.shallow.fill(False)
        self.over_pairs(delta_walls.states, flow.solids, *walls, light=True)
        run(delta.stresses(self.kernel), flow.fluid, *lines, ghosts, *found)
        run(delta.forces(self.kernel), flow.fluid, *lines, *found)
        self.over_pairs(delta_walls.forces, flow.fluid, *walls, self.slopes, flow.rates, light=True)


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
