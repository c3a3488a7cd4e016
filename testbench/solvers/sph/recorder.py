"""A run's quantities over time, and its energy budget."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.sph.evidence import LOSSES, STORES, Quantity
from testbench.solvers.sph import gauges
from testbench.solvers.sph.compiled import layout
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.stepping import Integrator

PROBE_EVERY = 1.0
"""In spacings travelled. Solids are at least two thick, so nothing gets through one unseen."""


class Recorder:
    def __init__(self, integrator: Integrator) -> None:
        self.integrator, self.flow = integrator, integrator.flow
        self.settings, self.case = integrator.settings, integrator.settings.case
        self.rows: list[dict[str, float]] = []
        self.lost, self.lost_energy, self.penetration = 0, 0.0, 0.0
        self.travelled = 0.0
        """The most that the fluid can have moved since it was last looked for in the solids."""
        self.solid_speed = 0.0
        geometry, water = self.case.geometry, self.flow.water
        # Along a periodic direction gravity has no potential, so there it counts as work.
        gravity = list(zip(self.case.fluid.gravity, geometry.periods, strict=True))
        self.falling = [0.0 if period else g for g, period in gravity]
        self.driving = [g if period else 0.0 for g, period in gravity]
        self.origin = self._moment(water, self.driving)
        box = geometry.fluid_box
        drop = abs(self.falling[0]) * box.width + abs(self.falling[1]) * box.height
        self.head = float(water["mass"].sum() * (drop + 1e-3 * self.case.fluid.speed**2)) / 2
        """Energy that the fluid could release by spreading out, and never quite zero."""

    def after_step(self) -> None:
        flow = self.flow
        if flow.outside:
            gone = flow.remove_strays()
            self.lost += len(gone)
            self.lost_energy += self._kinetic(gone) + self._potential(gone) + self._elastic(gone)
            self.origin -= self._moment(gone, self.driving)
        self.travelled += (flow.speed + self.solid_speed) * self.settings.dt
        if self.travelled > PROBE_EVERY * self.settings.spacing:
            self._probe_solids()

    def record(self) -> None:
        """Add a row. The forces are evaluated for it, but the run goes on as it would have."""
        flow, t = self.flow, self.integrator.t
        now = self.integrator.forces.evaluate() if flow.fluid else np.zeros(len(layout.TALLIES))
        self._probe_solids()
        row = {
            "t": t,
            **self._motion(),
            "torque": now[layout.TORQUE],
            "power": now[layout.POWER],
            "impulse": self.integrator.totals[layout.TORQUE],
            "penetration": self.penetration,
            "lost": self.lost,
            **self._budget(now[layout.CONTACT]),
        }
        first = self.rows[0] if self.rows else row
        row["residual"] = _accounted(row) - _accounted(first)
        self.rows.append(row)
        available = self.head + first["kinetic_energy"] + first["elastic_energy"] + abs(row["work"])
        available += max(0.0, first["potential_energy"] - row["potential_energy"])
        if not row["residual"] <= available:
            raise Diverged("it has made more energy than the flow had")

    def column(self, name: str) -> Floats:
        return np.array([row[name] for row in self.rows], float)

    def _motion(self) -> dict[str, float]:
        water, names = self.flow.water, [quantity.name for quantity in self.case.quantities]
        if not len(water):
            return dict.fromkeys(["centre_x", "centre_y", "front", "max_speed", *names], math.nan)
        x, y = (values[: len(water)] for values in self.flow.positions())
        mass, total = water["mass"], water["mass"].sum()
        row = {
            "centre_x": (mass * x).sum() / total,
            "centre_y": (mass * y).sum() / total,
            "front": x.max(),
            "max_speed": math.sqrt((water["u"] ** 2 + water["v"] ** 2).max()),
        }
        at = {"x": x, "y": y, "t": self.integrator.t} | {name: water[name] for name in "uvp"}
        for quantity in self.case.quantities:
            if not isinstance(quantity, Quantity):
                row[quantity.name] = gauges.read(quantity, self.flow, self.integrator.t)
                continue
            values = self.case.formulas.field(quantity.formula, at)
            if quantity.reduction == "max":
                row[quantity.name] = values.max()
            elif quantity.reduction == "rms":
                row[quantity.name] = math.sqrt((mass * values**2).sum() / total)
            else:
                mean = quantity.reduction == "mean"
                row[quantity.name] = (mass * values).sum() / (total if mean else 1)
        return row

    def _budget(self, contact: float) -> dict[str, float]:
        flow, totals, water = self.flow, self.integrator.totals, self.flow.water
        # The classic scheme's walls are compressed like its water.
        squeezed = flow.particles[: flow.fluid + flow.solids * (not self.settings.scheme.tension)]
        viscosity = self.settings.viscosity
        physical = self.case.fluid.viscosity / viscosity if viscosity else 1.0
        return {
            "kinetic_energy": self._kinetic(water),
            "potential_energy": self._potential(water),
            "elastic_energy": self._elastic(squeezed) + contact,
            "work": totals[layout.POWER] + self._moment(water, self.driving) - self.origin,
            "viscous_loss": totals[layout.VISCOUS] * physical,
            "artificial_loss": totals[layout.VISCOUS] * (1 - physical),
            "diffusion_loss": totals[layout.DIFFUSION],
            "wall_loss": totals[layout.WALL_LOSS],
            "shifting_loss": totals[layout.SHIFTING],
            "venting_loss": totals[layout.VENTING],
            "lost_energy": self.lost_energy,
        }

    def _kinetic(self, some: layout.Records) -> float:
        return float((some["mass"] * (some["u"] ** 2 + some["v"] ** 2)).sum()) / 2

    def _potential(self, some: layout.Records) -> float:
        energy = -self._moment(some, self.falling)
        if pull := self.case.fluid.attraction:
            energy += pull * float((some["mass"] * (some["x"] ** 2 + some["y"] ** 2)).sum()) / 2
        return energy

    def _elastic(self, some: layout.Records) -> float:
        """The integral of p/ρ² over ρ, for p = c²(ρ − ρ₀)."""
        strain = some["rho"] / self.case.fluid.density - 1
        if not self.settings.scheme.tension:
            strain = np.maximum(strain, 0)
        specific = np.log1p(strain) - strain / (1 + strain)
        return self.settings.stiffness * float((some["mass"] * specific).sum())

    def _moment(self, some: layout.Records, g: list[float]) -> float:
        return float((some["mass"] * (g[0] * some["x"] + g[1] * some["y"])).sum())

    def _probe_solids(self) -> None:
        flow, settings = self.flow, self.settings
        solids = flow.particles[flow.fluid :]
        self.travelled, self.solid_speed = 0.0, np.hypot(solids["u"], solids["v"]).max(initial=0)
        counts = flow.neighbours.counts[: flow.fluid]
        beside = np.flatnonzero(counts[:, 1] > counts[:, 0])
        if len(beside):
            x, y = flow.positions()
            points, thickness = x[beside] + 1j * y[beside], settings.layers * settings.spacing
            for solid, pose in zip(self.case.geometry.solids, flow.poses, strict=True):
                self.penetration = max(self.penetration, solid.depth(points, pose, thickness).max())


def _accounted(row: dict[str, float]) -> float:
    """What would stay constant if the budget closed."""
    return sum(row[name] for name in ("kinetic_energy", *STORES, *LOSSES)) - row["work"]
