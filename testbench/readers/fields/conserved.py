"""Works out a gas's or a shallow flow's primitive variables, if a code gives the conserved ones."""

from dataclasses import replace

import numpy as np

from testbench.problems.field.riemann import SYSTEMS, RiemannProblem
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.names import ArrayFinder, NamedArray
from testbench.sentences import shocks as shock_sentences

DRY_FRACTION = 1e-10
"""Where the density is under this fraction of its largest, the velocity is taken to be 0."""

_DEPTH_NAMES = ("depth", "height", "waterdepth")
_MOMENTUM_NAMES = (
    "rhou", "rho*u", "ρu", "hu", "h*u", "momentum", "xmomentum", "momentumx", "mom", "xmom", "momx",
    "mx", "rhov", "rhovx", "rhoux", "discharge", "q", "qx", "m",
)  # fmt: skip
_ENERGY_NAMES = ("rhoe", "rho*e", "ρe", "energy", "totalenergy", "ener", "etot", "etotal")
"""These are the total energy per unit volume, as E is. A small e is often the internal energy."""


def with_primitives(problem: RiemannProblem, axes: list[str], arrays: Arrays) -> Arrays:
    """Return the arrays with any field that they lack and that their conserved variables give."""
    fields = SYSTEMS[problem.system].fields
    if len(fields) == 1:
        return arrays
    finder = ArrayFinder(arrays, axes, fields, is_flow=False)
    density = finder.find(fields[0], _DEPTH_NAMES if fields[0] == "h" else ("dens",))
    if not density:
        return arrays

    def like_density(array: NamedArray | None) -> NamedArray | None:
        return array if array and array.values.shape == density.values.shape else None

    velocity = like_density(finder.find_field("u"))
    momentum = like_density(finder.find(_MOMENTUM_NAMES[0], _MOMENTUM_NAMES))
    energy = like_density(finder.find_exactly("E") or finder.find(_ENERGY_NAMES[0], _ENERGY_NAMES))
    rho = density.values
    is_dry = np.abs(rho) <= DRY_FRACTION * np.abs(rho[np.isfinite(rho)]).max(initial=0)
    derived, used = {}, []
    with np.errstate(all="ignore"):
        if momentum and not finder.find_field("u"):
            derived["u"], used = np.where(is_dry, 0.0, momentum.values / rho), [momentum.name]
        elif velocity and is_dry.any():
            derived["u"] = np.where(is_dry, 0.0, velocity.values)
        u = derived.get("u", velocity.values if velocity else None)
        if energy and u is not None and "p" in fields and not finder.find_field("p"):
            derived["p"] = (problem.constant - 1) * (energy.values - rho * u**2 / 2)
            used.append(energy.name)
        # A momentum that is called m would otherwise be taken for the masses of particles.
        is_spare = momentum and u is not None and np.allclose(momentum.values, rho * u, 1e-3, 1e-6)
    if not (derived or is_spare) and finder.find_field(fields[0]):
        return arrays
    named = {**arrays.named, **derived, fields[0]: rho}
    if momentum and is_spare:
        del named[momentum.name]
    worked_out = [name for name in derived if not finder.find_field(name)]
    notes = [shock_sentences.from_conserved(worked_out, [density.name, *used])] if used else []
    return replace(arrays, named=named, table=None, notes=[*arrays.notes, *notes])
