"""The particles of a running simulation, and the bookkeeping that keeps their lists fresh."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.compiled import layout, moves
from testbench.solvers.sph.neighbours import Neighbours
from testbench.solvers.sph.run import Diverged, Frame
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.start import make_constants, make_particles
from testbench.solvers.sph.threads import Threads, thread_count

MAX_STRAIN = 0.75
"""No weakly compressible flow changes its density by this fraction."""


class Flow:
    def __init__(self, settings: Settings, threads: int | None, seed: int | None) -> None:
        self.settings = settings
        self.particles, self.walls, self.fluid, self.solids = make_particles(settings, seed)
        self.constants = make_constants(settings, self.fluid, self.solids)
        self.ids = np.arange(self.fluid)
        self.rates = layout.aligned(self.fluid, layout.RATE)
        self.history = np.zeros(self.fluid, layout.HISTORY)
        self.half_step = not settings.stepper.weights
        """Whether `history` is carried from one step to the next."""
        self.history["u"], self.history["v"] = self.water["u"], self.water["v"]
        blocks = len(self.particles) // layout.BLOCK + 1
        self.ledger = np.zeros((blocks, len(layout.TALLIES)))

        self.threads = Threads(thread_count(threads, self.fluid))
        self.skin = settings.scheme.skin * settings.support
        self.neighbours = Neighbours(
            settings.support + self.skin, settings.neighbours, self.threads
        )
        self.moved = self.solids_moved = self.speed = 0.0
        """The first two are distances since the lists were made."""
        self.outside = False
        solids = settings.case.geometry.solids
        self.poses = np.array([solid.motion.poses(0.0) for solid in solids]).reshape(-1, 9)
        self.neighbours.anchors = np.zeros((len(self.particles), 2))
        self.place(self.poses)
        self.search(sort=True)

    @property
    def water(self) -> layout.Records:
        return self.particles[: self.fluid]

    @property
    def lists(self) -> tuple[layout.Records, ...]:
        """The first arguments of every loop over pairs."""
        return self.particles, self.constants, self.neighbours.near, self.neighbours.counts

    def place(self, poses: Floats) -> None:
        self.poses = poses
        self.solids_moved = moves.place_solids(
            self.particles, self.constants, self.walls, poses, self.neighbours.anchors
        )

    def survey(self) -> None:
        """Take stock after the fluid has moved, and stop a blow-up before it reaches the search."""
        arrays = self.particles, self.constants, self.neighbours.anchors
        found = self.threads.run(moves.survey, self.fluid, *arrays, light=True)
        self.moved, self.speed, strain, self.outside = map(max, zip(*found, strict=True))
        if not math.isfinite(self.speed):
            raise Diverged("a value is no longer finite")
        if self.speed * min(self.settings.dt, self.settings.until) > self.settings.support:
            raise Diverged("a particle crosses a whole kernel in one step")
        if strain > MAX_STRAIN and self.settings.scheme.tension:
            raise Diverged(f"the density is off by {strain:.0%}")

    def refresh(self, between_steps: bool = False) -> None:
        """Search again if a pair could be missing from the lists.

        Rows can be sorted only between steps, so there a search that the next step would need is
        made early.
        """
        ahead = self.speed * self.settings.dt if between_steps and not self.half_step else 0.0
        if max(self.moved + ahead, self.solids_moved) > self.skin / 2:
            self.search(sort=between_steps)

    def search(self, sort: bool) -> None:
        """With `sort`, first put the fluid in order of cells, so that neighbours share memory."""
        self.neighbours.bin(self.particles, self.constants)
        if sort:
            order = self.neighbours.order[: self.fluid]
            _reorder(self.water, order)
            if self.half_step:
                _reorder(self.history[: self.fluid], order)
            self.ids = self.ids.take(order)
            order[:] = np.arange(self.fluid, dtype=order.dtype)
        if self.settings.scheme.name == "delta":  # it has no sum over a wall's own particles
            self.neighbours.list(self.particles, self.constants, self.fluid)
            self.neighbours.interleave(self.fluid)
        else:
            self.neighbours.list(self.particles, self.constants, self.fluid + self.solids)
        self.moved = self.solids_moved = 0.0

    def remove_strays(self) -> layout.Records:
        """Take out the fluid that is out of bounds, and return it."""
        k, x, y = self.constants[0], self.water["x"], self.water["y"]
        stray = (x < k["left"]) | (x > k["right"]) | (y < k["bottom"]) | (y > k["top"])
        gone, rows = self.water[stray], np.flatnonzero(stray)
        kept = np.delete(self.particles, rows)
        self.particles = self.particles[: len(kept)]  # in place, where they are aligned
        self.particles[:] = kept
        self.ids, self.history = np.delete(self.ids, rows), np.delete(self.history, rows)
        self.fluid = self.constants["fluid"] = len(self.ids)
        self.outside = False
        if self.fluid:
            self.search(sort=True)
        return gone

    def positions(self) -> tuple[Floats, Floats]:
        """Of all particles. They are never wrapped round a periodic box, except here to be seen."""
        x, y = (
            ends[0] + (values - ends[0]) % (ends[1] - ends[0]) if ends else values
            for values, ends in zip(
                (self.particles["x"], self.particles["y"]),
                self.settings.case.geometry.periodic,
                strict=True,
            )
        )
        return x, y

    def frame(self, t: float) -> Frame:
        (x, y), order = self.positions(), self.ids.argsort()
        u, v, p, rho, mass = (self.water[name][order] for name in ("u", "v", "p", "rho", "mass"))
        solid = slice(self.fluid, self.fluid + self.solids)
        fluid = self.ids[order], x[order], y[order], u, v, p, rho, mass
        return Frame(t, *fluid, x[solid].copy(), y[solid].copy())


def _reorder(records: layout.Records, order: np.ndarray) -> None:
    table = records.view(float).reshape(len(records), -1)  # numpy copies records field by field
    table[:] = table.take(order, axis=0)
