"""This module turns a formula into the statements that make up the body of a function.

Shared sub-expressions are worked out once, but never outside the `where` that guards them. There a
logarithm would throw in Julia, be complex in MATLAB, warn in numpy and trap in C or Fortran.
"""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import or_

from testbench.base.errors import InputError
from testbench.expressions.graph import ONE, ZERO, Expr, apply, nodes, symbol
from testbench.expressions.operations import COMPARISONS
from testbench.expressions.printing import MAX_INLINE_LENGTH, Text, format_node
from testbench.problems.field.languages import IfElse, Language, Masks

MAX_BRANCHES = 10_000
"""A function may have this many. Branches that share a `where` each get a copy of it, so a deep
nest of them could double the listing at every level."""
MAX_INDENTED_DEPTH = 8
"""Deeper branches are indented no further, since a line of Fortran holds only 132 characters."""

_DEFINED_EVERYWHERE = {
    "number",
    "symbol",
    "+",
    "-",
    "*",
    "negate",
    "and",
    "or",
    "not",
    *COMPARISONS,
}

_Steps = Iterator["str | _Steps"]
"""These are lines of code, with the steps of each branch in their place among them."""


class Body:
    """A body has `lines`, which assign to `names`, and the text of the `value` that it returns."""

    def __init__(self, formula: Expr, language: Language, arguments: list[str]) -> None:
        root = _with_explicit_guards(formula, symbol(arguments[0]))
        ordered = nodes([root])
        self.language = language
        self.names: list[str] = []
        self.lines: list[str] = []
        self.arguments = [name for name in arguments if symbol(name) in ordered]
        """These are the arguments that the value depends on."""
        self._use_counts = Counter(arg for node in ordered for arg in node.args)
        self._positions = {node: i for i, node in enumerate(ordered)}
        self._always_needed = _always_needed(ordered)
        self._branch_count = 0

        if isinstance(language.branching, Masks) and any(node.op == "where" for node in ordered):
            every = {"arguments": ", ".join(self.arguments), "sum": " + ".join(self.arguments)}
            self.lines += [language.branching.expand.format(x, **every) for x in self.arguments]
        texts = {symbol(name): Text(name) for name in self.arguments}
        # A long `piecewise` is nested too deep for recursion.
        pending = [self._compute(root, texts, depth=0)]
        while pending:
            step = next(pending[-1], None)
            if step is None:
                pending.pop()
            elif isinstance(step, str):
                self.lines.append(step)
            else:
                pending.append(step)
        self.value = texts[root].text

    def name_value(self) -> None:
        """Assign the value to a name, so that a term can be added to it without brackets."""
        name = self._new_name()
        self.lines.append(self.language.local.format(name=name, value=self.value))
        self.value = name

    def _compute(self, root: Expr, texts: dict[Expr, Text], depth: int) -> _Steps:
        """Work out what `root` needs whichever branches it takes, and add that to `texts`.

        A sub-expression is assigned to a name if it is shared, or if a line would be too long.
        """
        notation = self.language.notation
        for node in _nodes_down_to(texts, root):
            if node in texts or not self._always_needed[root] >> self._positions[node] & 1:
                continue
            if node.op == "where":
                yield self._choose(node, texts, depth)
                continue
            inline = [arg for arg in dict.fromkeys(node.args) if _is_compound(arg, texts)]
            inline.sort(key=lambda arg: len(texts[arg].text))
            while inline and len(format_node(node, texts, notation).text) > MAX_INLINE_LENGTH:
                yield self._assign(inline.pop(), texts, depth)
            texts[node] = format_node(node, texts, notation)
            if node.args and self._use_counts[node] > 1:
                yield self._assign(node, texts, depth)

    def _choose(self, where: Expr, texts: dict[Expr, Text], depth: int) -> _Steps:
        """Assign a `where` to a name, working out each branch only where it is taken."""
        self._branch_count += 2
        if self._branch_count > MAX_BRANCHES:
            raise InputError(
                f"A function of the listing would have over {MAX_BRANCHES:,} branches. Nest fewer "
                "where() and piecewise() inside each other."
            )
        condition, if_true, if_false = where.args
        if _is_compound(condition, texts):
            yield self._assign(condition, texts, depth)
        name, test = self._new_name(), texts[condition].text
        form = self.language.branching
        for line in form.start:
            yield _indented(line.format(name=name, test=test), depth)
        if isinstance(form, IfElse):
            for branch, closing in ((if_true, form.otherwise), (if_false, form.end)):
                inner = _known_parts(texts, branch)
                yield self._compute(branch, inner, depth + 1)
                yield _indented(form.result.format(name=name, value=inner[branch].text), depth + 1)
                yield _indented(closing, depth)
        else:
            for branch, mask in ((if_true, form.if_true), (if_false, form.if_false)):
                inner, index = _known_parts(texts, branch), mask.format(test)
                for part in inner:
                    inner[part] = Text(inner[part].text + index)
                    if part is not branch:
                        yield self._assign(part, inner, depth)
                yield self._compute(branch, inner, depth)
                yield self.language.local.format(name=name + index, value=inner[branch].text)
        texts[where] = Text(name)

    def _assign(self, node: Expr, texts: dict[Expr, Text], depth: int) -> str:
        """Return the line that assigns a node to a new name, which is its text from then on."""
        name = self._new_name()
        line = self.language.local.format(name=name, value=texts[node].text)
        texts[node] = Text(name)
        return _indented(line, depth)

    def _new_name(self) -> str:
        self.names.append(f"v{len(self.names) + 1}")
        return self.names[-1]


def _with_explicit_guards(root: Expr, coordinate: Expr) -> Expr:
    """Return a tidied formula with every guard as a `where` whose condition varies."""
    rewritten: dict[Expr, Expr] = {}
    for node in nodes([root]):
        op, args = node.op, [rewritten[arg] for arg in node.args]
        if op in ("and", "or") and any(n.op not in _DEFINED_EVERYWHERE for n in nodes(args[1:])):
            # The left side guards the right, as in x > 0 and log(x) < 1.
            right = args[1] if node.args[1].op in COMPARISONS else apply("!=", args[1], ZERO)
            op, args = "where", [args[0], right, ZERO] if op == "and" else [args[0], ONE, right]
        if not args:
            rewritten[node] = node
        elif op == "where" and args[0].op == "number":
            rewritten[node] = args[1] if args[0].value else args[2]
        elif all(arg.op == "number" for arg in args):
            # Tidying leaves a constant such as log(0). Fortran would work it out while compiling,
            # and numpy under an empty mask, unless it seems to vary.
            varying = apply("+", args[0], apply("*", ZERO, coordinate))
            rewritten[node] = apply(op, varying, *args[1:])
        else:
            rewritten[node] = apply(op, *args)
    return rewritten[root]


def _always_needed(ordered: list[Expr]) -> dict[Expr, int]:
    """Return for each node the nodes that it needs on every path, as bits by their positions."""
    needed: dict[Expr, int] = {}
    for position, node in enumerate(ordered):
        parts = [needed[arg] for arg in node.args]
        if node.op == "where":
            parts = [parts[0], parts[1] & parts[2]]
        needed[node] = reduce(or_, parts, 1 << position)
    return needed


def _nodes_down_to(texts: dict[Expr, Text], root: Expr) -> list[Expr]:
    """Return the sub-expressions of `root`, without looking inside those that have a text."""
    return nodes([root], lambda node: () if node in texts else node.args)


def _known_parts(texts: dict[Expr, Text], branch: Expr) -> dict[Expr, Text]:
    """Return the variables from outside a branch that it uses."""
    parts = _nodes_down_to(texts, branch)
    return {part: texts[part] for part in parts if part in texts and part.op != "number"}


def _is_compound(node: Expr, texts: dict[Expr, Text]) -> bool:
    """Return whether a node's text is more than a number or a name."""
    return bool(node.args) and not texts[node].text.isidentifier()


def _indented(line: str, depth: int) -> str:
    return "    " * min(depth, MAX_INDENTED_DEPTH) + line
