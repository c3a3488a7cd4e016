"""Turns a method's coefficients into the compiled stepper that runs it."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypedDict

import numba
import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.bundles import pin_bundle
from testbench.methods.rules import Multistep, Splitting, Tableau, padded
from testbench.problems.ode.dae import Dae
from testbench.solvers.ode.compiled import explicit, implicit, mass, multistep, radau, splitting
from testbench.solvers.ode.compiled.linear import Jacobians, System
from testbench.solvers.ode.compiled.state import Workspace

Stepper = tuple[Callable[..., None], tuple[Any, ...]]
"""A function `march(work, events, *arguments)`, and those arguments."""
Algebra = Callable[..., tuple[Jacobians, list[System]]]
"""Allocates Jacobians and a system of each dtype. It takes the arguments of `dense_algebra`."""
NO_MASS = np.empty((0, 0))
"""An ODE has this for each of the matrices that only a DAE needs."""
NO_HISTORY = multistep.History(
    np.empty(0), np.empty(0), np.empty(0), 0.0, np.empty((0, 0)), np.empty((0, 0)), np.empty(0)
)
"""An implicit one-step method has this in place of past steps."""


class March:
    """A compiled function with its arguments. Each call steps on, until the run's next pause."""

    def __init__(self, function: Any, work: Workspace, *others: Any) -> None:
        self.function, self.work, self.arguments = function, work, (work, *others)
        if not function.overloads:  # so that compiling is not timed as stepping
            function.compile(tuple(map(numba.typeof, self.arguments)))

    def __call__(self) -> float:
        """Step until the next pause, and return the seconds that it took."""
        started = time.perf_counter()
        self.result = self.function(*self.arguments)
        return time.perf_counter() - started

    def prepared(self) -> Callable[[], object]:
        """Return a call of the machine code itself, which skips numba's check of the types."""
        entry = self.function.compile(tuple(map(numba.typeof, self.arguments)))
        return partial(entry, *map(pin_bundle, self.arguments))


def dense_algebra(
    n: int, coupling: Floats, dtypes: Sequence[type], dae: Dae | None = None
) -> tuple[Jacobians, list[System]]:
    """Allocate dense Jacobians and systems, which compiled code factors itself."""
    size = n * len(coupling)
    systems = [
        System(
            coupling,
            x=np.empty(size, dtype),
            matrix=np.empty((size, size), dtype),
            pivots=np.empty(size, np.int64),
            factor=0,
            solve=0,
        )
        for dtype in dtypes
    ]
    matrices = np.empty((len(coupling), n, n))
    return Jacobians(matrices, np.empty((5 if dae else 3) * n), 0, *mass_arrays(dae)), systems


def mass_arrays(dae: Dae | None) -> tuple[Floats, Floats]:
    """Return `Jacobians.mass` and `Jacobians.scaling`."""
    if dae is None:
        return NO_MASS, NO_MASS
    scaling = np.zeros((4, len(dae.indices)))
    scaling[mass.INDEX], scaling[mass.SHARE] = dae.indices, np.sign(dae.combinations.sum(axis=0))
    return dae.entries, scaling


def build_stepper(
    rule: Tableau | Splitting | Multistep,
    n: int,
    adaptive: bool,
    velocity_of: Mapping[int, int],
    forces_use_velocity: bool,
    algebra: Algebra = dense_algebra,
) -> Stepper:
    """Return the compiled function for this rule, and its arguments for a case of n states."""
    if isinstance(rule, Splitting):
        velocity_indices = np.array([velocity_of.get(i, -1) for i in range(n)], np.int64)
        fsal = rule.ends_with_kick and not forces_use_velocity
        coefficients = np.array(rule.kicks, float), np.array(rule.drifts, float)
        return splitting.march, (splitting.Split(*coefficients, velocity_indices, fsal),)
    if isinstance(rule, Multistep):
        return _multistep_stepper(rule, n, algebra)
    if not rule.implicit:
        return explicit.march, (_explicit_arrays(rule, n),)
    if adaptive:
        return radau.march, (_radau_arrays(rule, n, algebra),)
    arrays = _implicit_arrays(rule, n, algebra)
    return multistep.march_implicit, (NO_HISTORY, arrays, arrays)


def dense_basis(theta: Floats, terms: int) -> Floats:
    """Return the polynomials that `Workspace.dense` is written in, a column each.

    They are θ, θ(1 − θ), θ²(1 − θ), θ²(1 − θ)² and so on.
    """
    return np.array([1 - theta if j % 2 else theta for j in range(terms)], float).cumprod(axis=0).T


def _explicit_arrays(rule: Tableau, n: int) -> explicit.Explicit:
    stages = len(rule.b)
    buffer = np.zeros(1 + (stages + len(rule.errors) + 1) * n)
    rows = buffer[1:].reshape(-1, n)
    parts = rows[:stages], rows[stages:-1], rows[-1]
    return explicit.Explicit(*_explicit_coefficients(rule), buffer, *parts)


@lru_cache(maxsize=64)
def _explicit_coefficients(
    rule: Tableau,
) -> tuple[Floats, Floats, Floats, Floats, Floats, int, bool]:
    """Return the fields of `Explicit` that every run of this tableau shares."""
    stages, width = len(rule.weights), len(rule.b)
    errors, dense = padded(rule.errors, width), padded(rule.dense, width)
    return rule.a, rule.b, rule.c, errors, dense, stages, rule.fsal


def _implicit_arrays(rule: Tableau, n: int, algebra: Algebra) -> implicit.Implicit:
    jacobians, (system,) = algebra(n, rule.a, [float])
    z = np.empty((len(rule.b), n))
    has_mass = jacobians.scaling is not NO_MASS
    return implicit.Implicit(
        rule.a,
        rule.b,
        rule.c,
        _stage_weights(rule),
        z=z,
        mass_z=np.empty_like(z) if has_mass else z,
        to_dense=_collocation_matrix(rule) if has_mass else NO_MASS,
        initial_guess=np.zeros((len(rule.b), n)),
        k=np.empty((len(rule.b), n)),
        jacobians=jacobians,
        system=system,
    )


def _collocation_matrix(rule: Tableau) -> Floats:
    """Return the matrix that takes z to the coefficients of the polynomial through the stages."""
    return np.ascontiguousarray(np.linalg.inv(dense_basis(rule.c, len(rule.c))))


@lru_cache(maxsize=64)
def _stage_weights(rule: Tableau) -> Floats:
    """Return d = A⁻ᵀb, for y_new = y + Σ d·z. It is empty if A is singular or nearly so."""
    if np.array_equal(rule.a[-1], rule.b):
        return np.eye(len(rule.b))[-1]
    if np.linalg.cond(rule.a) < 1e6:
        return np.linalg.solve(rule.a.T, rule.b).astype(float)
    return np.empty(0)


def _multistep_stepper(rule: Multistep, n: int, algebra: Algebra) -> Stepper:
    """Return the stepper of a multistep rule. An implicit one solves a one-stage tableau."""
    shape = len(rule.alpha), n
    alpha, beta, predictor = (
        np.array(row, float) for row in (rule.alpha, rule.beta, rule.predictor)
    )
    history = multistep.History(
        alpha, beta, predictor, float(rule.gamma), np.zeros(shape), np.zeros(shape), np.empty(n)
    )
    if not rule.implicit:
        return multistep.march_explicit, (history, _explicit_arrays(rule.starter, n))
    corrector = Tableau([[rule.gamma]], [rule.gamma], [1])
    steps = _implicit_arrays(corrector, n, algebra), _implicit_arrays(rule.starter, n, algebra)
    return multistep.march_implicit, (history, *steps)


def _radau_arrays(rule: Tableau, n: int, algebra: Algebra) -> radau.Radau:
    jacobians, (real, paired) = algebra(n, np.ones((1, 1)), [float, complex])
    z = np.empty((3, n))
    return radau.Radau(
        **_radau_coefficients(rule),
        z=z,
        mass_z=z if jacobians.scaling is NO_MASS else np.empty_like(z),
        k=np.empty((3, n)),
        jacobians=jacobians,
        real=real,
        paired=paired,
    )


class _RadauCoefficients(TypedDict):
    """The fields of `Radau` that depend on the tableau alone."""

    c: Floats
    real_root: float
    complex_root: complex
    to_modes: Complexes
    from_modes: Complexes
    errors: Floats
    to_dense: Floats


@lru_cache(maxsize=4)
def _radau_coefficients(rule: Tableau) -> _RadauCoefficients:
    """Return the fields of `Radau` that every run shares, from the eigenvectors of A⁻¹."""
    inverse = np.linalg.inv(rule.a)
    roots, vectors = np.linalg.eig(inverse)
    chosen = [np.abs(roots.imag).argmin(), roots.imag.argmax()]
    real_root = float(roots[chosen[0]].real)
    # The embedded method gives the slope at the start the weight 1/real_root, and has order 3.
    moments = 1 / np.arange(1, 4) - [1 / real_root, 0, 0]
    embedded = np.linalg.solve(np.vander(rule.c, increasing=True).T, moments)
    return {
        "c": rule.c,
        "real_root": real_root,
        "complex_root": complex(roots[chosen[1]]),
        "to_modes": np.ascontiguousarray(np.linalg.inv(vectors)[chosen]),
        "from_modes": np.ascontiguousarray(vectors.T[chosen] * [[1], [2]]),
        "errors": real_root * (embedded - rule.b) @ inverse,
        "to_dense": _collocation_matrix(rule),
    }
