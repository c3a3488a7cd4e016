"""Sets up a compiled stepper, and any specialised code for it, on one run's workspace."""

from functools import partial

from testbench.methods.rules import Method, Multistep, Splitting, Tableau, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase, Formulas
from testbench.solvers.ode.binding import Binding
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.specialised import specialised_steps
from testbench.solvers.ode.specialiser import Specialiser
from testbench.solvers.ode.steppers import March, Stepper, build_stepper, dense_algebra
from testbench.solvers.ode.taylor.stepper import TaylorMarch, taylor_code_for


def build_march(
    case: OdeCase, method: Method, work: Workspace, events: Events, binding: Binding
) -> March:
    """Return the method's compiled stepper, bound to this workspace."""
    if isinstance(method.rule, Taylor):
        assert isinstance(case.equations, Formulas)
        return TaylorMarch(taylor_code_for(case.equations), method.rule, work, events)
    function, arguments = stepper_for(case, method, work, binding)
    return March(function, work, events, *arguments)


def stepper_for(case: OdeCase, method: Method, work: Workspace, binding: Binding) -> Stepper:
    """Return the function of a method with coefficients, and its arguments. Nothing is compiled."""
    rule, equations = method.rule, case.equations
    assert isinstance(rule, Tableau | Splitting | Multistep)
    is_splitting = isinstance(rule, Splitting)
    algebra = binding.algebra() if method.implicit else dense_algebra
    if case.dae:
        algebra = partial(algebra, dae=case.dae)
    return build_stepper(
        rule,
        len(case.states),
        adaptive=not work.run["clock"]["dt"],
        velocity_of=equations.velocity_of if is_splitting else {},
        forces_use_velocity=is_splitting and bool(equations.velocities_in_forces),
        algebra=algebra,
    )


def specialiser_for(case: OdeCase, method: Method, work: Workspace) -> Specialiser | None:
    """Return what can write this method's step out in full for this case, if anything can."""
    if not isinstance(case, FormulaCase):
        return None
    if isinstance(method.rule, Taylor):
        return taylor_code_for(case.equations)
    return specialised_steps(case.equations, method) if len(work.breaks) == 1 else None
