"""`tb.solve_many`."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from testbench.api.arguments import CaseLike, as_case
from testbench.base.errors import InputError
from testbench.experiments.ode.choice import MethodLike, resolve_method
from testbench.methods.catalogue import own_method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode import ensemble


def solve_many(
    case: CaseLike,
    method: MethodLike | None = None,
    *,
    dt: ArrayLike | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    until: ArrayLike | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    threads: int | None = None,
) -> ensemble.Ensemble:
    """Run an ODE case once for each member. `final` has a row for each.

    Any of `parameters`, `dt` and `until` may be an array with an entry for each member. A member
    ends exactly as `solve` would end it, on any number of threads.
    """
    case = as_case(case)
    if not isinstance(case, OdeCase):
        raise InputError(f"{case.name} is an SPH case. Call solve for each of its runs.")
    chosen = own_method(case) if method is None else resolve_method(method)
    return ensemble.solve_many(case, chosen, parameters or {}, dt, until, rtol, atol, threads)
