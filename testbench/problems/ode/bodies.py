"""Point masses under a pair potential, written out as ordinary equations."""

from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations

from testbench.base.errors import InputError, located
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, ZERO, Expr, add, apply, substitute, symbol
from testbench.expressions.parser import fill
from testbench.expressions.scope import Scope
from testbench.problems.ode.schema import MAX_BODIES, OdeFile

PAIR_NAMES = ("m1", "m2", "r")


@dataclass
class Mechanics:
    derivatives: dict[str, Expr] = field(default_factory=dict)
    invariants: dict[str, Expr] = field(default_factory=dict)


def body_starts(file: OdeFile) -> dict[str, str]:
    """The bodies' states with their initial values: all the positions, then all the velocities."""
    if bool(file.bodies) != (file.pair_potential is not None):
        raise InputError('pair_potential and [bodies] go together, as in "-G*m1*m2/r". Give both.')
    if len(file.bodies) > MAX_BODIES:
        raise InputError(f"bodies: there are more than the limit of {MAX_BODIES}. Use fewer.")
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
    """Newton's equations for the bodies, and their energy."""
    if file.pair_potential is None:
        return Mechanics()
    masses = {}
    for name, body in file.bodies.items():
        with located(f"bodies.{name}.mass"):
            masses[name] = scope.read(body.mass, parameters)
    with located("pair_potential"):
        if taken := [name for name in PAIR_NAMES if name in (*scope.variables, *scope.defined)]:
            raise InputError(f"m1, m2 and r belong to the pair. Rename your own '{taken[0]}'.")
        potential = scope.extended(PAIR_NAMES).read(file.pair_potential, [*parameters, *PAIR_NAMES])
    pull = apply("/", differentiate([potential], {"r": ONE})[0], symbol("r"))

    axes = _axes(file)
    forces = {(axis, name): ZERO for name in masses for axis in axes}
    energy = [fill("a*b^2/2", masses[name], symbol(f"v{axis}_{name}")) for axis, name in forces]
    for one, other in combinations(masses, 2):
        gaps = [apply("-", symbol(f"{axis}_{other}"), symbol(f"{axis}_{one}")) for axis in axes]
        distance = apply("sqrt", reduce(add, (apply("*", gap, gap) for gap in gaps)))
        pair = {"m1": masses[one], "m2": masses[other], "r": distance}
        energy.append(substitute(potential, pair))
        for axis, gap in zip(axes, gaps, strict=True):
            force = apply("*", substitute(pull, pair), gap)
            forces[axis, one] = add(forces[axis, one], force)
            forces[axis, other] = apply("-", forces[axis, other], force)

    result = Mechanics(invariants={"energy": reduce(add, energy)})
    for (axis, name), force in forces.items():
        result.derivatives[f"{axis}_{name}"] = symbol(f"v{axis}_{name}")
        result.derivatives[f"v{axis}_{name}"] = apply("/", force, masses[name])
    return result


def _axes(file: OdeFile) -> str:
    return "xyz"[: len(next(iter(file.bodies.values())).position)]
