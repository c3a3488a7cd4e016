"""A right-hand side that brings along whatever else an implicit or a split solver may take."""

from collections.abc import Callable
from dataclasses import dataclass

from testbench.base.arrays import Floats

Function = Callable[[float, Floats], Floats]
"""A function of the time and the state."""


@dataclass(frozen=True, eq=False)
class Equations:
    """An f(t, y) that can stand wherever a plain one does. What is None is worked out from f.

    The derivatives need not be the true ones, since a probe may want to see what a solver does
    with others.
    """

    f: Function
    jacobian: Function | None = None
    dfdt: Function | None = None
    parts: tuple[Function, Function] | None = None
    """The two functions that a split solver gets, whose sum is f."""

    def __call__(self, t: float, y: Floats) -> Floats:
        return self.f(t, y)
