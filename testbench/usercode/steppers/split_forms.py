"""The forms of a solver that takes two functions whose sum is the right-hand side."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from testbench.diagnosis.implicit.budget import SOLVER_FAILURES, within_budget
from testbench.diagnosis.implicit.parts import part_alone
from testbench.diagnosis.implicit.stiffness import MAX_BOUNDED_SIZE, linear_equations
from testbench.methods.user_rules import StepFunction
from testbench.usercode.steppers.calling import Caller
from testbench.usercode.steppers.checkpoint import Checkpoint
from testbench.usercode.steppers.entry import EntryPoint
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.roles import PART_JACOBIAN_ROLES, RHS_ROLES, roles_for

STIFF_RATE = -1e3
"""With this rate and a step of 1, only a part that is solved for with its Jacobian stays small."""
_FUNCTION = r"(?:f|g|fn|fun|func|rhs|part|op|term)"
_IMPLICIT = r"(?:im|imp|impl|implicit|stiff|fast|diffusion|lin|linear)"
_EXPLICIT = r"(?:ex|exp|expl|explicit|nonstiff|slow|advection|convection|reaction|nonlin|nonlinear)"
_IMPLICIT_PART = rf"{_FUNCTION}?{_IMPLICIT}{_FUNCTION}?|{_FUNCTION}i"
_ANY_PART = rf"{_IMPLICIT_PART}|{_FUNCTION}?{_EXPLICIT}{_FUNCTION}?|{_FUNCTION}[12abe]"
_JACOBIAN = r"\w*jac\w*|j\w*|d\w+d[xyu]|d[fg]\w*|\w+prime"
_OPERATOR_LETTERS = ("A", "B", "L", "N", "a", "b")
"""These name operators, though they more often name an end or a count."""


def _matches(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, name.replace("_", "").lower()))


def is_named_as_part(name: str) -> bool:
    """Return whether a name, such as `f_implicit` or `f2`, can only be that of a part of f."""
    return _matches(_ANY_PART, name)


def may_be_part(name: str) -> bool:
    """Return whether a name allows its parameter to be a part of f."""
    roles = set(roles_for(name))
    is_operator = is_named_as_part(name) or name in _OPERATOR_LETTERS
    return is_operator or not roles or not roles.isdisjoint(RHS_ROLES)


def split_candidates(
    required: Mapping[str, Sequence[str]],
) -> Iterator[dict[str, Sequence[str]]]:
    """Yield the roles that the parameters may have, for each pair that could be the two parts."""
    jacobians = [name for name in required if _matches(_JACOBIAN, name)]
    functions = [name for name in required if name not in jacobians and may_be_part(name)]
    jacobian_roles = [("jac",)] if len(jacobians) == 1 else [("jac1",), ("jac2",)]
    if len(jacobians) > len(jacobian_roles):
        return
    for first, second in combinations(functions, 2):
        assigned = dict(zip(jacobians, jacobian_roles, strict=False))
        yield {**required, **assigned, first: ("f",), second: ("f2",)}


def parts_are_evident(form: Form) -> bool:
    """Return whether the names leave no doubt that a solver is split, even if it is wrong."""
    functions = ("f", "f2", "jac", *PART_JACOBIAN_ROLES)
    others = [name for name, role in form.roles.items() if role not in functions]
    return any(map(is_named_as_part, form.parts)) and all(map(roles_for, others))


def assign_jacobians(entry: EntryPoint, form: Form, checkpoint: Checkpoint, stated: bool) -> Form:
    """Return the form with each Jacobian given to the part that it belongs to.

    That is the part in which the solver can then bear stiffness. If trials do not tell, a lone
    Jacobian goes to the part that is named as the implicit one, or else to the second.
    """
    names = [name for name, role in form.roles.items() if role in ("jac", *PART_JACOBIAN_ROLES)]
    if not (form.parts and names) or (stated and not form.has("jac")):
        return form
    orders = [PART_JACOBIAN_ROLES, PART_JACOBIAN_ROLES[::-1]]
    if len(names) == 1 and not _matches(_IMPLICIT_PART, form.parts[0]):
        orders.reverse()
    forms = [
        replace(form, roles={**form.roles, **dict(zip(names, roles, strict=False))})
        for roles in orders
    ]
    return max(forms, key=lambda each: _stable_parts(Caller(entry, each, checkpoint)))


def _stable_parts(caller: Caller) -> int:
    """Return in how many of its parts a very stiff decay does not make the solver blow up."""
    rule = StepFunction(caller.step, caller.reset, parts=caller.form.parts)
    f = linear_equations(np.array([[STIFF_RATE]]))
    count = 0
    for part in range(2):
        with suppress(*SOLVER_FAILURES):
            end = within_budget(part_alone(rule, part)).independent_step(f, 0.0, np.ones(1), 1.0)
            count += bool(abs(end[0]) < MAX_BOUNDED_SIZE)
    return count
