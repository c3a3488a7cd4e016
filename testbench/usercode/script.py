"""Running a user's file for the sake of one name in it.

People's files end in a demonstration, which may plot, ask for input, write files or take minutes.
So a file is run only as far as the last statement that could bear on that name, and a statement
before that may fail unless the name is made from it.
"""

import __future__

import ast
import dis
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

from testbench.base.tracebacks import where_raised

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_STORES = ("STORE_NAME", "STORE_GLOBAL")


@dataclass(frozen=True, eq=False)
class _Statement:
    node: ast.stmt
    code: CodeType
    uses: set[str]
    """Global names, also in the functions that it defines."""
    sets: set[str]
    """Those that it binds, or stores something in."""


def run_script(source: bytes, path: Path, namespace: dict[str, Any], wanted: str) -> None:
    flags = compile(source, path, "exec", dont_inherit=True).co_flags
    flags &= __future__.annotations.compiler_flag
    statements = [_statement(node, path, flags) for node in ast.parse(source, path).body]
    essential, bearing = _behind(wanted, statements)
    last = max(map(statements.index, bearing), default=len(statements))
    defines = any(isinstance(x.node, _DEFINITIONS) for x in statements)  # then a name was mistyped
    for each in statements[: last + 1]:
        try:
            exec(each.code, namespace)
        except (Exception, SystemExit) as error:
            if each in essential or not (essential or defines):
                raise
            print(f"{path.name}: passed over {where_raised(error)}.", file=sys.stderr)


def _statement(node: ast.stmt, path: Path, flags: int) -> _Statement:
    code = compile(ast.Module([node], []), path, "exec", flags, dont_inherit=True)
    uses = {x.argval for x in _instructions(code) if x.opname.endswith(("_GLOBAL", "LOAD_NAME"))}
    if isinstance(node, _DEFINITIONS):
        return _Statement(node, code, uses, {node.name})
    sets = {x.argval for x in dis.get_instructions(code) if x.opname in _STORES}
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            sets |= {x.id for x in ast.walk(part.value) if isinstance(x, ast.Name)}
    return _Statement(node, code, uses, sets)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _instructions(inner) if isinstance(inner, CodeType) else ()


def _behind(wanted: str, statements: list[_Statement]) -> tuple[set[_Statement], set[_Statement]]:
    """The statements that make the name, and with them those that might change what they made."""
    needed, essential = {wanted}, set[_Statement]()
    while more := {x for x in statements if x.sets & needed} - essential:
        essential |= more
        needed = needed.union(*(x.uses for x in more))
    if not essential:
        return set(), set()

    made = [x for x in essential if not isinstance(x.node, _IMPORTS)]
    defined = {name for x in made if isinstance(x.node, _DEFINITIONS) for name in x.sets}
    bound = {name for x in statements for name in x.sets} - {n for x in made for n in x.sets}
    # Calling the solver is a demonstration. Handling its data, in any other function, may not be.
    data = needed - defined - bound - {*dir(sys.modules["builtins"]), "__name__"}
    others = [x for x in statements if isinstance(x.node, _DEFINITIONS) and x not in essential]
    while more_data := {name for x in others if x.uses & data for name in x.sets} - data:
        data |= more_data
    setters = {name for x in made if _sets_globals(x) for name in x.sets}
    return essential, essential | {
        x
        for x in statements
        if not isinstance(x.node, _DEFINITIONS)
        if x.uses & (data | setters) or _reaches_into(x.node, defined)
    }


def _sets_globals(statement: _Statement) -> bool:
    return any(isinstance(x, ast.Global) for x in ast.walk(statement.node))


def _reaches_into(node: ast.stmt, defined: set[str]) -> bool:
    """As `Solver.configure()` does, and as `import *` may."""
    return any(
        (isinstance(x, ast.Attribute) and getattr(x.value, "id", "") in defined)
        or (isinstance(x, ast.alias) and x.name == "*")
        for x in ast.walk(node)
    )
