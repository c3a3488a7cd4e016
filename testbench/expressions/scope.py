"""Giving names their meaning: from a formula as typed to one in the case's own variables."""

import copy
import graphlib
import math
import re
from collections.abc import Collection, Mapping

from testbench.base.errors import InputError, located, suggest
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ZERO, Expr, apply, nodes, number, symbols
from testbench.expressions.parser import MAX_NODES, NAME, parse
from testbench.expressions.tables import table_in

RESERVED = ("t", "t0", "pi")


def check_name(name: str) -> None:
    if name in RESERVED:
        raise InputError(f"'{name}' is reserved, as {', '.join(RESERVED)} are. Rename it.")
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} can't be a name. Use letters, digits and _, a letter first.")


class Scope:
    """The variables and named definitions that formulas may use."""

    def __init__(
        self,
        variables: Collection[str],
        definitions: Mapping[str, str] | None = None,
        *,
        states: Collection[str] = (),
        section: str = "definitions",
    ) -> None:
        self.variables = dict.fromkeys(variables)
        self.states = states
        self.meanings = {"pi": number(math.pi)}
        self.size = 0
        typed = {}
        for name, text in (definitions or {}).items():
            with located(f"{section}.{name}"):
                typed[name] = self.parse(text)
        self.defined = list(typed)
        for name in _in_order_of_use(typed, section):
            with located(f"{section}.{name}"):
                self.meanings[name] = self.resolve(typed[name])

    def parse(self, text: str) -> Expr:
        return parse(text, self.states)

    def extended(self, variables: Collection[str]) -> "Scope":
        """A copy that knows some more variables."""
        wider = copy.copy(self)
        wider.variables = self.variables | dict.fromkeys(variables)
        return wider

    def read(self, text: str, allowed: Collection[str] | None = None) -> Expr:
        """Parse and resolve `text`, which in the end may depend only on the `allowed` variables."""
        result = self.resolve(self.parse(text))
        if allowed is not None and (barred := sorted(symbols([result]) - set(allowed))):
            usable = ", ".join(list(allowed)[:20]) or "numbers"
            raise InputError(f"can't depend on '{barred[0]}'. Use only {usable}.")
        return result

    def resolve(self, typed: Expr) -> Expr:
        """Substitute definitions and work out constants."""
        new: dict[Expr, Expr] = {}
        for node in nodes([typed]):
            if node.op == "symbol":
                new[node] = self._meaning(node)
            else:
                new[node] = _folded(
                    apply(node.op, *(new[a] for a in node.args)) if node.args else node
                )
        self.size += sum(bool(node.args) for node in new)
        if self.size > MAX_NODES:
            raise InputError(f"takes the case past {MAX_NODES:,} operations. Make it smaller.")
        return new[typed]

    def _meaning(self, node: Expr) -> Expr:
        if node.name in self.variables:
            return node
        if node.name in self.meanings:
            return self.meanings[node.name]
        known = [name for name in (*self.variables, *self.defined, "pi") if "(" not in name]
        raise InputError(
            f"unknown name '{node.name}'. {suggest(node.name, known)} "
            "A new name goes under [parameters]."
        )


def _folded(node: Expr) -> Expr:
    if node.op in ("/", "mod") and node.args[1].op == "number" and node.args[1].value == 0:
        raise InputError("divides by zero. Correct the divisor.")
    if any(arg.op != "number" for arg in node.args):
        return node
    value = float(evaluate([node], {})[0])
    if not math.isfinite(value) and node.op == "table":
        raise InputError(f"{table_in(node).refusal(node.args[0].value)}.")
    if not math.isfinite(value):
        operands = ", ".join(f"{arg.value:g}" for arg in node.args)
        what = f"'{node.op}' of {operands}" if node.args else "a number in it"
        raise InputError(f"{what} is not a finite real number. Correct the constant.")
    return number(value) if value else ZERO


def read_parameters(texts: Mapping[str, str]) -> tuple[dict[str, float], dict[str, str]]:
    """Those that are numbers, and the formulas of those that are worked out from the others."""
    numbers, derived = {}, {}
    for name, text in texts.items():
        with located(f"parameters.{name}"):
            if symbols([parse(text)]) - {"pi"}:
                derived[name] = text
            else:
                numbers[name] = Scope(()).read(text).value
    Scope(numbers, derived, section="parameters")  # they may use only each other
    return numbers, derived


def _in_order_of_use(typed: Mapping[str, Expr], section: str) -> list[str]:
    uses = {name: sorted(symbols([formula]) & typed.keys()) for name, formula in typed.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1][:20])
        raise InputError(
            f"{section}: {cycle} is a circle. Define one without the others."
        ) from None
