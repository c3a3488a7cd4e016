"""What has to be worked out, order by order, for the Taylor series of y′ = f(t, y).

Each series is either a state's, t's, or that of a `Step`: one recurrence, on operands that are
weighted sums of other series. A formula with switches is taken on the branch that it starts on.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from testbench.expressions.calculus import partial_derivative
from testbench.expressions.graph import ONE, ZERO, Expr, add, apply, multiply, nodes, symbol
from testbench.expressions.operations import STEEP, WITH_TABLES
from testbench.expressions.parser import fill
from testbench.expressions.powers import Gatherer
from testbench.expressions.recurrences import (
    Recurrence,
    branch,
    chain,
    linear,
    power,
    product,
    quotient,
    square,
)
from testbench.expressions.tables import table_in

TIME = symbol("t")
MOST_COPIED = 2
"""Terms of a sum that is written out again at each use. A longer one gets a step of its own."""

Sum = dict[Expr, Expr]
"""The constant weight of each series in it."""


@dataclass(frozen=True)
class Step:
    recurrence: Recurrence
    operands: tuple[Expr, ...]

    @property
    def awaited(self) -> tuple[Expr, ...]:
        """The operands that it needs at its own order."""
        return self.operands[:1] if self.recurrence is chain else self.operands


class Expansion:
    def __init__(self, derivatives: Sequence[Expr], states: Sequence[str]) -> None:
        self.states = [symbol(state) for state in states]
        self._gather = Gatherer({"t", *states})
        self._moving = dict.fromkeys([TIME, *self.states], True)
        self._rules: dict[Expr, Step | list[tuple[Expr, Expr]]] = {}
        self.derivatives = [self._gather(each) for each in derivatives]

        needed = nodes(self.derivatives, self._awaited)
        seen = set(needed)
        for node in needed:  # which grows by the partial derivatives that the chain rule calls for
            more = nodes(self._operands(node), lambda x: () if x in seen else self._awaited(x))
            needed += [x for x in more if x not in seen]
            seen.update(more)
        self._uses = Counter([*self.derivatives, *(x for n in needed for x in self._operands(n))])
        self.steep = [x.args[0] for x in needed if x.op in STEEP and self.moves(x)]
        self._uses.update(self.steep)

        self.steps: dict[Expr, Step] = {}
        self.sums: dict[Expr, Sum] = {}
        self._depth = dict.fromkeys([TIME, *self.states], 0)
        for node in needed:
            self._add(node)

    @cached_property
    def groups(self) -> list[list[Expr]]:
        """Steps with one recurrence that can be taken side by side, each after those it needs."""
        found: dict[tuple[int, Recurrence], list[Expr]] = {}
        for node in sorted(self.steps, key=self._depth.__getitem__):
            found.setdefault((self._depth[node], self.steps[node].recurrence), []).append(node)
        return list(found.values())

    def depth(self, node: Expr) -> int:
        """How many steps its series has to wait for, one after another."""
        return max(map(self._depth.__getitem__, self.sums[node]), default=0)

    def terms(self, node: Expr) -> list[tuple[Expr, Expr]]:
        """Of its sum, with the series that is ready last at the end."""
        return sorted(self.sums[node].items(), key=lambda term: self._depth[term[0]])

    def moves(self, root: Expr) -> bool:
        """Whether it changes between two switches."""
        known = self._moving
        for node in nodes([root], lambda each: () if each in known else each.args):
            if node not in known:
                known[node] = any(known[x] and not _flat(node, i) for i, x in enumerate(node.args))
        return known[root]

    def _operands(self, node: Expr) -> Sequence[Expr]:
        rule = self._rule(node)
        return rule.operands if isinstance(rule, Step) else [x for x, _ in rule]

    def _awaited(self, node: Expr) -> Sequence[Expr]:
        rule = self._rule(node)
        return rule.awaited if isinstance(rule, Step) else self._operands(node)

    def _rule(self, node: Expr) -> Step | list[tuple[Expr, Expr]]:
        if node not in self._rules:
            self._rules[node] = self._new_rule(node) if node.args and self.moves(node) else []
        return self._rules[node]

    def _new_rule(self, node: Expr) -> Step | list[tuple[Expr, Expr]]:
        if node.op == "integral":
            return Step(chain, node.args)
        recurrence, args = WITH_TABLES[node.op].recurrence, node.args
        moving = [i for i, arg in enumerate(args) if self.moves(arg) and not _flat(node, i)]
        if recurrence is power and 1 in moving:
            return [(self._gather(fill("exp(b*log(a))", *args)), ONE)]
        if recurrence is product and args[0] is args[1]:
            return Step(square, args[:1])
        both = (recurrence is product and len(moving) > 1) or (
            recurrence is quotient and 1 in moving
        )
        if both or recurrence in (power, branch):
            return Step(recurrence, args)
        partials = [(args[i], partial_derivative(node, i)) for i in moving]
        if recurrence is not chain:
            return partials
        return [(apply("integral", arg, self._gather(slope)), ONE) for arg, slope in partials]

    def _add(self, node: Expr) -> None:
        rule = self._rule(node)
        if isinstance(rule, Step):
            self._add_step(node, rule)
        elif node in self._depth:
            self.sums[node] = {node: ONE}
        else:
            self.sums[node] = self._flattened(rule)
            if self._uses[node] > 1 and len(self.sums[node]) > MOST_COPIED:
                same = apply("+", node, ZERO)
                self.sums[same] = self.sums[node]
                self._add_step(node, Step(linear, (same,)))

    def _add_step(self, node: Expr, step: Step) -> None:
        self.steps[node], self.sums[node] = step, {node: ONE}
        self._depth[node] = 1 + max(map(self.depth, step.awaited))

    def _flattened(self, terms: list[tuple[Expr, Expr]]) -> Sum:
        total: Sum = {}
        for node, weight in terms:
            if not total and weight is ONE and self._uses[node] == 1:
                total = self.sums.pop(node)  # a copy at each term would make a long sum quadratic
                continue
            for series, inner in self.sums[node].items():
                total[series] = add(total.get(series, ZERO), multiply(weight, inner))
        return total


def _flat(node: Expr, index: int) -> bool:
    """Whether it is constant in this argument, between its switches."""
    if node.op == "table":
        return node.args[2].value >= table_in(node).coefficients.shape[1] - 1
    return node.op != "integral" and WITH_TABLES[node.op].partials[index] == "0"
