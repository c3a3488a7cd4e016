"""ODE runs, sampled at the times of an animation's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.progress import Progress, sub_progress
from testbench.experiments.ode.choice import methods_for
from testbench.methods.catalogue import METHODS, default_method
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.curve import curve_from_interpolants
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.solution import Solution
from testbench.teaching.animation.film import FRAMES_PER_SECOND, check_panel_count
from testbench.teaching.presentation import (
    MAX_REAL_TIME_SECONDS,
    presentation_of,
    real_time_seconds,
)
from testbench.teaching.reference_curve import reference_curve

DEFAULT_FILM_SECONDS = 8
"""A span that is not played at its true speed takes this long."""
MAX_DENSE_OUTPUT_VALUES = 2**20
"""An adaptive run of up to this many steps times states is sampled from its interpolant."""


@dataclass(frozen=True)
class Track:
    """One solution, at its own times and at those of the frames."""

    t: Floats
    y: Floats
    y_at_frames: Floats
    """A row for each state and a column for each frame, with NaN once the run has broken down."""


@dataclass(frozen=True)
class MethodPanel:
    """What one panel of a film shows: the runs of one method."""

    method: str
    setting: str
    """The step or the tolerance, as in "dt = 0.1"."""
    tracks: list[Track]
    """A track for each value of the parameter that the case compares, or else just one."""
    solution: Solution
    """The solution of the last track."""


@dataclass(frozen=True)
class Motion:
    """Everything that a film of an ODE case shows."""

    case: OdeCase
    times: Floats
    """The time of each frame."""
    panels: list[MethodPanel]
    references: list[Track]
    ground_level: float | None
    """The lowest value of the main state, if every reset happens there, as a ball's bounces do."""


def record_motion(
    case: OdeCase, method_names: Sequence[str], dt: float | None, progress: Progress
) -> Motion:
    """Run the named methods, or else the case's own, and sample them at the frames."""
    own = default_method(case)
    # Tutorials call symplectic Euler just "Euler", so the method of that name is shown beside it.
    default_methods = [METHODS["euler"], own] if own.name == "symplectic-euler" else [own]
    methods = methods_for(case, method_names or default_methods)
    check_panel_count(len(methods))
    variants = _compared_variants(case)
    for method in methods:
        choose_stepping(case, method, dt)  # refuse a bad step before anything runs

    times = _frame_times(case)
    panels = []
    for i, method in enumerate(methods):
        method_progress = sub_progress(progress, i / len(methods), (i + 1) / len(methods))
        panels.append(_run_method(variants, method, dt, times, method_progress))
    references = [_sample_track(*reference_curve(variant), times) for variant in variants]
    trusted_references = [track for track in references if len(track.t)]
    return Motion(case, times, panels, trusted_references, _ground_level(case))


def _compared_variants(case: OdeCase) -> list[OdeCase]:
    """Return the case at each value of its first compared parameter, unless the user set that."""
    parameter, values = next(iter(case.file.compare.items()), ("", []))
    if not values or parameter in case.changes:
        return [case]
    return [case.with_parameters({parameter: value}) for value in values]


def _frame_times(case: OdeCase) -> Floats:
    """Return evenly spaced times. A span of a suitable number of frames plays one at a time."""
    max_frames = MAX_REAL_TIME_SECONDS * FRAMES_PER_SECOND
    if case.file.units.get("t") == "frames" and 10 <= case.duration <= max_frames:
        intervals = case.duration
    else:
        intervals = FRAMES_PER_SECOND * (real_time_seconds(case) or DEFAULT_FILM_SECONDS)
    return np.linspace(*case.span, round(intervals) + 1)


def _run_method(
    variants: list[OdeCase], method: Method, dt: float | None, times: Floats, progress: Progress
) -> MethodPanel:
    """Run one method on each variant of the case."""
    direction = float(np.sign(times[-1] - times[0]))
    tracks = []
    for case in variants:
        stepping = choose_stepping(case, method, dt)
        solution = integrate(case, method, stepping, max_rows=2**14, progress=progress)
        t, y = solution.t, solution.y
        if not stepping.dt and 0 < solution.steps * len(y) <= MAX_DENSE_OUTPUT_VALUES:
            curve = curve_from_interpolants(
                integrate(case, method, stepping, keep_dense=True), direction
            )
            extra_t = np.append(times, np.linspace(times[0], times[-1], 1000))
            extra_t = extra_t[(extra_t - t[-1]) * direction < 0]
            t = np.append(t, extra_t)
            y = np.hstack([y, curve.at(extra_t)])
            by_time = np.argsort(t * direction, kind="stable")
            t, y = t[by_time], y[:, by_time]
        tracks.append(_sample_track(t, y, times, solution.completed))
    setting = f"dt = {stepping.dt:g}" if stepping.dt else f"rtol = {stepping.rtol:g}"
    return MethodPanel(method.name, setting, tracks, solution)


def _sample_track(t: Floats, y: Floats, times: Floats, completed: bool = True) -> Track:
    """Interpolate linearly at the frames. After its end, a completed run keeps its last state."""
    direction = np.sign(times[-1] - times[0])
    after_end = None if completed else np.nan
    rows = [
        np.interp(direction * times, direction * t, row, right=after_end) for row in y if len(t)
    ]
    return Track(t, y, np.array(rows))


def _ground_level(case: OdeCase) -> float | None:
    """Return the main state's minimum if the reference resets or stops only there, or else None."""
    reset_events = {event.name for event in case.equations.events if event.resets or event.stop}
    state = presentation_of(case).main_state
    reference = reference_for(case)
    levels = [event.y[state] for event in reference.events if event.name in reset_events]
    if not levels:
        return None
    minimum = reference.numerical.solution.y[state].min()
    tolerance = 1e-6 * reference.numerical.scale[state]
    return float(levels[0]) if np.abs(np.array(levels) - minimum).max() <= tolerance else None
