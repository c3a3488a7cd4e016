"""This module reads the mass matrix of `tb.Case`, and the constraints that it implies."""

from collections.abc import Collection
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.names import unique
from testbench.problems.ode.dae import Dae, Matrix
from testbench.problems.ode.functions import Functions
from testbench.problems.ode.schema import MAX_LISTED_STATES, MAX_STATES
from testbench.problems.ode.user_function import UserFunction


def read_mass(given: Any, n: int, is_complex: bool) -> Matrix | None:
    """Return the mass matrix from a matrix or its diagonal; None if the case is a plain ODE."""
    if given is None:
        return None
    if callable(given):
        raise InputError(
            "mass: is a function, but must be a constant matrix. For M(t, y)·y′ = f, add variables "
            "w with y′ = w and the constraints f − M(t, y)·w = 0."
        )
    import scipy.sparse

    try:
        matrix: Matrix = given if scipy.sparse.issparse(given) else np.array(given, ndmin=1)
        values = matrix.tocoo().data if scipy.sparse.issparse(matrix) else matrix
        is_numeric = values.dtype.kind in "biuf" and np.isfinite(values).all()
    except ValueError:
        is_numeric = False
    if not is_numeric:
        raise InputError(f"mass: is {given!r:.60}; give a matrix of finite, real numbers.")
    if matrix.shape not in ((n,), (n, n)):
        raise InputError(
            f"mass: has the shape {matrix.shape}. Give a matrix of {n:,} by {n:,}, or its diagonal."
        )
    if matrix.ndim == 1:
        matrix = scipy.sparse.diags_array(matrix.astype(float))
    matrix = scipy.sparse.csr_array(matrix, dtype=float, copy=True)
    if not (matrix != scipy.sparse.eye_array(n)).nnz:
        return None
    if is_complex:  # the real and imaginary parts alternate
        matrix = scipy.sparse.kron(matrix, np.eye(2), "csr")
    return matrix if matrix.shape[0] > MAX_STATES else matrix.toarray()


def read_constraints(
    equations: Functions, dae: Dae, taken: Collection[str]
) -> dict[str, UserFunction]:
    """Return the combinations of f's components that have no derivative, by name.

    One that is a single component is named after that variable, if the variable is algebraic.
    Too many to list are followed as one, by the largest residual.
    """
    fun = equations.fun
    constraints: dict[str, UserFunction] = {}

    def combination(weights: Floats) -> UserFunction:
        return UserFunction(fun.label, lambda *given: weights @ fun.to_vector(fun.call(*given)), 1)

    def largest_residual(*given: object) -> float:
        return float(np.abs(dae.combinations @ fun.to_vector(fun.call(*given))).max())

    if dae.combinations.shape[0] > MAX_LISTED_STATES or len(equations.states) > MAX_STATES:
        largest = UserFunction(fun.label, largest_residual, 1)
        return {unique("constraints", taken): largest} if dae.index else {}
    for number, weights in enumerate(dae.combinations, 1):
        row, *others = np.flatnonzero(weights)
        is_named = dae.algebraic[row] and not others
        name = equations.states[row] if is_named else f"constraint {number}"
        constraints[unique(name, [*taken, *constraints])] = combination(weights)
    return constraints
