"""A model with complex states, as one of their real and imaginary parts in turn."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.user_function import UserFunction


def parts_of(values: Any) -> Floats:
    """Along the first axis."""
    numbers = np.array(values, complex, ndmin=1)
    return np.stack([numbers.real, numbers.imag], axis=1).reshape(-1, *numbers.shape[1:])


def joined(parts: Floats) -> Any:
    return parts[::2] + 1j * parts[1::2]


def names_of_parts(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{name}_{part}" for name in names for part in ("re", "im"))


def on_parts(function: UserFunction, gives_states: bool) -> UserFunction:
    """One that does not give states must give a real number, though perhaps of a complex type."""
    call = function.call
    result: Callable[[Any], Any] = parts_of if gives_states else np.real_if_close
    return replace(
        function,
        call=lambda t, y, *args: result(call(t, y.view(complex), *args)),
        size=function.size * (1 + gives_states),
    )


def jacobian_of_parts(jac: Callable[..., Any] | None, pattern: Any) -> tuple[Any, Any]:
    """As for `solve_ivp`, a function with a `jac` is taken to be complex-differentiable."""
    import scipy.sparse

    def real_jac(t: float, y: Floats, *args: Any) -> Any:
        assert jac
        matrix = scipy.sparse.csr_array(jac(t, y.view(complex), *args), dtype=complex)
        turned = scipy.sparse.kron(matrix.imag, [[0, -1], [1, 0]])
        whole = scipy.sparse.kron(matrix.real, np.eye(2)) + turned
        return whole.toarray() if pattern is None else whole

    blocks = None if pattern is None else scipy.sparse.kron(pattern, np.ones((2, 2), bool), "csc")
    return real_jac if jac else None, blocks
