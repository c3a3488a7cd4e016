"""This module lists the smoothing kernels W.

Each integrates to 1 over the plane, and ends at s = r/support = 1.
"""

import math
from dataclasses import dataclass

from testbench.base.arrays import Floats


@dataclass(frozen=True)
class Kernel:
    """A kernel's constants are here, and its formula is in `compiled/pairs.py`."""

    name: str
    code: int
    """The compiled loops know the kernel by this number."""
    reach: float
    """This is the radius of the support, in smoothing lengths h."""
    smoothing: float
    """This is the default h/dx."""
    second_moment: float
    """This is the second moment, ∫ s²·W dA."""

    def width(self, h: float) -> float:
        """Return the root mean square radius. Unlike h, it means the same for every kernel."""
        return math.sqrt(self.second_moment) * self.reach * h

    def evaluate(self, r: Floats, h: float) -> tuple[Floats, Floats]:
        """Return W and F = (dW/dr)/r, by the code that the schemes run."""
        # This is imported here, so that listing the kernels needs no compiler.
        from testbench.solvers.sph.compiled.pairs import tabulate

        return tabulate(self.code, (r * r).astype(float), self.reach * h)


# Each formula is π·support²·W, with (z)₊ = max(z, 0).
KERNELS = {
    kernel.name: kernel
    for kernel in (
        # 4(1 − s²)³. Müller, Charypar and Gross (2003).
        Kernel("poly6", 0, reach=1, smoothing=1.5, second_moment=1 / 5),
        # 80/7·[(1 − s)³ − 4(½ − s)₊³]. Monaghan and Lattanzio (1985).
        Kernel("cubic", 1, reach=2, smoothing=1.2, second_moment=31 / 196),
        # 15309/478·[(1 − s)⁵ − 6(⅔ − s)₊⁵ + 15(⅓ − s)₊⁵]. Morris, Fox and Zhu (1997).
        Kernel("quintic", 2, reach=3, smoothing=1.2, second_moment=2771 / 25812),
        # 7(1 − s)⁴(1 + 4s). Wendland (1995).
        Kernel("wendland-c2", 3, reach=2, smoothing=1.5, second_moment=5 / 36),
        # 3(1 − s)⁶(3 + 18s + 35s²). Wendland (1995).
        Kernel("wendland-c4", 4, reach=2, smoothing=1.7, second_moment=7 / 66),
    )
}
