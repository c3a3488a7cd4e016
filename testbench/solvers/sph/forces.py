"""This module evaluates each scheme's forces, as a sequence of passes over the particles."""

from collections.abc import Callable

import numpy as np

from testbench.solvers.sph.compiled import classic, corrected, delta, delta_walls, layout
from testbench.solvers.sph.compiled.lanes import LANES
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

    def evaluate(self) -> None:
        """Fill the flow's `rates` and `block_sums`."""
        self.flow.refresh_neighbours()
        self.flow.block_sums.fill(0)
        self.run_passes()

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
        self.faces = layout.aligned_zeros(len(flow.particles), layout.FACE)
        self.fluxes = layout.aligned_zeros(flow.n_fluid, layout.FLUX)
        self.gradients = layout.aligned_zeros(flow.n_fluid, layout.VELOCITY_GRADIENT)
        self.surfaces = layout.aligned_zeros(flow.n_fluid, layout.FREE_SURFACE)
        self.near_surface = np.zeros(flow.n_fluid // LANES + 1, np.bool_)
        """For each group of rows, this says whether any has a neighbour at a free surface."""

    def run_passes(self) -> None:
        flow, run, kernel = self.flow, self.flow.threads.run, self.kernel_code
        rows = len(flow.particles)  # the solids move up as fluid is lost
        ghosts, faces = self.ghosts[-rows:], self.faces[-rows:]
        solids = flow.particles, flow.constants, flow.solid_lists.starts, flow.solid_lists.lines
        fluid = flow.particles, flow.constants, flow.fluid_lists.starts, flow.fluid_lists.lines
        shared = self.fluxes, self.gradients, self.surfaces, self.near_surface
        outputs = flow.rates, flow.block_sums
        self.near_surface.fill(False)
        states, wall_forces = delta_walls.compute_states(kernel), delta_walls.compute_forces(kernel)
        run(states, flow.n_solid, *solids, flow.walls, ghosts, faces, flow.block_sums, cheap=True)
        run(delta.compute_stresses(kernel), flow.n_fluid, *fluid, ghosts, *shared, *outputs)
        run(delta.compute_forces(kernel), flow.n_fluid, *fluid, *shared, *outputs)
        run(wall_forces, flow.n_fluid, *fluid, ghosts, faces, self.gradients, *outputs, cheap=True)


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
