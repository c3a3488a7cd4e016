"""Formulas with partial derivatives, such as `d(k*d(u, x), x)`.

An unknown field and each of its derivatives is a symbol of its own, a jet variable. An equation is
then an ordinary formula in those, which holds for an exact field and a computed one alike.
"""

from collections.abc import Collection, Mapping

from testbench.base.errors import InputError
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, Expr, apply, nodes, symbol, symbols
from testbench.expressions.parser import MAX_NODES, Parser
from testbench.expressions.scope import Scope

VARIABLES = ("x", "y", "z", "t")
HIGHEST_DERIVATIVE = 8


class PartialsParser(Parser):
    """`d(f, x, y)` becomes the operation "d" on f and x, and again on that and y."""

    def call(self, name: str) -> Expr:
        if name != "d":
            return super().call(name)
        result, count = self.expression(), 0
        while self.accept(",") and self.next.text in VARIABLES:
            result, count = apply("d", result, symbol(self.take().text)), count + 1
        if not (count and self.accept(")")):
            raise InputError(
                "write a derivative as d(u, x), or d(u, x, x) for a second one, by x, y, z or t."
            )
        return result


class PartialsScope(Scope):
    def parse(self, text: str) -> Expr:
        return PartialsParser(text, ()).whole()


def jet(field: str, by: str) -> str:
    """The name of a field's derivative by each of the letters in `by`. No user can type it."""
    return f"{field}'{''.join(sorted(by))}" if by else field


def jets_in(roots: Collection[Expr], fields: Collection[str]) -> list[tuple[str, str]]:
    """Each as the field and the letters that it is differentiated by."""
    pairs = (name.partition("'")[::2] for name in sorted(symbols(roots)))
    return [(field, by) for field, by in pairs if field in fields]


def expanded(root: Expr, fields: Collection[str] = ()) -> Expr:
    """With every "d" carried out."""
    new: dict[Expr, Expr] = {}
    for node in nodes([root]):
        args = [new[arg] for arg in node.args]
        if node.op == "d":
            new[node] = derivative(args[0], args[1].name, fields)
        else:
            new[node] = apply(node.op, *args) if args else node
    return new[root]


def derivative(root: Expr, by: str, fields: Collection[str] = ()) -> Expr:
    """By each of the letters in `by`."""
    for variable in by:
        jets = jets_in([root], fields)
        if any(len(letters) >= HIGHEST_DERIVATIVE for _, letters in jets):
            raise InputError(f"has a derivative of order over {HIGHEST_DERIVATIVE}. Lower it.")
        rates = {
            jet(field, letters): symbol(jet(field, letters + variable)) for field, letters in jets
        }
        (root,) = differentiate([root], {variable: ONE, **rates})
        if len(nodes([root])) > MAX_NODES:
            raise InputError(f"has a derivative of over {MAX_NODES:,} operations. Simplify it.")
    return root


def jets_of(roots: Collection[Expr], fields: Mapping[str, Expr]) -> dict[str, Expr]:
    """What to put for each jet variable in `roots`, given each field's formula."""
    return {jet(name, by): derivative(fields[name], by) for name, by in jets_in(roots, fields)}
