"""This module holds the particles of a running simulation and keeps their neighbour lists valid."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.sph.solids import POSE_SIZE
from testbench.sentences import tank_runs as tank_sentences
from testbench.solvers.sph.compiled import layout, moves
from testbench.solvers.sph.neighbours import InterleavedLists, Neighbours
from testbench.solvers.sph.run import Diverged, Frame
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.start import make_constants, make_particles
from testbench.solvers.sph.threads import Threads, thread_count

MAX_DENSITY_CHANGE = 0.75
"""No weakly compressible flow changes its density by this fraction, so such a run has diverged."""


class Flow:
    """A flow is the state of one run: its particles, their rates and their neighbour lists.

    `particles` holds `n_fluid` rows of fluid, then `n_solid` rows of solids, and then any mirror
    points. The fluid's rows get reordered, and `ids` gives the original index of each.
    """

    def __init__(self, settings: Settings, threads: int | None, seed: int | None) -> None:
        self.settings = settings
        self.particles, self.walls, self.n_fluid, self.n_solid = make_particles(settings, seed)
        self.constants = make_constants(settings, self.n_fluid, self.n_solid)
        self.ids = np.arange(self.n_fluid)
        self.rates = layout.aligned_zeros(self.n_fluid, layout.RATE)
        self.history = np.zeros(self.n_fluid, layout.HISTORY)
        self.is_leapfrog = not settings.stepper.weights
        """Leapfrog carries a half-step velocity in `history` from one step to the next."""
        self.history["u"], self.history["v"] = self.water["u"], self.water["v"]
        blocks = len(self.particles) // layout.BLOCK_ROWS + 1
        self.block_sums = np.zeros((blocks, len(layout.SUM_NAMES)))
        """This has a row for each block of particles, and the columns `layout.SUM_NAMES`."""

        self.threads = Threads(thread_count(threads, self.n_fluid))
        self.skin = settings.scheme.skin * settings.support
        """Neighbours are listed this far beyond the support, as in a Verlet list."""
        self.neighbours = Neighbours(
            settings.support + self.skin, settings.neighbours, self.threads
        )
        self.fluid_lists, self.solid_lists = InterleavedLists(), InterleavedLists()
        """`delta` reads the lists of the fluid and of the solids in this form."""
        self.fluid_moved = self.solids_moved = 0.0
        """These are the furthest that any particle has moved from the neighbours' `anchors`."""
        self.slack = self.skin
        """At the `anchors`, any unlisted pair was at least this far beyond the support."""
        self.max_dt = min(settings.dt, settings.until)
        self.support = settings.support
        self.max_speed = 0.0
        self.any_out_of_bounds = False
        solids = settings.case.geometry.solids
        self.poses = np.array([solid.motion.poses(0.0) for solid in solids]).reshape(-1, POSE_SIZE)
        self.neighbours.anchors = np.zeros((len(self.particles), 2))
        self.place_solids(self.poses)
        self.search(sort=True)

    @property
    def water(self) -> layout.Records:
        """Return a view of the fluid's particles."""
        return self.particles[: self.n_fluid]

    @property
    def pair_arguments(self) -> tuple[layout.Records, ...]:
        """Return the arguments with which every loop over pairs starts."""
        return (
            self.particles,
            self.constants,
            self.neighbours.neighbour_rows,
            self.neighbours.counts,
        )

    def place_solids(self, poses: Floats) -> None:
        """Move the solids' particles to `poses`, which has a row for each solid."""
        self.poses = poses
        self.solids_moved = moves.place_solids(
            self.particles, self.constants, self.walls, poses, self.neighbours.anchors
        )

    def check_fluid(self) -> None:
        """Update the fluid's extremes after it has moved, and raise `Diverged` if it has blown up.

        A blow-up must be caught here, before it reaches the neighbour search.
        """
        arrays = self.particles, self.constants, self.neighbours.anchors
        by_thread = self.threads.run(moves.fluid_extremes, self.n_fluid, *arrays, cheap=True)
        extremes = by_thread[0] if len(by_thread) == 1 else map(max, *by_thread)
        self.fluid_moved, self.max_speed, density_change, self.any_out_of_bounds = extremes
        if not math.isfinite(self.max_speed):
            raise Diverged(tank_sentences.value_not_finite())
        if self.max_speed * self.max_dt > self.support:
            raise Diverged(tank_sentences.kernel_crossed_in_one_step())
        if density_change > MAX_DENSITY_CHANGE and self.settings.scheme.allows_tension:
            raise Diverged(tank_sentences.density_off(density_change))

    def refresh_neighbours(self, between_steps: bool = False) -> None:
        """Rebuild the neighbour lists if a pair could be missing from them.

        `delta` first asks whether nearby particles have moved together, which leaves the lists as
        good as new. The other schemes sort their rows only between steps, so a search that the next
        step would need is made early there.
        """
        if self.settings.scheme.name == "delta":
            if max(self.fluid_moved, self.solids_moved) > self.slack / 2:
                approach = self.neighbours.bound_approach(self.particles, self.constants)
                self.slack = self.skin - approach
                self.fluid_moved = self.solids_moved = 0.0
                if self.slack < 0:
                    self.search(sort=True)
            return
        next_move = 0.0
        if between_steps and not self.is_leapfrog:
            next_move = self.max_speed * self.settings.dt
        if max(self.fluid_moved + next_move, self.solids_moved) > self.slack / 2:
            self.search(sort=between_steps)

    def search(self, sort: bool) -> None:
        """Rebuild the neighbour lists.

        With `sort`, first put the fluid in order of cells, so that neighbours are close in memory.
        """
        self.neighbours.sort_into_cells(self.particles, self.constants)
        if sort:
            order = self.neighbours.order[: self.n_fluid]
            _reorder(self.water, order)
            _reorder(self.history, order)
            self.ids = self.ids.take(order)
            order[:] = np.arange(self.n_fluid, dtype=order.dtype)
        if self.settings.scheme.name == "delta":  # delta never sums over pairs of wall particles
            self.neighbours.build_lists(self.particles, self.constants, self.n_fluid)
            self.fluid_lists.fill(self.neighbours, 0, self.n_fluid)
            self.solid_lists.fill(self.neighbours, self.n_fluid, self.n_solid)
        else:
            self.neighbours.build_lists(self.particles, self.constants, self.n_fluid + self.n_solid)
        self.fluid_moved = self.solids_moved = 0.0
        self.slack = self.skin

    def remove_out_of_bounds(self) -> layout.Records:
        """Remove the fluid particles that are out of bounds, and return them."""
        const = self.constants[0]
        x, y = self.water["x"], self.water["y"]
        is_outside = (
            (x < const["left"]) | (x > const["right"]) | (y < const["bottom"]) | (y > const["top"])
        )
        removed = self.water[is_outside]
        rows = np.flatnonzero(is_outside)
        kept = np.delete(self.particles, rows)
        self.particles = self.particles[: len(kept)]  # in place, to keep them aligned
        self.particles[:] = kept
        self.ids, self.history = np.delete(self.ids, rows), np.delete(self.history, rows)
        self.n_fluid = self.constants["n_fluid"] = len(self.ids)
        self.any_out_of_bounds = False
        if self.n_fluid:
            self.search(sort=True)
        return removed

    def positions(self) -> tuple[Floats, Floats]:
        """Return x and y of all particles, wrapped into any periodic box.

        The stored positions are never wrapped.
        """
        x_range, y_range = self.settings.case.geometry.periodic
        return _wrap(self.particles["x"], x_range), _wrap(self.particles["y"], y_range)

    def frame(self, t: float) -> Frame:
        """Return a copy of the particles at time `t`, in the order in which they were made."""
        x, y = self.positions()
        order = self.ids.argsort()
        u, v, p, rho, mass = (self.water[name][order] for name in ("u", "v", "p", "rho", "mass"))
        solid = slice(self.n_fluid, self.n_fluid + self.n_solid)
        fluid = self.ids[order], x[order], y[order], u, v, p, rho, mass
        return Frame(t, *fluid, x[solid].copy(), y[solid].copy())


def _wrap(values: Floats, periodic_range: tuple[float, float] | None) -> Floats:
    """Return coordinates moved into the periodic range, if there is one."""
    if periodic_range is None:
        return values
    low, high = periodic_range
    return low + (values - low) % (high - low)


def _reorder(records: layout.Records, order: np.ndarray) -> None:
    """Permute the records in place."""
    rows = records.view(f"V{records.itemsize}")  # numpy would copy records field by field
    rows[:] = rows.take(order)
