"""A compiled stepper on one run's workspace."""

from testbench.methods.rules import Method, ScipySolver, Splitting, Taylor, UserCode
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase, Formulas
from testbench.solvers.ode.binding import Binding
from testbench.solvers.ode.compiled.state import Events, Work
from testbench.solvers.ode.specialised import specialised
from testbench.solvers.ode.steppers import March, dense, stepper
from testbench.solvers.ode.taylor.stepper import TaylorMarch, forms_of
from testbench.solvers.ode.usage import Usage


def march_for(case: OdeCase, method: Method, work: Work, events: Events, binding: Binding) -> March:
    rule, equations = method.rule, case.equations
    assert not isinstance(rule, ScipySolver | UserCode)
    if isinstance(rule, Taylor):
        assert isinstance(equations, Formulas)
        return TaylorMarch(forms_of(equations), rule, work, events)
    splits = isinstance(rule, Splitting)
    function, arguments = stepper(
        rule,
        len(case.states),
        not work.run["clock"]["dt"],
        equations.velocity_of if splits else {},
        splits and bool(equations.velocities_in_forces),
        binding.algebra() if method.implicit else dense,
    )
    return March(function, work, events, *arguments)


def written_forms(case: OdeCase, method: Method, work: Work) -> Usage | None:
    """What can write this method's step out in full for this case."""
    if not isinstance(case, FormulaCase):
        return None
    if isinstance(method.rule, Taylor):
        return forms_of(case.equations)
    return specialised(case.equations, method) if len(work.breaks) == 1 else None
