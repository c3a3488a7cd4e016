"""Running a case and filming it."""

from collections.abc import Sequence
from pathlib import Path

from testbench.base.progress import Progress, portion
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.fonts import choose
from testbench.reporting.figures.painting import settings
from testbench.teaching.animation import bodies, water
from testbench.teaching.animation.film import save
from testbench.teaching.animation.motion import motion_of


def animate_ode(
    case: OdeCase, out: Path, methods: Sequence[str], dt: float | None, progress: Progress
) -> list[str]:
    """Returns how each run ended, as does `animate_sph`."""
    motion = motion_of(case, methods, dt, portion(progress, 0, 0.2))
    text = "".join([case.title, *case.states, *case.file.units.values()])
    with settings(choose(text).families):
        save(bodies.film_of(motion), out, portion(progress, 0.2, 1))
    return [f"{pane.method}, {pane.setting}: {pane.solution.message}" for pane in motion.panes]


def animate_sph(
    case: SphCase,
    out: Path,
    schemes: Sequence[str],
    spacings: Sequence[float],
    dt: float | None,
    until: float | None,
    progress: Progress,
) -> list[str]:
    runs = water.runs_of(case, schemes, spacings, dt, until, portion(progress, 0, 0.6))
    with settings(choose(case.title).families):
        save(water.film_of(case, runs, until), out, portion(progress, 0.6, 1))
    return [f"{run.scheme}, spacing {run.spacing:g}: {run.message}" for run in runs]
