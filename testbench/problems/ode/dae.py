"""This module defines what is known of a DAE, M·y′ = f(t, y), besides its right-hand side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from testbench.base.arrays import Bools, Floats, Ints

MAX_INDEX = 3
"""The methods here are known to converge up to this index."""
Matrix: TypeAlias = Any
"""This is an array or, for a large case, one of SciPy's sparse arrays."""


@dataclass(frozen=True, eq=False)
class Dae:
    """This is a case's mass matrix, with the structure that was found at its start."""

    mass: Matrix
    index: int
    """The equations must be differentiated this often to give an ODE. It is 0 if M is regular."""
    indices: Ints
    """Each variable's own index, which is 1 more than the differentiations that it takes to find.

    In a mechanism it is 1 for a position, 2 for a velocity and 3 for a multiplier.
    """
    combinations: Matrix
    """Each row combines the equations to one with no derivative, which is a constraint."""
    linear_in_multipliers: bool
    """The equations are linear in their variables of index 3, as a mechanism's are."""

    @cached_property
    def entries(self) -> Floats:
        """Return the row, column and value of each nonzero entry of the mass matrix."""
        rows, columns = self.mass.nonzero()
        return np.column_stack([rows, columns, self.mass[rows, columns]])

    @cached_property
    def algebraic(self) -> Bools:
        """Return which variables have no derivative in the equations."""
        return abs(self.mass).sum(axis=0) == 0

    @property
    def is_semi_explicit(self) -> bool:
        """Return whether each constraint is a zero row of M, and has a zero column to match."""
        zero_rows = abs(self.mass).sum(axis=1) == 0
        return bool(zero_rows.sum() == self.algebraic.sum() == self.combinations.shape[0])
