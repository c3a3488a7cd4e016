"""A scope resolves the names in a formula, which leaves a formula in the case's own variables."""

import copy
import graphlib
import math
import re
from collections.abc import Collection, Mapping

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ZERO, Expr, apply, nodes, number, symbols
from testbench.expressions.parser import MAX_NODES, NAME, parse
from testbench.expressions.tables import table_in

RESERVED = ("t", "t0", "pi")
"""Formulas give these names their own meanings, so a case can't define them."""
MAX_LISTED_NAMES = 20
"""A message lists at most this many variables or definitions."""


def check_name(name: str) -> None:
    """Refuse a name that is reserved, or that a formula could not refer to."""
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
        self.operation_count = 0  # This counts the operations resolved so far, against `MAX_NODES`.
        parsed = {}
        for name, text in (definitions or {}).items():
            with prefix_errors(f"{section}.{name}"):
                parsed[name] = self.parse(text)
        self.defined = list(parsed)
        for name in _dependency_order(parsed, section):
            with prefix_errors(f"{section}.{name}"):
                self.meanings[name] = self.resolve(parsed[name])

    def parse(self, text: str) -> Expr:
        """Parse `text` without resolving its names. A subclass may use another parser."""
        return parse(text, self.states)

    def extended(self, variables: Collection[str]) -> "Scope":
        """Return a copy of this scope that has these variables too."""
        scope = copy.copy(self)
        scope.variables = self.variables | dict.fromkeys(variables)
        return scope

    def read(self, text: str, allowed: Collection[str] | None = None) -> Expr:
        """Parse and resolve `text`, which in the end may depend only on the `allowed` variables."""
        result = self.resolve(self.parse(text))
        if allowed is None:
            return result
        forbidden = sorted(symbols([result]) - set(allowed))
        if forbidden:
            usable = ", ".join(list(allowed)[:MAX_LISTED_NAMES]) or "numbers"
            raise InputError(f"can't depend on '{forbidden[0]}'. Use only {usable}.")
        return result

    def resolve(self, parsed: Expr) -> Expr:
        """Return a parsed formula with its definitions substituted and its constants worked out."""
        resolved: dict[Expr, Expr] = {}
        for node in nodes([parsed]):
            if node.op == "symbol":
                resolved[node] = self._resolve_symbol(node)
            elif node.args:
                args = [resolved[arg] for arg in node.args]
                resolved[node] = _fold_constants(apply(node.op, *args))
            else:
                resolved[node] = _fold_constants(node)
        self.operation_count += sum(1 for node in resolved if node.args)
        if self.operation_count > MAX_NODES:
            raise InputError(f"takes the case past {MAX_NODES:,} operations. Make it smaller.")
        return resolved[parsed]

    def _resolve_symbol(self, node: Expr) -> Expr:
        if node.name in self.variables:
            return node
        if node.name in self.meanings:
            return self.meanings[node.name]
        known = [name for name in (*self.variables, *self.defined, "pi") if "(" not in name]
        raise InputError(
            f"unknown name '{node.name}'. {suggest(node.name, known)} "
            "A new name goes under [parameters]."
        )


def _fold_constants(node: Expr) -> Expr:
    """Replace an operation on numbers by its value, and refuse a value that is not finite."""
    if node.op in ("/", "mod") and node.args[1].op == "number" and node.args[1].value == 0:
        raise InputError("divides by zero. Correct the divisor.")
    if any(arg.op != "number" for arg in node.args):
        return node
    value = float(evaluate([node], {})[0])
    if not math.isfinite(value) and node.op == "table":
        raise InputError(f"{table_in(node).describe_out_of_range(node.args[0].value)}.")
    if not math.isfinite(value):
        operands = ", ".join(f"{arg.value:g}" for arg in node.args)
        subject = f"'{node.op}' of {operands}" if node.args else "a number in the formula"
        raise InputError(f"{subject} is not a finite real number. Correct the constant.")
    return number(value) if value else ZERO


def read_parameters(texts: Mapping[str, str]) -> tuple[dict[str, float], dict[str, str]]:
    """Return the values of the constant parameters, and the formulas of the derived ones."""
    numbers, derived = {}, {}
    for name, text in texts.items():
        with prefix_errors(f"parameters.{name}"):
            if symbols([parse(text)]) - {"pi"}:
                derived[name] = text
            else:
                numbers[name] = Scope(()).read(text).value
    # Building this scope checks that the derived parameters use only other parameters.
    Scope(numbers, derived, section="parameters")
    return numbers, derived


def _dependency_order(parsed: Mapping[str, Expr], section: str) -> list[str]:
    """Return the definitions' names, each after those that it uses, or else refuse a cycle."""
    uses = {name: sorted(symbols([formula]) & parsed.keys()) for name, formula in parsed.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1][:MAX_LISTED_NAMES])
        raise InputError(
            f"{section}: {cycle} is a circular definition. Define one of these without the others."
        ) from None
