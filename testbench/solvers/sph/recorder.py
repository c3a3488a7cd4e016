"""This module records a run's quantities over time, and its energy budget."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.sph.formulas import FIELDS
from testbench.problems.sph.quantities import LOSSES, STORES, Quantity
from testbench.sentences import tank_runs as tank_sentences
from testbench.solvers.sph import gauges
from testbench.solvers.sph.compiled import layout, moves
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.start import make_outlines
from testbench.solvers.sph.stepping import Integrator

MAX_UNCHECKED_TRAVEL = 1.0
"""Penetration is measured whenever the fluid may have moved this many spacings.

Solids are at least two spacings thick, so nothing gets through one unseen.
"""
DEPTH_ROUND_OFF = 1e-6
"""Two ways to work out a depth agree to far better than this many spacings."""


class Recorder:
    """A recorder keeps a row of quantities for each recorded time of one run."""

    def __init__(self, integrator: Integrator) -> None:
        self.integrator = integrator
        self.flow = integrator.flow
        self.settings = integrator.settings
        self.case = integrator.settings.case
        self.rows: list[dict[str, float]] = []
        self.lost = 0
        self.lost_energy = 0.0
        self.penetration = 0.0
        self.travelled = 0.0
        """The fluid has moved at most this far since penetration was last measured."""
        self.solid_speed = 0.0
        self.outlines = make_outlines(self.settings)
        geometry = self.case.geometry
        water = self.flow.water
        # Along a periodic direction gravity has no potential, so there it counts as work.
        gravity = list(zip(self.case.fluid.gravity, geometry.periods, strict=True))
        self.conservative_gravity = [0.0 if period else g for g, period in gravity]
        self.periodic_gravity = [g if period else 0.0 for g, period in gravity]
        self.initial_moment = self._mass_moment(water, self.periodic_gravity)
        """The work of gravity along periodic directions is the growth of Σ m·g·x from this."""
        box = geometry.fluid_box
        potential_range = (
            abs(self.conservative_gravity[0]) * box.width
            + abs(self.conservative_gravity[1]) * box.height
        )
        self.releasable_energy = (
            float(water["mass"].sum() * (potential_range + 1e-3 * self.case.fluid.speed**2)) / 2
        )
        """The fluid could release this energy by spreading out. The value is never quite zero."""

    def after_step(self) -> None:
        """Account for fluid that has left the bounds, and measure penetration if that is due."""
        flow = self.flow
        if flow.any_out_of_bounds:
            removed = flow.remove_out_of_bounds()
            self.lost += len(removed)
            self.lost_energy += (
                self._kinetic_energy(removed)
                + self._potential_energy(removed)
                + self._elastic_energy(removed)
            )
            self.initial_moment -= self._mass_moment(removed, self.periodic_gravity)
        self.travelled += (flow.max_speed + self.solid_speed) * self.settings.dt
        if self.travelled > MAX_UNCHECKED_TRAVEL * self.settings.spacing:
            self._measure_penetration()

    def record(self) -> None:
        """Add a row, and raise `Diverged` if the budget's residual exceeds the available energy.

        The forces are evaluated for the row, but the run goes on as it would have.
        """
        flow = self.flow
        sums = self.integrator.present_sums() if flow.n_fluid else np.zeros(len(layout.SUM_NAMES))
        self._measure_penetration()
        row = {
            "t": self.integrator.t,
            **self._flow_quantities(),
            "torque": sums[layout.TORQUE],
            "power": sums[layout.POWER],
            "impulse": self.integrator.totals[layout.TORQUE],
            "penetration": self.penetration,
            "lost": self.lost,
            **self._energy_budget(sums[layout.CONTACT]),
        }
        first = self.rows[0] if self.rows else row
        row["residual"] = _energy_balance(row) - _energy_balance(first)
        self.rows.append(row)
        available = (
            self.releasable_energy
            + first["kinetic_energy"]
            + first["elastic_energy"]
            + abs(row["work"])
        )
        available += max(0.0, first["potential_energy"] - row["potential_energy"])
        if not row["residual"] <= available:
            raise Diverged(tank_sentences.energy_created())

    def column(self, name: str) -> Floats:
        """Return one quantity at every recorded time."""
        return np.array([row[name] for row in self.rows], float)

    def _flow_quantities(self) -> dict[str, float]:
        """Return the fluid's centre, front and top speed, and the case's own quantities."""
        water = self.flow.water
        if not len(water):
            names = [quantity.name for quantity in self.case.quantities]
            return dict.fromkeys(["centre_x", "centre_y", "front", "max_speed", *names], math.nan)
        x, y = (values[: len(water)] for values in self.flow.positions())
        mass = water["mass"]
        total_mass = mass.sum()
        row = {
            "centre_x": (mass * x).sum() / total_mass,
            "centre_y": (mass * y).sum() / total_mass,
            "front": x.max(),
            "max_speed": math.sqrt((water["u"] ** 2 + water["v"] ** 2).max()),
        }
        variables: dict[str, Floats | float] = {"x": x, "y": y, "t": self.integrator.t}
        variables |= {name: water[name] for name in FIELDS}
        for quantity in self.case.quantities:
            if not isinstance(quantity, Quantity):
                row[quantity.name] = gauges.read(quantity, self.flow, self.integrator.t)
                continue
            values = self.case.formulas.field(quantity.formula, variables)
            if quantity.reduction == "max":
                row[quantity.name] = values.max()
            elif quantity.reduction == "rms":
                row[quantity.name] = math.sqrt((mass * values**2).sum() / total_mass)
            elif quantity.reduction == "mean":
                row[quantity.name] = (mass * values).sum() / total_mass
            else:
                row[quantity.name] = (mass * values).sum()
        return row

    def _energy_budget(self, contact: float) -> dict[str, float]:
        """Return the terms of the energy budget. `contact` is the energy in the walls' springs."""
        flow = self.flow
        water = flow.water
        totals = self.integrator.totals
        if self.settings.scheme.allows_tension:
            compressible = water
        else:  # the classic scheme's walls are compressed like its water
            compressible = flow.particles[: flow.n_fluid + flow.n_solid]
        viscosity = self.settings.viscosity
        physical_fraction = self.case.fluid.viscosity / viscosity if viscosity else 1.0
        return {
            "kinetic_energy": self._kinetic_energy(water),
            "potential_energy": self._potential_energy(water),
            "elastic_energy": self._elastic_energy(compressible) + contact,
            "work": totals[layout.POWER]
            + self._mass_moment(water, self.periodic_gravity)
            - self.initial_moment,
            "viscous_loss": totals[layout.VISCOUS] * physical_fraction,
            "artificial_loss": totals[layout.VISCOUS] * (1 - physical_fraction),
            "diffusion_loss": totals[layout.DIFFUSION],
            "wall_loss": totals[layout.WALL_LOSS],
            "shifting_loss": totals[layout.SHIFTING],
            "venting_loss": totals[layout.VENTING],
            "lost_energy": self.lost_energy,
        }

    def _kinetic_energy(self, particles: layout.Records) -> float:
        return float((particles["mass"] * (particles["u"] ** 2 + particles["v"] ** 2)).sum()) / 2

    def _potential_energy(self, particles: layout.Records) -> float:
        """Return Σ m·(Ω²|x|²/2 − g·x), for the part of gravity that has a potential."""
        energy = -self._mass_moment(particles, self.conservative_gravity)
        attraction = self.case.fluid.attraction
        if attraction:
            inertia = float((particles["mass"] * (particles["x"] ** 2 + particles["y"] ** 2)).sum())
            energy += attraction * inertia / 2
        return energy

    def _elastic_energy(self, particles: layout.Records) -> float:
        """Return Σ m·∫ p/ρ² dρ, for p = c²(ρ − ρ₀)."""
        strain = particles["rho"] / self.case.fluid.density - 1
        if not self.settings.scheme.allows_tension:
            strain = np.maximum(strain, 0)
        specific = np.log1p(strain) - strain / (1 + strain)
        return self.settings.stiffness * float((particles["mass"] * specific).sum())

    def _mass_moment(self, particles: layout.Records, g: list[float]) -> float:
        """Return Σ m·g·x."""
        if not any(g):
            return 0.0
        return float((particles["mass"] * (g[0] * particles["x"] + g[1] * particles["y"])).sum())

    def _measure_penetration(self) -> None:
        """Update the greatest depth to which any fluid particle has entered a solid.

        The solids are asked only if a quick bound says that the depth may have grown.
        """
        flow, settings = self.flow, self.settings
        self.travelled = 0.0
        if not len(self.outlines):
            return
        if self.integrator.moving:
            solids = flow.particles[flow.n_fluid :]
            self.solid_speed = float(np.hypot(solids["u"], solids["v"]).max(initial=0))
        x, y = (values[: flow.n_fluid].copy() for values in flow.positions())
        counts = flow.neighbours.counts[: flow.n_fluid]
        bound = moves.bound_depth(x, y, counts, self.outlines, flow.poses)
        if bound + DEPTH_ROUND_OFF * settings.spacing > self.penetration:
            points = (x + 1j * y)[counts[:, 1] > counts[:, 0]]
            thickness = settings.layers * settings.spacing
            for solid, pose in zip(self.case.geometry.solids, flow.poses, strict=True):
                self.penetration = max(self.penetration, solid.depth(points, pose, thickness).max())


def _energy_balance(row: dict[str, float]) -> float:
    """Return stored plus lost energy minus work, which is constant if the budget closes."""
    return sum(row[name] for name in ("kinetic_energy", *STORES, *LOSSES)) - row["work"]
