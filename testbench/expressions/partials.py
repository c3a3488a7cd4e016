"""The formulas of a field case may have partial derivatives, such as `d(k*d(u, x), x)`.

An unknown field and each of its derivatives is a symbol of its own, a jet variable. An equation is
then an ordinary formula in those, which holds for an exact field and a computed one alike.
"""

import re
from collections.abc import Collection, Mapping

from testbench.base.errors import InputError
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, Expr, apply, nodes, symbol, symbols
from testbench.expressions.parser import MAX_NODES, NAME, Parser
from testbench.expressions.scope import Scope

VARIABLES = ("x", "y", "z", "t")
MAX_DERIVATIVE_ORDER = 8
"""A derivative of a field may have at most this order."""


class PartialsParser(Parser):
    """A parser that reads `d(f, x, y)` as the nested operations d(d(f, x), y)."""

    def call(self, name: str) -> Expr:
        if name != "d":
            return super().call(name)
        result = self.expression()
        order = 0
        while self.accept(",") and re.fullmatch(NAME, self.next.text):
            result = apply("d", result, symbol(self.take().text))
            order += 1
        if order == 0 or not self.accept(")"):
            raise InputError(
                "write a derivative as d(u, x), or d(u, x, x) for a second one, by t or an axis."
            )
        return result


class PartialsScope(Scope):
    """A scope whose formulas may use `d(...)`."""

    def parse(self, text: str) -> Expr:
        return PartialsParser(text, ()).parse_all()


def jet(field: str, *by: str) -> str:
    """Return the name of a field's derivative by these variables, such as u'x'x.

    No user can type such a name, so it can't clash with one of theirs.
    """
    return "'".join([field, *sorted(by)])


def jets_in(roots: Collection[Expr], fields: Collection[str]) -> list[tuple[str, tuple[str, ...]]]:
    """Return the jet variables in `roots`, each as its field and what it is differentiated by."""
    jets = []
    for name in sorted(symbols(roots)):
        field, *by = name.split("'")
        if field in fields:
            jets.append((field, tuple(by)))
    return jets


def expand_derivatives(root: Expr, fields: Collection[str] = ()) -> Expr:
    """Return `root` with every "d" operation carried out."""
    results: dict[Expr, Expr] = {}
    for node in nodes([root]):
        args = [results[arg] for arg in node.args]
        if node.op == "d":
            results[node] = derivative(args[0], args[1].name, fields=fields)
        else:
            results[node] = apply(node.op, *args) if args else node
    return results[root]


def derivative(root: Expr, *by: str, fields: Collection[str] = ()) -> Expr:
    """Return the total derivative of `root` by each of the variables in `by` in turn.

    The jet variables of `fields` are functions of them all, and other symbols are constants.
    """
    for variable in by:
        jets = jets_in([root], fields)
        if any(len(letters) >= MAX_DERIVATIVE_ORDER for _, letters in jets):
            raise InputError(f"has a derivative of order over {MAX_DERIVATIVE_ORDER}. Lower it.")
        rates = {
            jet(field, *letters): symbol(jet(field, *letters, variable)) for field, letters in jets
        }
        (root,) = differentiate([root], {variable: ONE, **rates})
        if len(nodes([root])) > MAX_NODES:
            raise InputError(f"has a derivative of over {MAX_NODES:,} operations. Simplify it.")
    return root


def jet_formulas(roots: Collection[Expr], fields: Mapping[str, Expr]) -> dict[str, Expr]:
    """Return the formula for each jet variable in `roots`, given each field's formula."""
    return {jet(name, *by): derivative(fields[name], *by) for name, by in jets_in(roots, fields)}
