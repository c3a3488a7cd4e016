"""How a case's equations are put before the steppers, for the length of one run."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method
from testbench.problems.ode.case import Fault
from testbench.solvers.ode.compiled.state import Events, Work
from testbench.solvers.ode.steppers import Algebra, dense

SIGNS = {"rising": 1, "falling": -1, "either": 0}


class Binding(ABC):
    p: Floats
    """What each of its functions is handed, beside t and y."""
    events: np.ndarray
    assignments: np.ndarray
    resting: Floats
    """See `Events.resting`."""
    effort: int = 100_000
    """Evaluations of one state that are sure to be quick."""
    fault: Fault | None = None
    """What ended the run, if that was raised."""

    @abstractmethod
    def connect(self, work: Work, events: Events, implicit: bool) -> None:
        """Give the workspace the addresses of its functions."""

    def running(self) -> AbstractContextManager[Any]:
        """They may be called only inside this."""
        return nullcontext()

    def algebra(self) -> Algebra:
        return dense

    def scipy_options(self, method: Method) -> dict[str, Any]:
        """What a SciPy solver is told of the Jacobian, in place of the exact one."""
        return {}
