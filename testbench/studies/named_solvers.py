"""Shares out the solvers that are named for a whole report among its kinds of case."""

from collections.abc import Callable, Sequence

from testbench.base.errors import InputError
from testbench.contracts import Request
from testbench.experiments.ode.subject import resolve_solver
from testbench.experiments.sde.experiment import checked_solver
from testbench.problems.sde.case import SdeCase
from testbench.solvers.sph.schemes import SCHEMES

Reader = Callable[[object, Request | None], object]
"""Returns a solver as some kinds of case take it, or raises `InputError` if they can't."""


def _read_deterministic(given: object, request: Request | None) -> object:
    """Read an ODE method, an SPH scheme or a run function. Each subject picks its own."""
    return given if given in SCHEMES else resolve_solver(given)  # type: ignore[arg-type]


READERS: dict[type, Reader] = {SdeCase: checked_solver, object: _read_deterministic}
"""The reader for each kind of case. A solver that two could read goes to the first."""


def solvers_for(requests: Sequence[Request], named: Sequence[object]) -> list[list[object]]:
    """Return, for each request, those of the named solvers that are for its kind of case.

    A solver that no kind can read is an error, even if no case would have used it.
    """
    kinds = [next(kind for kind in READERS if isinstance(each.case, kind)) for each in requests]
    examples = dict(zip(kinds, requests, strict=True))
    solvers: dict[type, list[object]] = {
        kind: [] for kind in READERS if kind in (kinds or [object])
    }
    for given in named:
        refusals = []
        for kind, its_solvers in solvers.items():
            try:
                its_solvers.append(READERS[kind](given, examples.get(kind)))
                break
            except InputError as error:
                refusals.append(str(error))
        else:
            raise InputError(" ".join(dict.fromkeys(reversed(refusals))))
    return [solvers[kind] for kind in kinds]
