"""Values of expressions on numpy arrays, without compiling."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import WITH_TABLES


def evaluate(roots: Sequence[Expr], values: Mapping[str, Any]) -> Floats:
    """A row for each root, over the broadcast shape of `values`. NaN and inf come out silently."""
    result = np.empty((len(roots), *np.broadcast_shapes(*set(map(np.shape, values.values())))))
    known: dict[Expr, Any] = {}
    with np.errstate(all="ignore"):
        for node, spent in _schedule(tuple(roots)):
            if node.args:
                known[node] = WITH_TABLES[node.op].evaluate(*(known[arg] for arg in node.args))
            else:
                known[node] = np.asarray(values[node.name] if node.name else node.value, float)
            for arg in spent:
                del known[arg]
    for i, root in enumerate(roots):
        result[i] = known[root]
    return result


@lru_cache(maxsize=256)
def _schedule(roots: tuple[Expr, ...]) -> list[tuple[Expr, list[Expr]]]:
    """Each node in order, with those that nothing needs after it, so their memory can be freed."""
    spent: dict[Expr, list[Expr]] = {node: [] for node in nodes(roots)}
    last_user = {arg: node for node in spent for arg in node.args}
    for arg in last_user.keys() - set(roots):
        spent[last_user[arg]].append(arg)
    return list(spent.items())
