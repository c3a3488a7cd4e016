"""This module rewrites a model with complex states as one of their real and imaginary parts.

The parts alternate, as they do in the memory of a complex array.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.problems.ode.user_function import UserFunction


def to_real_parts(values: ArrayLike) -> Floats:
    """Return the real and imaginary parts in turn, along the first axis."""
    numbers = np.array(values, complex, ndmin=1)
    return np.stack([numbers.real, numbers.imag], axis=1).reshape(-1, *numbers.shape[1:])


def from_real_parts(parts: Floats) -> np.ndarray:
    """Return the complex numbers whose parts alternate along the first axis."""
    return parts[::2] + 1j * parts[1::2]


def names_of_parts(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return NAME_re and NAME_im for each name."""
    return tuple(f"{name}_{part}" for name in names for part in ("re", "im"))


def wrap_complex_function(function: UserFunction, gives_states: bool) -> UserFunction:
    """Return a user's function of complex states as a function of their parts.

    One that does not give states must give a real number, though perhaps of a complex type.
    """
    call = function.call
    to_real: Callable[[Any], Any] = to_real_parts if gives_states else np.real_if_close
    return replace(
        function,
        call=lambda t, y, *args: to_real(call(t, y.view(complex), *args)),
        size=2 * function.size if gives_states else function.size,
    )


def real_jacobian(jac: Callable[..., Any] | None, pattern: Any) -> tuple[Any, Any]:
    """Return the Jacobian function and the sparsity pattern for the real and imaginary parts.

    As for `solve_ivp`, a function with a `jac` is taken to be complex-differentiable. So each entry
    a + ib becomes the block [[a, −b], [b, a]].
    """
    import scipy.sparse

    def real_jac(t: float, y: Floats, *args: Any) -> Any:
        assert jac
        matrix = scipy.sparse.csr_array(jac(t, y.view(complex), *args), dtype=complex)
        imaginary_part = scipy.sparse.kron(matrix.imag, [[0, -1], [1, 0]])
        real_matrix = scipy.sparse.kron(matrix.real, np.eye(2)) + imaginary_part
        return real_matrix.toarray() if pattern is None else real_matrix

    real_pattern = (
        None if pattern is None else scipy.sparse.kron(pattern, np.ones((2, 2), bool), "csc")
    )
    return real_jac if jac else None, real_pattern
