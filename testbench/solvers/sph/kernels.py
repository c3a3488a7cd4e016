"""The smoothing kernels. Each integrates to 1 over the plane, and ends at s = r/support = 1."""

import math
from dataclasses import dataclass

from testbench.base.arrays import Floats


@dataclass(frozen=True)
class Kernel:
    name: str
    code: int
    """Its number in the compiled loops."""
    reach: float
    """The support, in smoothing lengths h."""
    smoothing: float
    """The usual h/dx."""
    moment: float
    """The mean of s² under it."""

    def width(self, h: float) -> float:
        """The root mean square radius. Unlike h, it means the same for every kernel."""
        return math.sqrt(self.moment) * self.reach * h

    def evaluate(self, r: Floats, h: float) -> tuple[Floats, Floats]:
        """W and (dW/dr)/r, by the code that the schemes run."""
        from testbench.solvers.sph.compiled.pairs import (
            tabulate,  # listing kernels needs no compiler
        )

        return tabulate(self.code, (r * r).astype(float), self.reach * h)


# Each formula is π·support²·W, with (z)₊ = max(z, 0).
KERNELS = {
    kernel.name: kernel
    for kernel in (
        # 4(1 − s²)³. Müller, Charypar and Gross (2003).
        Kernel("poly6", 0, reach=1, smoothing=1.5, moment=1 / 5),
        # 80/7·[(1 − s)³ − 4(½ − s)₊³]. Monaghan and Lattanzio (1985).
        Kernel("cubic", 1, reach=2, smoothing=1.2, moment=31 / 196),
        # 15309/478·[(1 − s)⁵ − 6(⅔ − s)₊⁵ + 15(⅓ − s)₊⁵]. Morris, Fox and Zhu (1997).
        Kernel("quintic", 2, reach=3, smoothing=1.2, moment=2771 / 25812),
        # 7(1 − s)⁴(1 + 4s). Wendland (1995).
        Kernel("wendland-c2", 3, reach=2, smoothing=1.5, moment=5 / 36),
        # 3(1 − s)⁶(3 + 18s + 35s²). Wendland (1995).
        Kernel("wendland-c4", 4, reach=2, smoothing=1.7, moment=7 / 66),
    )
}
