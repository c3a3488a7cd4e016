"""`converge`, `stability` and `energy`, for an SPH case."""

from testbench.base.progress import Progress, portion, silent
from testbench.problems.sph.case import SphCase
from testbench.results.records import Convergence, Drift, Stability
from testbench.solvers.sph.settings import choose
from testbench.solvers.sph.solve import simulate
from testbench.studies.sph import convergence
from testbench.studies.sph.budget import judge_budget
from testbench.studies.sph.ladders import spacing_ladder
from testbench.studies.sph.stability import measure_stability


def converge(
    case: SphCase, scheme: str | None = None, *, progress: Progress = silent
) -> list[Convergence]:
    """The order in the spacing, then the order in dt."""
    scheme = choose(case, scheme).scheme.name
    space = convergence.space_ladder(case, scheme, spacing_ladder(case, scheme))
    time = convergence.time_ladder(case, scheme)
    return [
        convergence.space_convergence(
            space[0], convergence.run_ladder(space, portion(progress, 0, 0.7))
        ),
        convergence.time_convergence(
            time[0], convergence.run_ladder(time, portion(progress, 0.7, 1))
        ),
    ]


def stability(
    case: SphCase, scheme: str | None = None, *, progress: Progress = silent
) -> list[Stability]:
    return [measure_stability(case, choose(case, scheme).scheme.name, progress)]


def energy(
    case: SphCase,
    scheme: str | None = None,
    *,
    dt: float | None = None,
    until: float | None = None,
    spacing: float | None = None,
    progress: Progress = silent,
) -> list[Drift]:
    settings = choose(case, scheme, dt=dt, until=until, spacing=spacing)
    run = simulate(settings, progress=portion(progress, 0, 0.5))
    return [judge_budget(settings, run, portion(progress, 0.5, 1))]
