"""Arguments that the public functions share."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_of
from testbench.experiments.ode.choice import MethodLike
from testbench.problems.catalogue import AnyCase, Case
from testbench.problems.field.case import FieldCase
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.usercode.cases import load

CaseLike = str | os.PathLike[str] | AnyCase
Methods = MethodLike | Sequence[MethodLike] | None


def as_case(
    case: CaseLike, parameters: Mapping[str, float] | None = None, until: float | None = None
) -> Case:
    loaded = any_case(case, parameters, until)
    if isinstance(loaded, FieldCase):
        raise InputError(
            f"{loaded.name} is a field case, and the testbench solves no PDE itself. Use "
            "`testbench mms` for its sources, and `testbench verify` on your code."
        )
    return loaded


def any_case(
    case: CaseLike, parameters: Mapping[str, float] | None = None, until: float | None = None
) -> AnyCase:
    loaded = case if isinstance(case, AnyCase) else load(case)
    loaded = loaded.afresh() if isinstance(loaded, OdeCase) else loaded
    loaded = loaded.with_parameters(parameters) if parameters else loaded
    if not isinstance(loaded, SphCase):
        return loaded.ending_at(until)
    refuse_others(loaded, until=until)
    return loaded


def listed(given: Any) -> list[Any]:
    """None, one thing or several, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if several else [] if given is None else [given]


def refuse_others(case: Case, **settings: object) -> None:
    """Refuse any of these settings that is given, since they are for the other kind of case."""
    kind = "an ODE" if isinstance(case, OdeCase) else "an SPH"
    for name, value in settings.items():
        if value is not None:
            raise InputError(f"{case.name} is {kind} case, which has no {name}. Leave it out.")


def scheme_of(method: object, scheme: str | None) -> str | None:
    """For an SPH case the scheme may be given in the method's place."""
    if method is not None and scheme is not None:
        raise InputError("both a method and a scheme are given. An SPH case takes a scheme only.")
    return scheme if method is None else str(method)


def order_words(order: Orders) -> list[str]:
    return [f"--order={name}{'=' * bool(name)}{x:g}" for name, x in orders_of(order).items()]


def command_line(*words: object) -> str:
    """The command that gives the same results. A case or a method stands by its name."""
    names = (x if isinstance(x, str | os.PathLike) else getattr(x, "name", x) for x in words)
    return shlex.join(["testbench", *map(str, names)])
