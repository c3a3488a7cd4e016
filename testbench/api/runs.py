"""The runs that `solve` returns. They add drawing, which the solvers' layer knows nothing of."""

from dataclasses import dataclass

from testbench.problems.sph.case import SphCase
from testbench.solvers.ode import run as ode
from testbench.solvers.sph import run as sph


class Run(ode.Run):
    """One solve of an ODE case, as `solve` returns it.

    Attributes
    ----------
    t : ndarray, shape (n_times,)
        The times of the steps, or those that the case asks for.
    y : ndarray, shape (n_states, n_times)
        The solution, shaped as `solve_ivp` shapes it. `to_frame()` gives it as a table.
    final : dict
        The last value of each state, by name.
    status : {"finished", "stopped", "accumulated", "diverged", "failed"}
        How the run ended. `message` says it in words.
    error : float or None
        The largest error of any state at any step, as a fraction of that state's size.
    events, t_events, y_events : list
        The events that happened, each with its `name` and `t`, and for each kind of event their
        times and states.
    sol : callable
        `sol(t)` gives the states at any times, if the case asks for `dense_output`.
    accumulation_time : float or None
        The time at which infinitely many events pile up, as the bounces of a ball do.
    method : str
        The method's name.
    index : int
        The differentiation index of a DAE, or 0 for an ODE.
    steps, rejected, evaluations, jacobians : int
        The counts of accepted steps, rejected steps, evaluations and Jacobians.
    seconds : float
        The time that the steps took, without compiling.

    Examples
    --------
    >>> import testbench as tb
    >>> run = tb.solve("pendulum", "rk4", dt=0.1, until=1)
    >>> run.steps, run.evaluations >= 40, run.to_frame().shape
    (10, True, (11, 3))
    """

    def _repr_html_(self) -> str:
        from testbench.teaching.notebook import ode_html

        return ode_html(self._case, self)


@dataclass(frozen=True, repr=False, kw_only=True)
class SphRun(sph.SphRun):
    """One solve of an SPH case, as `solve` returns it.

    Attributes
    ----------
    t : ndarray
        The times at which the quantities were recorded.
    quantities : dict of ndarray
        Energies, torques and gauges at those times. `to_frame()` gives them as a table.
    final : dict
        The last value of each quantity, and the errors.
    last : object
        The particles at the end. The fluid's `x`, `y`, `u`, `v`, `p`, `density` and `mass` are
        arrays, and `solid_x` and `solid_y` are the positions of the walls' and bodies' particles.
    status : str
        How the run ended. `message` says it in words.
    error : float or None
        The error at the end, in the velocity if the case has an exact one.
    scheme : str
        The scheme's name.
    spacing, dt : float
        The particle spacing and the step.
    particles, lost : int
        The number of fluid particles at the start, and how many of them left the tank.
    steps, evaluations : int
        The counts of steps and of evaluations of the forces.
    seconds : float
        The time that the steps took, without compiling.

    Examples
    --------
    >>> import testbench as tb
    >>> run = tb.solve("taylor-green", spacing=0.05)
    >>> run.status, run.particles
    ('finished', 400)
    """

    _case: SphCase

    def _repr_html_(self) -> str:
        from testbench.teaching.notebook import sph_html

        return sph_html(self._case, self)
