"""Advancing a flow, step by step."""

from collections.abc import Iterator

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.compiled import layout, moves
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.forces import FORCES

BATCH = 512
"""Steps whose poses are worked out together."""


class Integrator:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.settings = flow, flow.settings
        self.forces = FORCES[self.settings.scheme.name](flow)
        self.t = 0.0
        self.steps = self.evaluations = self.pairs = 0
        self.totals = np.zeros(len(layout.TALLIES))
        """The ledger's integrals over time, by the same rule as the flow's."""
        self.moving = any(solid.motion.moves for solid in self.settings.case.geometry.solids)
        self.schedule = self._schedule()
        self.previous_dt = min(self.settings.dt, self.settings.until)
        # Passes over no rows, so that nothing is compiled while the clock runs.
        if flow.half_step:
            moves.leapfrog(0, 0, flow.particles, flow.rates, flow.history, 0.0, 0.0)
        else:
            self._stage(0, 0.0, 0.0, True)
        moves.survey(0, 0, flow.particles, flow.constants, flow.neighbours.anchors)
        self.forces.after_step(0)

    def step(self) -> None:
        end, poses = next(self.schedule)
        dt = self.settings.dt if end < self.settings.until else end - self.t
        if self.flow.half_step:
            self._leapfrog(dt, poses)
        else:
            self._runge_kutta(dt, poses)
        self.t, self.steps, self.previous_dt = end, self.steps + 1, dt
        self.forces.after_step(self.steps)
        self.flow.refresh(between_steps=True)

    def _leapfrog(self, dt: float, poses: Floats) -> None:
        flow = self.flow
        self._place(poses[2])  # as in the lecture, the solids move first
        self._evaluate(dt)
        kick = (self.previous_dt + dt) / 2
        arrays = flow.particles, flow.rates, flow.history
        flow.threads.run(moves.leapfrog, flow.fluid, *arrays, kick, dt, light=True)
        flow.survey()

    def _runge_kutta(self, dt: float, poses: Floats) -> None:
        stepper = self.settings.stepper
        for i, (weight, ahead) in enumerate(
            zip(stepper.weights, (*stepper.nodes[1:], 0), strict=True)
        ):
            self._evaluate(weight * dt)
            self._stage(self.flow.fluid, weight * dt, ahead * dt, i == 0)
            self._place(poses[round(2 * ahead) or 2])
            self.flow.survey()

    def _stage(self, rows: int, weight: float, reach: float, opening: bool) -> None:
        flow = self.flow
        arrays = flow.particles, flow.constants, flow.rates, flow.history
        flow.threads.run(moves.runge_kutta_stage, rows, *arrays, weight, reach, opening, light=True)

    def _place(self, poses: Floats) -> None:
        if self.moving:
            self.flow.place(poses)

    def _evaluate(self, weight: float) -> None:
        self.totals += weight * self.forces.evaluate()
        self.evaluations += 1
        self.pairs += self.flow.neighbours.pairs

    def _schedule(self) -> Iterator[tuple[float, Floats]]:
        """When each step ends, and the solids' poses at its start, its middle and its end."""
        settings, solids = self.settings, self.settings.case.geometry.solids
        for first in range(0, settings.steps, BATCH):
            numbers = np.arange(first, min(first + BATCH, settings.steps) + 1)
            edges = np.where(numbers < settings.steps, numbers * settings.dt, settings.until)
            times = np.linspace(edges[:-1], edges[1:], 3, axis=1)
            poses = np.zeros((*times.shape, len(solids), 9))
            for i, solid in enumerate(solids if self.moving else ()):
                poses[:, :, i] = solid.motion.poses(times)
            yield from zip(edges[1:].tolist(), poses, strict=True)
