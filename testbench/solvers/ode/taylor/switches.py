"""Where piecewise formulas change their branch, as a function that a step is searched with."""

from testbench.expressions.calculus import round_off
from testbench.expressions.graph import Expr, apply, dependents, number
from testbench.expressions.operations import SWITCHES
from testbench.expressions.parser import fill
from testbench.expressions.series import Expansion
from testbench.expressions.tables import POSITION

BRANCHES = {
    "abs": "sign(a)",
    "min": "a <= b",
    "max": "a >= b",
    "mod": "floor(a/b) + floor((a - mod(a, b))/b + 0.5)",  # they may differ by rounding
    "atan2": "(a < 0) and (b < 0)",
}
"""A formula that tells the branch, for each operation whose own value does not."""


def switch_formulas(expansion: Expansion) -> list[Expr]:
    """Return each branch taken, then what changes sign with each, then the round-off of those."""
    states = [state.name for state in expansion.states]
    varying = dependents(expansion.derivatives, ["t", *states])
    indicators = [fill(BRANCHES[node.op], *node.args) for node in varying if node.op in BRANCHES]
    indicators += [  # the samples of a table in t are break points
        apply("floor", apply("table", *node.args[:2], number(POSITION)))
        for node in dependents(expansion.derivatives, states)
        if node.op == "table"
    ]
    branches = [
        node
        for node in dependents([*expansion.derivatives, *indicators], ["t", *states])
        if node.op in SWITCHES and node.op not in BRANCHES
    ]
    signs = [fill(SWITCHES[node.op], *node.args) for node in branches]
    return [*branches, *signs, *map(round_off, signs)]
