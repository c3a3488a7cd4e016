"""An expansion lists what must be computed at each order of the Taylor series of y′ = f(t, y).

Each series is either a state's, t's, or that of a `Step`: one recurrence, on operands that are
weighted sums of other series. A formula with switches is taken on the branch that it starts on.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from testbench.expressions.calculus import partial_derivative
from testbench.expressions.graph import ONE, ZERO, Expr, add, apply, multiply, nodes, symbol
from testbench.expressions.operations import OPERATIONS_AND_TABLE, STEEP
from testbench.expressions.parser import fill
from testbench.expressions.powers import PowerGatherer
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
MAX_INLINED_TERMS = 2
"""A sum of up to this many terms is written out at each use. A longer one gets its own step."""

Sum = dict[Expr, Expr]
"""A sum maps each of its series to a constant weight."""
WeightedTerms = list[tuple[Expr, Expr]]
"""Each pair is an expression and its constant weight."""


@dataclass(frozen=True)
class Step:
    """One application of a recurrence, which gives the series of one node."""

    recurrence: Recurrence
    operands: tuple[Expr, ...]

    @property
    def awaited(self) -> tuple[Expr, ...]:
        """The operands whose coefficient k is needed for the step's own coefficient k."""
        return self.operands[:1] if self.recurrence is chain else self.operands


class Expansion:
    """The steps and sums that give the Taylor series of a case's derivatives.

    `steps` has the recurrence of each nonlinear node. `sums` writes a node as a weighted sum of the
    series of states, of t and of steps. `steep` has the varying arguments of `STEEP` functions.
    """

    def __init__(self, derivatives: Sequence[Expr], states: Sequence[str]) -> None:
        self.states = [symbol(state) for state in states]
        self._gather = PowerGatherer({"t", *states})
        self._varies = dict.fromkeys([TIME, *self.states], True)
        self._rules: dict[Expr, Step | WeightedTerms] = {}
        self.derivatives = [self._gather(derivative) for derivative in derivatives]

        needed = self._needed_nodes()
        self._use_counts = Counter(self.derivatives)
        self._use_counts.update(operand for node in needed for operand in self._operands(node))
        self.steep = [node.args[0] for node in needed if node.op in STEEP and self.varies(node)]
        self._use_counts.update(self.steep)

        self.steps: dict[Expr, Step] = {}
        self.sums: dict[Expr, Sum] = {}
        self._depth = dict.fromkeys([TIME, *self.states], 0)
        for node in needed:
            self._add_series(node)

    @cached_property
    def groups(self) -> list[list[Expr]]:
        """The groups of steps that share a recurrence and can be computed side by side.

        Each group comes after the groups that it needs.
        """
        groups: dict[tuple[int, Recurrence], list[Expr]] = {}
        for node in sorted(self.steps, key=self._depth.__getitem__):
            groups.setdefault((self._depth[node], self.steps[node].recurrence), []).append(node)
        return list(groups.values())

    def depth(self, node: Expr) -> int:
        """Return the length of the longest chain of steps that a node's series depends on."""
        return max(map(self._depth.__getitem__, self.sums[node]), default=0)

    def terms(self, node: Expr) -> WeightedTerms:
        """Return the terms of a node's sum, in the order in which their series become ready."""
        return sorted(self.sums[node].items(), key=lambda term: self._depth[term[0]])

    def varies(self, root: Expr) -> bool:
        """Return whether an expression changes with time between two switches."""
        varies = self._varies
        for node in nodes([root], lambda node: () if node in varies else node.args):
            if node not in varies:
                varies[node] = any(
                    varies[arg] and not _is_piecewise_constant(node, i)
                    for i, arg in enumerate(node.args)
                )
        return varies[root]

    def _needed_nodes(self) -> list[Expr]:
        """Return every node whose series is needed, each after the operands that it awaits."""
        needed = nodes(self.derivatives, self._awaited)
        listed = set(needed)

        def awaited_unless_listed(node: Expr) -> Sequence[Expr]:
            return () if node in listed else self._awaited(node)

        # The list grows during the loop, by the partial derivatives that the chain rule calls for.
        for node in needed:
            reached = nodes(self._operands(node), awaited_unless_listed)
            needed += [operand for operand in reached if operand not in listed]
            listed.update(reached)
        return needed

    def _operands(self, node: Expr) -> Sequence[Expr]:
        rule = self._rule(node)
        return rule.operands if isinstance(rule, Step) else [term for term, _ in rule]

    def _awaited(self, node: Expr) -> Sequence[Expr]:
        rule = self._rule(node)
        return rule.awaited if isinstance(rule, Step) else self._operands(node)

    def _rule(self, node: Expr) -> Step | WeightedTerms:
        """Return how a node's series follows from others. A leaf or a constant has no terms."""
        if node not in self._rules:
            self._rules[node] = self._derive_rule(node) if node.args and self.varies(node) else []
        return self._rules[node]

    def _derive_rule(self, node: Expr) -> Step | WeightedTerms:
        """Return a step for a nonlinear operation, or weighted terms for a linear one."""
        # "integral" of (a, g) stands for ∫g·da, which is one term of the chain rule.
        if node.op == "integral":
            return Step(chain, node.args)
        recurrence = OPERATIONS_AND_TABLE[node.op].recurrence
        args = node.args
        varying = [
            i
            for i, arg in enumerate(args)
            if self.varies(arg) and not _is_piecewise_constant(node, i)
        ]
        if recurrence is power and 1 in varying:
            return [(self._gather(fill("exp(b*log(a))", *args)), ONE)]
        if recurrence is product and args[0] is args[1]:
            return Step(square, args[:1])
        both_factors_vary = recurrence is product and len(varying) > 1
        divisor_varies = recurrence is quotient and 1 in varying
        if both_factors_vary or divisor_varies or recurrence in (power, branch):
            return Step(recurrence, args)
        partials = [(args[i], partial_derivative(node, i)) for i in varying]
        if recurrence is not chain:
            return partials
        return [(apply("integral", arg, self._gather(slope)), ONE) for arg, slope in partials]

    def _add_series(self, node: Expr) -> None:
        """Record the step or the sum of a node whose awaited operands are already recorded."""
        rule = self._rule(node)
        if isinstance(rule, Step):
            self._add_step(node, rule)
        elif node in self._depth:
            self.sums[node] = {node: ONE}
        else:
            self.sums[node] = self._flatten_sum(rule)
            if self._use_counts[node] > 1 and len(self.sums[node]) > MAX_INLINED_TERMS:
                alias = apply("+", node, ZERO)
                self.sums[alias] = self.sums[node]
                self._add_step(node, Step(linear, (alias,)))

    def _add_step(self, node: Expr, step: Step) -> None:
        self.steps[node] = step
        self.sums[node] = {node: ONE}
        self._depth[node] = 1 + max(map(self.depth, step.awaited))

    def _flatten_sum(self, terms: WeightedTerms) -> Sum:
        """Return weighted terms as one sum of series, by expanding each term's own sum."""
        total: Sum = {}
        for node, weight in terms:
            if not total and weight is ONE and self._use_counts[node] == 1:
                # Copying the sum at each term would take quadratic time over a long sum.
                total = self.sums.pop(node)
                continue
            for series, inner_weight in self.sums[node].items():
                total[series] = add(total.get(series, ZERO), multiply(weight, inner_weight))
        return total


def _is_piecewise_constant(node: Expr, index: int) -> bool:
    """Return whether an operation is constant in this argument between its switches."""
    if node.op == "table":
        return node.args[2].value >= table_in(node).coefficients.shape[1] - 1
    return node.op != "integral" and OPERATIONS_AND_TABLE[node.op].partials[index] == "0"
