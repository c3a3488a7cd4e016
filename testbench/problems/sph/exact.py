"""This module evaluates an exact flow, and checks it against the equations before it is used."""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, Expr
from testbench.problems.sph.fluid import Fluid
from testbench.problems.sph.formulas import FIELDS, Formulas
from testbench.problems.sph.geometry import Geometry

EQUATIONS_TOLERANCE = 1e-6
"""An equation's residual may be this fraction of the size of its terms."""
CONDITIONS_TOLERANCE = 1e-3
"""Initial and wall values get a looser tolerance, since a truncated series meets them less well."""
MAX_EVALUATIONS = 50_000
"""[exact_states] are refused if solving them takes more evaluations than this."""


@dataclass(frozen=True)
class Exact:
    """This is a case's exact solution, which may give any of its fields and quantities."""

    formulas: Formulas
    entries: dict[str, str]
    """These are fields as formulas in x, y and t, and quantities as formulas in t."""
    start: dict[str, float]
    derivatives: dict[str, str]
    """With `start`, these are differential equations for states that the entries may use."""

    def states(self, t: Floats) -> dict[str, Floats]:
        """Return each of [exact_states] at the increasing times `t`, solved by DOP853."""
        if not self.start or t[-1] == 0:
            return {name: np.full(len(t), value) for name, value in self.start.items()}
        from scipy.integrate import solve_ivp  # slow to import, and few cases need it

        roots = [rate for name, rate in self.rates().items() if name != "t"]
        evaluations = 0

        def rates(time: float, y: Floats) -> Floats:
            nonlocal evaluations
            evaluations += 1
            values = self.formulas.values(roots, dict(zip(self.start, y, strict=True), t=time))
            if evaluations > MAX_EVALUATIONS or not np.isfinite(values).all():
                raise InputError(f"exact_states: can't be solved past t = {time:g}. Correct them.")
            return values

        y0 = list(self.start.values())
        with np.errstate(all="ignore"):
            solution = solve_ivp(rates, (0, t[-1]), y0, "DOP853", t, rtol=1e-11, atol=1e-13)
        if not solution.success:
            raise InputError(f"exact_states: can't be solved up to t = {t[-1]:g}. Correct them.")
        return dict(zip(self.start, solution.y, strict=True))

    def rates(self) -> dict[str, Expr]:
        """Return the time derivative of t and of each state."""
        names = ["t", *self.start]
        rates = {name: self.formulas.read(text, names) for name, text in self.derivatives.items()}
        return {"t": ONE} | rates

    def variables(self, points: Complexes, t: float) -> dict[str, Floats]:
        """Return the value of each variable that an entry may use, at `points` and time `t`."""
        time = np.array([t])
        return {"x": points.real, "y": points.imag, "t": time, **self.states(time)}

    def fields(self, points: Complexes, t: float) -> dict[str, Floats]:
        """Return those of u, v and p that are given, at `points` and time `t`."""
        variables = self.variables(points, t)
        return {
            name: self.formulas.field(self.entries[name], variables)
            for name in FIELDS
            if name in self.entries
        }

    def histories(self, t: Floats) -> dict[str, Floats]:
        """Return the quantities that are given, at the times `t`."""
        variables = {"t": t, **self.states(t)}
        return {
            name: self.formulas.field(text, variables)
            for name, text in self.entries.items()
            if name not in FIELDS
        }


def check_exact(exact: Exact, fluid: Fluid, geometry: Geometry, until: float) -> None:
    """Refuse a velocity that is not a solution of the incompressible Navier–Stokes equations."""
    for name, values in exact.histories(np.linspace(0, until, 9)).items():
        if not np.isfinite(values).all():
            raise InputError(
                f"exact.{name}: is not finite over the whole span. Correct the formula."
            )
    if "u" not in exact.entries:
        return
    points = _interior_points(geometry)
    variables = exact.variables(points, 0.0)
    start = exact.fields(points, 0.0)
    for name, text in zip("uv", fluid.initial, strict=False):
        residual = start[name] - exact.formulas.field(text, variables)
        _require_small(residual, CONDITIONS_TOLERANCE * fluid.speed, f"start from initial.{name}")
    for t in (0.137 * until, until):
        _check_equations(exact, fluid, exact.variables(points, t), geometry.fluid_box.thickness)
        if not geometry.free_surface:
            _check_walls(exact, fluid, geometry, t)


def _interior_points(geometry: Geometry) -> Complexes:
    """Return points that are spread through the fluid's regions, outside any body."""
    points = np.concatenate(
        [
            region.centre + fraction * (region.outline()[5::23] - region.centre)
            for region in geometry.regions
            for fraction in (0.23, 0.57, 0.83, 0.97)
        ]
    )
    for solid in geometry.solids:
        if not solid.hollow:
            points = points[solid.depth(points, solid.motion.poses(0.0), 0.0) < 0]
    return points


def _check_equations(
    exact: Exact, fluid: Fluid, variables: dict[str, Floats], length: float
) -> None:
    """Require ∇·u = 0 and, if p is given, ∂u/∂t + u·∇u + ∇p/ρ − ν∇²u − g = 0."""
    formulas = exact.formulas
    roots = [formulas.read(exact.entries.get(name, "0"), variables) for name in FIELDS]
    by_x, by_y = (differentiate(roots, {axis: ONE}) for axis in "xy")
    second = [differentiate(by_x[:2], {"x": ONE}), differentiate(by_y[:2], {"y": ONE})]
    by_t = differentiate(roots[:2], exact.rates())
    # These have rows for u, v and p, or for u and v alone.
    u, v, _ = formulas.values(roots, variables)
    d_x, d_y, d_t = (formulas.values(group, variables) for group in (by_x, by_y, by_t))
    d_xx, d_yy = (formulas.values(group, variables) for group in second)
    _require_small(d_x[0] + d_y[1], EQUATIONS_TOLERANCE * fluid.speed / length, "keep its volume")
    if "p" not in exact.entries:
        return
    nu = fluid.viscosity / fluid.density
    force = np.array(fluid.gravity)[:, None] - fluid.attraction * np.array(
        [variables["x"], variables["y"]]
    )
    gradient = np.array([d_x[2], d_y[2]]) / fluid.density
    terms = np.array([d_t, u * d_x[:2], v * d_y[:2], gradient, -nu * d_xx, -nu * d_yy, -force])
    size = max(float(np.abs(terms).max(initial=0)), 1e-6 * fluid.speed**2 / length)
    _require_small(terms.sum(axis=0), EQUATIONS_TOLERANCE * size, "satisfy the momentum equation")


def _check_walls(exact: Exact, fluid: Fluid, geometry: Geometry, t: float) -> None:
    """Require the fluid to move with every solid that it can't slip along."""
    for solid in geometry.solids:
        pose = solid.motion.poses(t)
        outline = solid.shape.outline()[5::23]
        thickness = solid.shape.thickness
        wetted = outline[np.abs(solid.face(thickness).distance(outline)) < 1e-9 * thickness]
        points = solid.motion.place(wetted, pose)
        fields = exact.fields(points, t)
        residual = np.abs(fields["u"] + 1j * fields["v"] - solid.velocity(points, pose))
        if not solid.slip:
            _require_small(residual, CONDITIONS_TOLERANCE * fluid.speed, f"stick to {solid.key}")


def _require_small(residual: Floats, limit: float, requirement: str) -> None:
    """Refuse the flow if the residual of a `requirement` is over `limit`, or is NaN."""
    worst = float(np.abs(residual).max(initial=0))
    if not worst <= limit:
        raise InputError(
            f"exact: this flow does not {requirement} (the residual is {worst:.3g}). "
            "Correct the formulas, or remove [exact]."
        )
