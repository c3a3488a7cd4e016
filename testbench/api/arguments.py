"""Arguments that the public functions share."""

import os
from collections.abc import Mapping

from testbench.base.errors import InputError
from testbench.problems.catalogue import Case, load
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase

CaseLike = str | os.PathLike[str] | Case


def as_case(case: CaseLike, parameters: Mapping[str, float] | None = None) -> Case:
    loaded = case if isinstance(case, OdeCase | SphCase) else load(case)
    return loaded.with_parameters(parameters) if parameters else loaded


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
