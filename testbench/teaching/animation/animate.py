"""Running a case and saving an animation of it."""

from collections.abc import Sequence
from pathlib import Path

from testbench.base.progress import Progress, sub_progress
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.fonts import choose_fonts
from testbench.reporting.figures.painting import report_style
from testbench.teaching.animation.film import save_film
from testbench.teaching.animation.motion import record_motion
from testbench.teaching.animation.ode_film import make_ode_film
from testbench.teaching.animation.sph_film import make_sph_film, record_sph_runs


def animate_ode(
    case: OdeCase, out: Path, methods: Sequence[str], dt: float | None, progress: Progress
) -> list[str]:
    """Write an animation of the methods side by side, and return how each run ended."""
    motion = record_motion(case, methods, dt, sub_progress(progress, 0, 0.2))
    fonts = choose_fonts("".join([case.title, *case.states, *case.file.units.values()]))
    with report_style(fonts.families):
        save_film(make_ode_film(motion), out, sub_progress(progress, 0.2, 1))
    return [f"{panel.method}, {panel.setting}: {panel.solution.message}" for panel in motion.panels]


def animate_sph(
    case: SphCase,
    out: Path,
    schemes: Sequence[str],
    spacings: Sequence[float],
    dt: float | None,
    until: float | None,
    progress: Progress,
) -> list[str]:
    """Write an animation of each scheme at each spacing, and return how each run ended."""
    runs = record_sph_runs(case, schemes, spacings, dt, until, sub_progress(progress, 0, 0.6))
    with report_style(choose_fonts(case.title).families):
        save_film(make_sph_film(case, runs, until), out, sub_progress(progress, 0.6, 1))
    return [f"{run.scheme}, spacing {run.spacing:g}: {run.message}" for run in runs]
