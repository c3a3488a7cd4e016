"""Expressions are evaluated here on numpy arrays, without compiling."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import OPERATIONS_AND_TABLE


def evaluate(roots: Sequence[Expr], values: Mapping[str, ArrayLike]) -> Floats:
    """Return a row for each root, with the broadcast shape of `values`.

    A result may be NaN or infinite, without a warning.
    """
    shape = np.broadcast_shapes(*{np.shape(value) for value in values.values()})
    result = np.empty((len(roots), *shape))
    computed: dict[Expr, Any] = {}
    with np.errstate(all="ignore"):
        for node, last_needed in _schedule(tuple(roots)):
            if node.args:
                computed[node] = OPERATIONS_AND_TABLE[node.op].evaluate(
                    *(computed[arg] for arg in node.args)
                )
            else:
                computed[node] = np.asarray(values[node.name] if node.name else node.value, float)
            for arg in last_needed:
                del computed[arg]
    for i, root in enumerate(roots):
        result[i] = computed[root]
    return result


@lru_cache(maxsize=256)
def _schedule(roots: tuple[Expr, ...]) -> list[tuple[Expr, list[Expr]]]:
    """Return each node in order, with the arguments whose memory can be freed after it."""
    last_needed: dict[Expr, list[Expr]] = {node: [] for node in nodes(roots)}
    last_user = {arg: node for node in last_needed for arg in node.args}
    for arg in last_user.keys() - set(roots):
        last_needed[last_user[arg]].append(arg)
    return list(last_needed.items())
