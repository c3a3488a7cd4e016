"""What the implicit methods do besides, to solve M·y′ = f with a mass matrix M.

A variable of index k is found by differentiating k − 1 times, so its corrections, its error
estimate and its round-off are all 1/hᵏ⁻¹ times as large as the others'. Hairer and Wanner (section
VII.4) weigh it by hᵏ⁻¹. Here h is measured in the solution's own time scale, so that neither units
nor the length of the span matter.
"""

from testbench.base.arrays import Floats
from testbench.solvers.ode.compiled.linear import Jacobians, System, solve, term_sizes
from testbench.solvers.ode.compiled.primitives import cold, inline, inner
from testbench.solvers.ode.compiled.state import EPSILON, Workspace

INDEX, SHARE, WEIGHT, NOISE = range(4)
"""The rows of `Jacobians.scaling`. An equation's share is its sign in the constraints, or 0."""
MAX_STEP_FRACTION = 0.1
"""A step that changes the variables by more than this fraction has only taken them through zero."""
NOISE_MARGIN = 16
"""A change of up to this many times a variable's likely round-off is taken to be round-off."""


@inner
def multiply_by_mass(jacobians: Jacobians, z: Floats, out: Floats) -> None:
    """Write M times each row of `z` to that row of `out`."""
    mass = jacobians.mass
    for s in range(len(z)):
        for i in range(z.shape[1]):
            out[s, i] = 0.0
        for k in range(len(mass)):
            out[s, int(mass[k, 0])] += mass[k, 2] * z[s, int(mass[k, 1])]


@inline
def _step_in_time_scales(work: Workspace, scaling: Floats) -> float:
    """Return h over the span or, if less, the time in which the variables of index 1 change."""
    clock, memory = work.run.clock, work.run.memory
    fraction = abs(clock.h / (clock.end - clock.start))
    if memory.steps_since_restart == 0 or memory.last_h == 0:  # no adaptive step has shown it
        return fraction
    last_change, size = 0.0, 1e-300
    for i in range(len(work.y)):
        if scaling[INDEX, i] == 1:
            last_change, size = max(last_change, abs(work.dense[0, i])), max(size, abs(work.y[i]))
    return max(fraction, min(last_change / size * abs(clock.h) / memory.last_h, MAX_STEP_FRACTION))


@cold
def rescale(work: Workspace, system: System, jacobians: Jacobians, h: float) -> None:
    """Set each variable's weight and round-off, for a system that has just been factored with `h`.

    The round-off is what the system makes of that in the constraints. It can be far larger than
    the variable's tolerance, as when a trace of one species is 1 less all the others.
    """
    scaling, stages = jacobians.scaling, len(system.coupling)
    n = len(work.y)
    fraction = _step_in_time_scales(work, scaling)
    for i in range(n):
        scaling[WEIGHT, i] = 1.0
        for _ in range(1, int(scaling[INDEX, i])):
            scaling[WEIGHT, i] *= fraction
    terms = jacobians.scratch[:n]
    if jacobians.renew:  # a large case's callback has left them there
        terms = jacobians.scratch[3 * n : 4 * n]
    else:
        term_sizes(jacobians.matrices[stages - 1], work.y, terms)
    for s in range(stages):
        alternating_sum = 0.0
        for r in range(stages):
            alternating_sum = system.coupling[s, r] - alternating_sum
        for i in range(n):
            noise = NOISE_MARGIN * EPSILON * scaling[SHARE, i] * terms[i]
            system.x[i * stages + s] = h * alternating_sum * noise
    solve(system)
    for i in range(n):
        scaling[NOISE, i] = 0.0
        for s in range(stages):
            scaling[NOISE, i] = max(scaling[NOISE, i], abs(system.x[i * stages + s]))


@inline
def weighed(jacobians: Jacobians, i: int, change: float) -> float:
    """Return how much a change in variable i counts: its size beyond round-off, by its weight."""
    beyond_noise = max(abs(change) - jacobians.scaling[NOISE, i], 0.0)
    return beyond_noise * jacobians.scaling[WEIGHT, i] + 0.0 * change
