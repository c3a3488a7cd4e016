"""Runs that draw themselves in Jupyter. The solvers' own layer knows nothing of drawing."""

from dataclasses import dataclass

from testbench.problems.sph.case import SphCase
from testbench.solvers.ode import run as ode
from testbench.solvers.sph import run as sph


class Run(ode.Run):
    def _repr_html_(self) -> str:
        from testbench.teaching.notebook import ode_html

        return ode_html(self._case, self)


@dataclass(frozen=True, repr=False, kw_only=True)
class SphRun(sph.SphRun):
    _case: SphCase

    def _repr_html_(self) -> str:
        from testbench.teaching.notebook import sph_html

        return sph_html(self._case, self)
