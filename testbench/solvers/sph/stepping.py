"""This module advances a flow in time, by leapfrog or by a Runge–Kutta method."""

import time
from collections.abc import Iterator

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.sph.solids import POSE_SIZE
from testbench.solvers.sph.compiled import layout, moves
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.forces import FORCES

POSE_BATCH_STEPS = 512
"""The solids' poses are evaluated for this many steps in one vectorised call."""
_MIDDLE, _END = 1, 2
"""These index a step's poses, which are at its start, its middle and its end."""


class Integrator:
    """An integrator steps one flow, and counts its steps, evaluations, pairs and seconds."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.settings = flow.settings
        self.forces = FORCES[self.settings.scheme.name](flow)
        self.t = 0.0
        self.steps = self.evaluations = self.pairs = 0
        self.seconds = 0.0
        """This is the time that the steps took, with every evaluation that they used."""
        self.spare_evaluation_seconds: float | None = None
        """If `present_sums` has made the next step's first evaluation, this is how long it took."""
        self.totals = np.zeros(len(layout.SUM_NAMES))
        """These are the time integrals of `layout.SUM_NAMES`, by the same rule as the flow."""
        self.moving = any(solid.motion.moves for solid in self.settings.case.geometry.solids)
        self.schedule = self._schedule()
        self.previous_dt = min(self.settings.dt, self.settings.until)
        # Each loop is run on no rows, so that nothing is compiled while the clock runs.
        if flow.is_leapfrog:
            moves.leapfrog(0, 0, flow.particles, flow.rates, flow.history, 0.0, 0.0)
        else:
            self._stage(0, 0.0, 0.0, is_first_stage=True)
        moves.fluid_extremes(0, 0, flow.particles, flow.constants, flow.neighbours.anchors)
        moves.add_sums(flow.block_sums[:0], 0.0, self.totals)
        if self.settings.scheme.name == "delta":
            flow.neighbours.bound_approach(flow.particles, flow.constants)
        self.forces.after_step(0)

    def present_sums(self) -> Floats:
        """Return the sums that `layout.SUM_NAMES` lists, for the flow as it is now.

        A Runge–Kutta step starts with the same evaluation, and so will not make it again. The very
        first is not kept, since its time includes compiling.
        """
        started = time.perf_counter()
        self.forces.evaluate()
        if self.steps and not self.flow.is_leapfrog:
            self.spare_evaluation_seconds = time.perf_counter() - started
        return self.flow.block_sums.sum(axis=0)

    def step(self) -> None:
        """Take one step, which is shortened if it is the last."""
        end, poses = next(self.schedule)
        dt = self.settings.dt if end < self.settings.until else end - self.t
        if self.flow.is_leapfrog:
            self._leapfrog(dt, poses)
        else:
            self._runge_kutta(dt, poses)
        self.t = end
        self.steps += 1
        self.previous_dt = dt
        self.forces.after_step(self.steps)
        self.flow.refresh_neighbours(between_steps=True)

    def _leapfrog(self, dt: float, poses: Floats) -> None:
        """Kick the half-step velocity, and then drift the positions."""
        flow = self.flow
        self._move_solids(poses[_END])  # as in the lecture, the solids move first
        self._evaluate_forces(dt)
        kick = (self.previous_dt + dt) / 2
        arrays = flow.particles, flow.rates, flow.history
        flow.threads.run(moves.leapfrog, flow.n_fluid, *arrays, kick, dt, cheap=True)
        flow.check_fluid()

    def _runge_kutta(self, dt: float, poses: Floats) -> None:
        """Take the stages of one step, moving the solids to the time of each."""
        stepper = self.settings.stepper
        next_nodes = (*stepper.nodes[1:], 0)  # 0 closes the step
        for i, (weight, next_node) in enumerate(zip(stepper.weights, next_nodes, strict=True)):
            self._evaluate_forces(weight * dt)
            self._stage(self.flow.n_fluid, weight * dt, next_node * dt, is_first_stage=i == 0)
            self._move_solids(poses[_MIDDLE if next_node == 0.5 else _END])
            self.flow.check_fluid()

    def _stage(self, rows: int, weight: float, advance: float, is_first_stage: bool) -> None:
        """Apply `moves.runge_kutta_stage` to the first `rows` particles."""
        flow = self.flow
        arrays = flow.particles, flow.constants, flow.rates, flow.history
        flow.threads.run(
            moves.runge_kutta_stage, rows, *arrays, weight, advance, is_first_stage, cheap=True
        )

    def _move_solids(self, poses: Floats) -> None:
        if self.moving:
            self.flow.place_solids(poses)

    def _evaluate_forces(self, weight: float) -> None:
        """Evaluate the rates, and add the budget's sums to `totals` with this quadrature weight."""
        if self.spare_evaluation_seconds is None:
            self.forces.evaluate()
        else:
            self.seconds += self.spare_evaluation_seconds
            self.spare_evaluation_seconds = None
        moves.add_sums(self.flow.block_sums, weight, self.totals)
        self.evaluations += 1
        self.pairs += self.flow.neighbours.pairs

    def _schedule(self) -> Iterator[tuple[float, Floats]]:
        """Yield when each step ends, and the solids' poses at its start, middle and end."""
        settings = self.settings
        solids = self.settings.case.geometry.solids
        for first in range(0, settings.steps, POSE_BATCH_STEPS):
            numbers = np.arange(first, min(first + POSE_BATCH_STEPS, settings.steps) + 1)
            step_ends = np.where(numbers < settings.steps, numbers * settings.dt, settings.until)
            times = np.linspace(step_ends[:-1], step_ends[1:], 3, axis=1)
            poses = np.zeros((*times.shape, len(solids), POSE_SIZE))
            if self.moving:
                for i, solid in enumerate(solids):
                    poses[:, :, i] = solid.motion.poses(times)
            yield from zip(step_ends[1:].tolist(), poses, strict=True)
