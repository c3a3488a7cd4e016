"""Arrays of other libraries, such as JAX and PyTorch, are read without importing those."""

from typing import Any

import numpy as np

SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_EPSILON_BY_TYPE = {
    "float32": SINGLE_EPSILON,
    "complex64": SINGLE_EPSILON,
    "float16": 2.0**-10,
    "bfloat16": 2.0**-7,
}
"""The machine epsilon of each type that has fewer digits than a double, by the type's name."""
_SELF_CONTAINED = float, int, np.generic, np.ndarray
"""NumPy reads these as they are."""


def without_tensors(given: Any) -> Any:
    """Return what was given in a form that NumPy can read, also inside lists and tuples.

    NumPy refuses a PyTorch tensor that records gradients or is on another device.
    """
    if hasattr(given, "detach") and hasattr(given, "cpu"):
        tensor = given.detach().cpu()
        return (tensor if tensor.is_complex() else tensor.double()).numpy()
    if isinstance(given, list | tuple) and not all(isinstance(x, _SELF_CONTAINED) for x in given):
        return [without_tensors(part) for part in given]
    return given


def type_epsilon(given: Any) -> float:
    """Return the machine epsilon of an array's type if that is coarser than a double's, or else 0.

    A list is judged by its last item, since a run's first is the initial value as it was typed.
    """
    while isinstance(given, list | tuple) and given:
        given = given[-1]
    name = str(getattr(given, "dtype", "")).rpartition(".")[2]
    return _EPSILON_BY_TYPE.get(name, 0.0)
