"""A case's formulas as the functions that a user's solver is given."""

import ctypes
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, ZERO, Expr, nodes
from testbench.expressions.native import native
from testbench.expressions.operations import OPERATIONS
from testbench.problems.sde.case import Calculus, SdeCase
from testbench.solvers.sde.built_in import GENERATED
from testbench.usercode.stochastic.calling import Entries, Equation, Noise, OnePath, namespace_of


@lru_cache(maxsize=32)
def equation_of(case: SdeCase, calculus: Calculus, noise: Noise, with_derivative: bool) -> Equation:
    """Return a case's formulas as functions, for the noise that the solver is written for."""
    rows = list(zip(*case.columns, strict=True))
    acting = [next((k for k, entry in enumerate(row) if entry is not ZERO), 0) for row in rows]
    g: list[Expr]
    dg: list[Expr] = []
    if noise == "general":
        g = [entry for row in rows for entry in row]
        if with_derivative:
            dg = [differentiate([entry], {x: ONE})[0] for entry in g for x in case.states]
    else:
        g = [row[k] for row, k in zip(rows, acting, strict=True)]
        if with_derivative:
            dg = [differentiate([e], {x: ONE})[0] for e, x in zip(g, case.states, strict=True)]
    formulas = {"f": case.drift(calculus), "g": g, "dg": dg}
    functions = {role: _as_function(case, roots) for role, roots in formulas.items()}
    compiled = {role: _compile(case, roots) for role, roots in formulas.items()}
    return Equation(functions, case.span[0], case.deterministic.initial, acting, compiled)


def _as_function(case: SdeCase, roots: Sequence[Expr]) -> Entries:
    """Return formulas as a function with little overhead, which JAX can also trace."""
    ordered = list(nodes(roots))
    place = {node: i for i, node in enumerate(ordered)}
    constants = [case.constants.get(node.name, node.value) for node in ordered]
    inputs = [(place[x], case.states.index(x.name)) for x in ordered if x.name in case.states]
    times = [place[node] for node in ordered if node.name == "t"]
    program = [
        (place[node], OPERATIONS[node.op].evaluate, [place[arg] for arg in node.args])
        for node in ordered
        if node.args
    ]

    def entries(t: Any, y: Sequence[Any]) -> list[Any]:
        values: list[Any] = constants.copy()
        xp = namespace_of(y)
        for i, state in inputs:
            values[i] = y[state]
        for i in times:
            values[i] = t
        for i, operation, arguments in program:
            function = operation if xp is np else getattr(xp, operation.__name__, operation)
            values[i] = function(*[values[j] for j in arguments])
        return [values[place[root]] for root in roots]

    return entries


def _compile(case: SdeCase, roots: Sequence[Expr]) -> OnePath:
    """Return formulas as a function of one state, on which NumPy would be ten times as slow."""
    function = GENERATED(native(roots, case.states, list(case.constants)))
    y, p = np.empty(len(case.states)), np.array([*case.constants.values()], float)
    out = np.empty(len(roots))
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (y, p, out)]

    def entries(t: float, state: Any) -> Floats:
        y[:] = state
        function(t, *pointers)
        return out.copy()

    return entries
