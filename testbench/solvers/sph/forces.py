"""This module evaluates each scheme's forces, as a sequence of passes over the particles."""

from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.compiled import classic, corrected, delta, delta_walls, layout
from testbench.solvers.sph.flow import Flow

STEPS_PER_SHIFT = 10
"""`corrected` shifts once in this many default steps.

The time between shifts therefore does not change with dt.
"""
SHIFT_PASSES = 3
"""Each shift is made of this many moves, all with the gradients from before the first."""


class Forces:
    """This is the base class of the schemes, each of which supplies `run_passes`."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.kernel_code = flow.settings.kernel.code

    def evaluate(self) -> Floats:
        """Fill the flow's `rates`, and return the sums that `layout.SUM_NAMES` lists."""
        self.flow.refresh_neighbours()
        self.flow.block_sums.fill(0)
        self.run_passes()
        return self.flow.block_sums.sum(axis=0)

    def run_pair_loop(
        self,
        loop: Callable[[int], Callable[..., None]],
        rows: int,
        *args: layout.Records,
        cheap: bool = False,
    ) -> None:
        """Run a loop over neighbours, compiled for this kernel, on the first `rows` rows."""
        self.flow.threads.run(
            loop(self.kernel_code), rows, *self.flow.pair_arguments, *args, cheap=cheap
        )

    def run_passes(self) -> None:
        """Run the scheme's loops, which write to the flow's `rates` and `block_sums`."""
        raise NotImplementedError

    def after_step(self, step: int) -> None:
        """Do whatever the scheme does between steps.

        Step 0 is the start, where anything that later steps will need is compiled.
        """


class Classic(Forces):
    """The `classic` scheme sums the densities and then the forces."""

    def run_passes(self) -> None:
        flow = self.flow
        self.run_pair_loop(classic.compute_densities, flow.n_fluid + flow.n_solid)
        self.run_pair_loop(
            classic.compute_forces, flow.n_fluid, flow.walls, flow.rates, flow.block_sums
        )


class Delta(Forces):
    """The `delta` scheme finds the walls' states, the stresses, and then the forces."""

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self.ghosts = layout.aligned_zeros(len(flow.particles), layout.PARTICLE)
        """These are the solids' particles as if they were fluid. The fluid's rows stay empty."""
        self.fluxes = layout.aligned_zeros(flow.n_fluid, layout.FLUX)
        self.gradients = layout.aligned_zeros(flow.n_fluid, layout.VELOCITY_GRADIENT)
        self.surfaces = layout.aligned_zeros(flow.n_fluid, layout.FREE_SURFACE)
        self.near_surface = np.zeros(flow.n_fluid // layout.LANES + 1, np.bool_)
        """For each group of rows, this says whether any has a neighbour at a free surface."""

    def run_passes(self) -> None:
        flow = self.flow
        ghosts = self.ghosts[-len(flow.particles) :]  # the solids move up as fluid is lost
        inputs = (
            flow.particles,
            flow.constants,
            flow.neighbours.group_starts,
            flow.neighbours.interleaved,
        )
        outputs = (
            self.fluxes,
            self.gradients,
            self.surfaces,
            self.near_surface,
            flow.rates,
            flow.block_sums,
        )
        wall_arrays = flow.walls, ghosts, flow.block_sums
        self.near_surface.fill(False)
        self.run_pair_loop(delta_walls.compute_states, flow.n_solid, *wall_arrays, cheap=True)
        flow.threads.run(
            delta.compute_stresses(self.kernel_code), flow.n_fluid, *inputs, ghosts, *outputs
        )
        flow.threads.run(delta.compute_forces(self.kernel_code), flow.n_fluid, *inputs, *outputs)
        self.run_pair_loop(
            delta_walls.compute_forces,
            flow.n_fluid,
            *wall_arrays,
            self.gradients,
            flow.rates,
            cheap=True,
        )


class Corrected(Forces):
    """The `corrected` scheme finds gradients and then forces, and shifts between steps."""

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self.gradients = np.zeros(flow.n_fluid + flow.n_solid, layout.GRADIENT)
        self.displacements = np.zeros((flow.n_fluid, 2))
        self.shift_interval = max(
            1, round(STEPS_PER_SHIFT * flow.settings.default_dt() / flow.settings.dt)
        )

    def run_passes(self) -> None:
        flow = self.flow
        self.compute_gradients()
        outputs = self.gradients, flow.rates, flow.block_sums
        self.run_pair_loop(corrected.compute_forces, flow.n_fluid, flow.walls, *outputs)

    def compute_gradients(self) -> None:
        """Compute the volumes, the walls' states and the corrected gradients."""
        flow = self.flow
        self.run_pair_loop(corrected.compute_volumes, flow.n_fluid, self.gradients)
        self.run_pair_loop(corrected.compute_wall_states, flow.n_solid, flow.walls, self.gradients)
        self.run_pair_loop(corrected.compute_gradients, flow.n_fluid + flow.n_solid, self.gradients)

    def after_step(self, step: int) -> None:
        """Shift the particles if that is due. At step 0 the shift runs on no rows, to compile."""
        if step % self.shift_interval:
            return
        flow = self.flow
        rows = flow.n_fluid if step else 0
        flow.refresh_neighbours()
        self.compute_gradients()
        for _ in range(SHIFT_PASSES):
            flow.refresh_neighbours()
            self.run_pair_loop(corrected.compute_shifts, rows, self.displacements)
            arrays = flow.particles, flow.constants, self.gradients, self.displacements
            flow.threads.run(corrected.apply_shifts, rows, *arrays, cheap=True)
            if step:
                flow.check_fluid()


FORCES = {"classic": Classic, "delta": Delta, "corrected": Corrected}
