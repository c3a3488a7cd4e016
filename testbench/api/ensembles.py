"""`tb.solve_many`."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from testbench.api.arguments import CaseLike, as_case, kind_of
from testbench.base.errors import InputError
from testbench.experiments.ode.choice import MethodLike, resolve_method
from testbench.methods.catalogue import default_method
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
    """Solve an ODE case many times, each with its own parameters, and keep how each run ended.

    A member ends exactly as `solve` would end it, on any number of threads.

    Parameters
    ----------
    case : str, path or case
        A built-in case's name, a case file's path, or what `load` or `Case` returns.
    method : str, path or callable, optional
        A built-in method's name, a tableau file's path, or a Python solver. By default, the case's
        own method.
    dt : float or array, optional
        The fixed step, for all members or for each.
    rtol, atol : float, optional
        The tolerances of an adaptive method.
    until : float or array, optional
        The end of the span, for all members or for each.
    parameters : dict of float or array, optional
        Parameters or, by the name of a state, initial values. An array has an entry for each
        member.
    threads : int, optional
        How many threads to use. By default, one for each core.

    Returns
    -------
    Ensemble
        The `final` states, with a row for each member.

    Examples
    --------
    >>> import testbench as tb
    >>> ensemble = tb.solve_many("hanging-spring", "rk4", dt=0.01, parameters={"k": [10, 20, 30]})
    >>> ensemble.final.shape
    (3, 2)
    """
    case = as_case(case)
    if not isinstance(case, OdeCase):
        raise InputError(f"{case.name} is {kind_of(case)} case. Call solve for each of its runs.")
    chosen = default_method(case) if method is None else resolve_method(method)
    return ensemble.solve_many(case, chosen, parameters or {}, dt, until, rtol, atol, threads)
