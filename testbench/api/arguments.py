"""Checking and converting the arguments that the public functions share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from testbench.base.errors import InputError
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
    """Load an ODE or SPH case with these changes. A field case is refused."""
    loaded = load_any_case(case, parameters, until)
    if isinstance(loaded, FieldCase):
        raise InputError(
            f"{loaded.name} is a field case, and the testbench solves no PDE itself. Use "
            "`testbench mms` for its sources, and `testbench verify` on your code."
        )
    return loaded


def load_any_case(
    case: CaseLike, parameters: Mapping[str, float] | None = None, until: float | None = None
) -> AnyCase:
    """Load a case of any kind, and give it these parameters and this end."""
    loaded = case if isinstance(case, AnyCase) else load(case)
    if isinstance(loaded, OdeCase):
        loaded = loaded.without_cache()
    if parameters:
        loaded = loaded.with_parameters(parameters)
    if not isinstance(loaded, SphCase):
        return loaded.ending_at(until)
    refuse_inapplicable(loaded, until=until)
    return loaded


def as_list(given: Any) -> list[Any]:
    """Return None, one thing or several things as a list."""
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


def kind_of(case: Case) -> str:
    """Return the kind of a case with its article, as "an ODE"."""
    if isinstance(case, SphCase):
        return "an SPH"
    return "an ODE" if isinstance(case, OdeCase) else "a stochastic"


def refuse_inapplicable(case: Case, **settings: object) -> None:
    """Refuse any of these settings that is given, since they are for the other kind of case."""
    kind = kind_of(case)
    for name, value in settings.items():
        if value is not None:
            raise InputError(f"{case.name} is {kind} case, which has no {name}. Leave {name} out.")


def chosen_scheme(method: object, scheme: str | None) -> str | None:
    """Return the SPH scheme, which may have been given in the method's place."""
    if method is not None and scheme is not None:
        raise InputError("both a method and a scheme are given. An SPH case takes a scheme only.")
    return scheme if method is None else str(method)
