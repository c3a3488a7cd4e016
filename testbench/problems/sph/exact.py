"""An exact solution, which is checked against the equations before it is believed."""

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
CONDITIONS_TOLERANCE = 1e-3
"""Looser, since a truncated series meets its initial and wall values only so well."""
MAX_EVALUATIONS = 50_000


@dataclass(frozen=True)
class Exact:
    formulas: Formulas
    entries: dict[str, str]
    """Fields as formulas in x, y and t, and quantities as formulas in t."""
    start: dict[str, float]
    derivatives: dict[str, str]
    """With `start`, differential equations for states that the entries may use."""

    def states(self, t: Floats) -> dict[str, Floats]:
        """At the rising times `t`."""
        if not self.start or t[-1] == 0:
            return {name: np.full(len(t), value) for name, value in self.start.items()}
        from scipy.integrate import solve_ivp  # slow to import, and few cases need it

        roots, budget = list(self.rates().values())[1:], iter(range(MAX_EVALUATIONS))

        def rates(time: float, y: Floats) -> Floats:
            values = self.formulas.values(roots, dict(zip(self.start, y, strict=True), t=time))
            if next(budget, None) is None or not np.isfinite(values).all():
                raise InputError(f"exact_states: can't be solved past t = {time:g}. Correct them.")
            return values

        y0 = list(self.start.values())
        with np.errstate(all="ignore"):
            solution = solve_ivp(rates, (0, t[-1]), y0, "DOP853", t, rtol=1e-11, atol=1e-13)
        if not solution.success:
            raise InputError(f"exact_states: can't be solved up to t = {t[-1]:g}. Correct them.")
        return dict(zip(self.start, solution.y, strict=True))

    def rates(self) -> dict[str, Expr]:
        """How fast t and each state change."""
        names = ["t", *self.start]
        return {"t": ONE} | {n: self.formulas.read(d, names) for n, d in self.derivatives.items()}

    def variables(self, points: Complexes, t: float) -> dict[str, Floats]:
        time = np.array([t])
        return {"x": points.real, "y": points.imag, "t": time, **self.states(time)}

    def fields(self, points: Complexes, t: float) -> dict[str, Floats]:
        """Those of u, v and p that are given."""
        at = self.variables(points, t)
        return {n: self.formulas.field(self.entries[n], at) for n in FIELDS if n in self.entries}

    def histories(self, t: Floats) -> dict[str, Floats]:
        """The quantities that are given."""
        at = {"t": t, **self.states(t)}
        return {n: self.formulas.field(f, at) for n, f in self.entries.items() if n not in FIELDS}


def check_exact(exact: Exact, fluid: Fluid, geometry: Geometry, until: float) -> None:
    """Refuse a velocity that is not a solution of the incompressible Navier–Stokes equations."""
    for name, values in exact.histories(np.linspace(0, until, 9)).items():
        if not np.isfinite(values).all():
            raise InputError(f"exact.{name}: is not finite over the whole span. Correct it.")
    if "u" not in exact.entries:
        return
    points = _inside(geometry)
    at = exact.variables(points, 0.0)
    start = exact.fields(points, 0.0)
    for name, text in zip("uv", fluid.initial, strict=False):
        misfit = start[name] - exact.formulas.field(text, at)
        _require(misfit, CONDITIONS_TOLERANCE * fluid.speed, f"start from initial.{name}")
    for t in (0.137 * until, until):
        _check_equations(exact, fluid, exact.variables(points, t), geometry.fluid_box.thickness)
        if not geometry.free_surface:
            _check_walls(exact, fluid, geometry, t)


def _inside(geometry: Geometry) -> Complexes:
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


def _check_equations(exact: Exact, fluid: Fluid, at: dict[str, Floats], length: float) -> None:
    formulas = exact.formulas
    roots = [formulas.read(exact.entries.get(name, "0"), at) for name in FIELDS]
    by_x, by_y = (differentiate(roots, {axis: ONE}) for axis in "xy")
    second = [differentiate(by_x[:2], {"x": ONE}), differentiate(by_y[:2], {"y": ONE})]
    (u, v, _), d_x, d_y, d_xx, d_yy, d_t = (
        formulas.values(group, at)
        for group in (roots, by_x, by_y, *second, differentiate(roots[:2], exact.rates()))
    )
    _require(d_x[0] + d_y[1], EQUATIONS_TOLERANCE * fluid.speed / length, "keep its volume")
    if "p" not in exact.entries:
        return
    nu = fluid.viscosity / fluid.density
    force = np.array(fluid.gravity)[:, None] - fluid.attraction * np.array([at["x"], at["y"]])
    gradient = np.array([d_x[2], d_y[2]]) / fluid.density
    terms = np.array([d_t, u * d_x[:2], v * d_y[:2], gradient, -nu * d_xx, -nu * d_yy, -force])
    size = max(float(np.abs(terms).max(initial=0)), 1e-6 * fluid.speed**2 / length)
    _require(terms.sum(axis=0), EQUATIONS_TOLERANCE * size, "satisfy the momentum equation")


def _check_walls(exact: Exact, fluid: Fluid, geometry: Geometry, t: float) -> None:
    for solid in geometry.solids:
        pose, outline = solid.motion.poses(t), solid.shape.outline()[5::23]
        thickness = solid.shape.thickness
        wetted = outline[np.abs(solid.face(thickness).distance(outline)) < 1e-9 * thickness]
        points = solid.motion.place(wetted, pose)
        fields = exact.fields(points, t)
        misfit = np.abs(fields["u"] + 1j * fields["v"] - solid.velocity(points, pose))
        if not solid.slip:
            _require(misfit, CONDITIONS_TOLERANCE * fluid.speed, f"stick to {solid.key}")


def _require(misfit: Floats, limit: float, what: str) -> None:
    worst = float(np.abs(misfit).max(initial=0))
    if not worst <= limit:
        raise InputError(
            f"exact: this flow does not {what} (it is off by {worst:.3g}). "
            "Correct the formulas, or remove [exact]."
        )
