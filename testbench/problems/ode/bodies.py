"""This module writes point masses under a pair potential as first-order equations."""

from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations

from testbench.base.errors import InputError, prefix_errors
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, ZERO, Expr, add, apply, substitute, symbol
from testbench.expressions.parser import fill
from testbench.expressions.scope import Scope
from testbench.problems.ode.schema import MAX_BODIES, OdeFile

PAIR_NAMES = ("m1", "m2", "r")
"""In `pair_potential`, these stand for the two masses and their distance."""


@dataclass
class Mechanics:
    """These are the derivatives and the invariants that a file's [bodies] add to its case."""

    derivatives: dict[str, Expr] = field(default_factory=dict)
    invariants: dict[str, Expr] = field(default_factory=dict)


def body_starts(file: OdeFile) -> dict[str, str]:
    """Return the bodies' initial values by state: all the positions, then all the velocities."""
    if bool(file.bodies) != (file.pair_potential is not None):
        raise InputError('pair_potential and [bodies] go together, as in "-G*m1*m2/r". Give both.')
    if len(file.bodies) > MAX_BODIES:
        raise InputError(
            f"bodies: {len(file.bodies)} are over the limit of {MAX_BODIES}. Use fewer bodies."
        )
    positions, velocities = {}, {}
    for name, body in file.bodies.items():
        axes = _axes(file)
        if not len(body.position) == len(body.velocity) == len(axes):
            raise InputError(f"bodies.{name}: give position and velocity {len(axes)} numbers each.")
        for axis, position, velocity in zip(axes, body.position, body.velocity, strict=True):
            positions[f"{axis}_{name}"] = position
            velocities[f"v{axis}_{name}"] = velocity
    return positions | velocities


def mechanics(file: OdeFile, scope: Scope, parameters: list[str]) -> Mechanics:
    """Return Newton's equations for the bodies, and their energy.

    With the pair potential U(r), the force on body i from body j is U′(r)·(x_j − x_i)/r.
    """
    if file.pair_potential is None:
        return Mechanics()
    masses = {}
    for name, body in file.bodies.items():
        with prefix_errors(f"bodies.{name}.mass"):
            masses[name] = scope.read(body.mass, parameters)
    with prefix_errors("pair_potential"):
        taken = [name for name in PAIR_NAMES if name in (*scope.variables, *scope.defined)]
        if taken:
            raise InputError(f"m1, m2 and r belong to the pair. Rename your own '{taken[0]}'.")
        potential = scope.extended(PAIR_NAMES).read(file.pair_potential, [*parameters, *PAIR_NAMES])
    force_per_distance = apply("/", differentiate([potential], {"r": ONE})[0], symbol("r"))

    axes = _axes(file)
    forces = {(axis, name): ZERO for name in masses for axis in axes}
    energy_terms = [
        fill("a*b^2/2", masses[name], symbol(f"v{axis}_{name}")) for axis, name in forces
    ]
    for first, second in combinations(masses, 2):
        separations = [
            apply("-", symbol(f"{axis}_{second}"), symbol(f"{axis}_{first}")) for axis in axes
        ]
        distance = apply(
            "sqrt", reduce(add, (apply("*", separation, separation) for separation in separations))
        )
        pair = {"m1": masses[first], "m2": masses[second], "r": distance}
        energy_terms.append(substitute(potential, pair))
        for axis, separation in zip(axes, separations, strict=True):
            force = apply("*", substitute(force_per_distance, pair), separation)
            forces[axis, first] = add(forces[axis, first], force)
            forces[axis, second] = apply("-", forces[axis, second], force)

    result = Mechanics(invariants={"energy": reduce(add, energy_terms)})
    for (axis, name), force in forces.items():
        result.derivatives[f"{axis}_{name}"] = symbol(f"v{axis}_{name}")
        result.derivatives[f"v{axis}_{name}"] = apply("/", force, masses[name])
    return result


def _axes(file: OdeFile) -> str:
    """Return the names of the axes, as many as the first body's position has."""
    return "xyz"[: len(next(iter(file.bodies.values())).position)]
