"""Running a user's file for the sake of one name in it.

People's files end in a demonstration, which may plot, ask for input, write files or take minutes.
So a file is run only as far as the last statement that could bear on that name, and a statement
before that may fail unless the name is made from it.
"""

import __future__

import ast
import builtins
import dis
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

from testbench.base.tracebacks import format_user_exception

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_STORE_OPERATIONS = ("STORE_NAME", "STORE_GLOBAL")


@dataclass(frozen=True, eq=False)
class _Statement:
    """A top-level statement of a file, compiled by itself."""

    node: ast.stmt
    code: CodeType
    uses: set[str]
    """The global names that it uses, also in the functions that it defines."""
    sets: set[str]
    """The global names that it binds, or stores something in."""

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, _DEFINITIONS)


def run_script(source: bytes, path: Path, namespace: dict[str, Any], target: str) -> None:
    """Run a file's statements in `namespace`, as far as the name `target` needs."""
    flags = compile(source, path, "exec", dont_inherit=True).co_flags
    flags &= __future__.annotations.compiler_flag
    statements = [_compile_statement(node, path, flags) for node in ast.parse(source, path).body]
    required, needed_names = _dependencies(target, statements)
    relevant = required | _possible_modifiers(required, needed_names, statements)
    last = max(map(statements.index, relevant), default=len(statements))
    # If nothing makes the name in a file that has definitions, then the name was mistyped.
    may_skip = bool(required) or any(statement.is_definition for statement in statements)
    for statement in statements[: last + 1]:
        try:
            exec(statement.code, namespace)
        except (Exception, SystemExit) as error:
            if statement in required or not may_skip:
                raise
            print(f"{path.name}: passed over {format_user_exception(error)}.", file=sys.stderr)


def _compile_statement(node: ast.stmt, path: Path, flags: int) -> _Statement:
    code = compile(ast.Module([node], []), path, "exec", flags, dont_inherit=True)
    uses = {
        instruction.argval
        for instruction in _all_instructions(code)
        if instruction.opname.endswith(("_GLOBAL", "LOAD_NAME"))
    }
    if isinstance(node, _DEFINITIONS):
        return _Statement(node, code, uses, {node.name})
    sets = {
        instruction.argval
        for instruction in dis.get_instructions(code)
        if instruction.opname in _STORE_OPERATIONS
    }
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            sets |= {inner.id for inner in ast.walk(part.value) if isinstance(inner, ast.Name)}
    return _Statement(node, code, uses, sets)


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of some code, and of the functions and classes inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_instructions(constant)


def _names_set_by(statements: Iterable[_Statement]) -> set[str]:
    return {name for statement in statements for name in statement.sets}


def _dependencies(target: str, statements: list[_Statement]) -> tuple[set[_Statement], set[str]]:
    """Return the statements that make a name, directly or not, and all the names that they use."""
    names = {target}
    required: set[_Statement] = set()
    while added := {statement for statement in statements if statement.sets & names} - required:
        required |= added
        names = names.union(*(statement.uses for statement in added))
    return required, names


def _possible_modifiers(
    required: set[_Statement], needed_names: set[str], statements: list[_Statement]
) -> set[_Statement]:
    """Return the statements that might change what the required ones made."""
    if not required:
        return set()
    makers = [statement for statement in required if not isinstance(statement.node, _IMPORTS)]
    defined = _names_set_by(statement for statement in makers if statement.is_definition)
    set_elsewhere = _names_set_by(statements) - _names_set_by(makers)
    # Calling the solver is a demonstration. Handling its data, in any other function, may not be.
    data = needed_names - defined - set_elsewhere - {*dir(builtins), "__name__"}
    helpers = [
        statement
        for statement in statements
        if statement.is_definition and statement not in required
    ]
    while added := _names_set_by(helper for helper in helpers if helper.uses & data) - data:
        data |= added
    global_setters = _names_set_by(filter(_declares_globals, makers))
    return {
        statement
        for statement in statements
        if not statement.is_definition
        and (statement.uses & (data | global_setters) or _may_reconfigure(statement.node, defined))
    }


def _declares_globals(statement: _Statement) -> bool:
    return any(isinstance(node, ast.Global) for node in ast.walk(statement.node))


def _may_reconfigure(statement: ast.stmt, defined: set[str]) -> bool:
    """Return whether it reaches into a definition, as `Solver.configure()` or `import *` may."""
    return any(
        (isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in defined)
        or (isinstance(node, ast.alias) and node.name == "*")
        for node in ast.walk(statement)
    )
