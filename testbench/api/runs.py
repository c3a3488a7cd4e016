"""Runs that draw themselves in Jupyter. The solvers' own layer knows nothing of drawing."""

from testbench.ode import run as ode
from testbench.sph import run as sph


class Run(ode.Run):
    def _repr_html_(self) -> str:
        from testbench.teaching.notebook import ode_html

        return ode_html(self._case, self)


class SphRun(sph.SphRun):
    def _repr_html_(self) -> str:
        from testbench.teaching.notebook import sph_html

        return sph_html(self)
