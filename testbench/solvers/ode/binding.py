"""The interface through which the steppers reach a case's equations, for one run."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method
from testbench.problems.ode.case import Fault
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.steppers import Algebra, dense_algebra

Function = Callable[[float, Floats, Floats], None]
"""A case's function as Python calls it: `function(t, y, out)` writes its result to `out`."""
DIRECTION_SIGNS = {"rising": 1, "falling": -1, "either": 0}
"""The sign of an event function's slope at the crossings that count; 0 for both."""


class Binding(ABC):
    """A case's functions and event tables, in the form that compiled code needs."""

    p: Floats
    """What each of the case's functions is handed, beside t and y."""
    events: np.ndarray
    assignments: np.ndarray
    resting: Floats
    """See `Events.resting`."""
    quick_evaluations: int = 100_000
    """How many evaluations are sure to be quick, for a case with one state."""
    fault: Fault | None = None
    """The exception that ended the run, if one did."""
    python_rhs: Function | None = None
    """The right-hand side, if it is plain Python. Compiled code can call it only after `link`."""

    @abstractmethod
    def connect(self, work: Workspace, events: Events, implicit: bool) -> None:
        """Give the workspace the addresses of the case's functions."""

    def link(self, work: Workspace) -> None:  # noqa: B027
        """Compile what compiled code needs to call `python_rhs`, and give the workspace that."""

    def python_function(self, address: int) -> Function | None:
        """Return the plain Python that is behind the address of a function, if any is."""
        return None

    def running(self) -> AbstractContextManager[None]:
        """Return a context manager, outside of which the functions must not be called."""
        return nullcontext()

    def algebra(self) -> Algebra:
        """Return the linear algebra that implicit methods should use on this case."""
        return dense_algebra

    def scipy_options(self, method: Method) -> dict[str, Any]:
        """Return what a SciPy solver is told of the Jacobian, in place of the exact one."""
        return {}
