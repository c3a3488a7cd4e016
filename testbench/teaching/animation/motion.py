"""ODE runs, read at the times of an animation's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.progress import Progress, portion
from testbench.experiments.ode.choice import methods_for
from testbench.methods.catalogue import METHODS, own_method
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.curve import interpolated
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.solution import Solution
from testbench.teaching.animation.film import RATE, check_panels
from testbench.teaching.staging import real_seconds, staging_of
from testbench.teaching.truth import true_curve

SECONDS = 8
"""How long a span plays for, if not at its true speed."""
DENSE_VALUES = 2**20
"""An adaptive run of up to this many steps times states is read from its interpolant."""


@dataclass(frozen=True)
class Track:
    t: Floats
    y: Floats
    at_frames: Floats
    """A row for each state and a column for each frame; NaN once the run has broken down."""


@dataclass(frozen=True)
class Pane:
    method: str
    setting: str
    tracks: list[Track]
    """One for each of the values that the case compares, or just one."""
    solution: Solution
    """Of the last track."""


@dataclass(frozen=True)
class Motion:
    case: OdeCase
    times: Floats
    panes: list[Pane]
    truths: list[Track]
    floor: float | None
    """The one level at which the followed state is always reset, if there is one."""


def motion_of(case: OdeCase, names: Sequence[str], dt: float | None, progress: Progress) -> Motion:
    own = own_method(case)
    # Tutorials call this one "Euler", so the method of that name is shown beside it.
    usual = [METHODS["euler"], own] if own.name == "symplectic-euler" else [own]
    methods = methods_for(case, names or usual)
    check_panels(len(methods))
    name, values = next(iter(case.file.compare.items()), ("", []))
    compared = [] if name in case.changes else values
    variants = [case.with_parameters({name: value}) for value in compared] or [case]
    for method in methods:
        choose_stepping(case, method, dt)  # refuse before anything runs

    times = _frame_times(case)
    panes = [
        _pane(
            variants, method, dt, times, portion(progress, i / len(methods), (i + 1) / len(methods))
        )
        for i, method in enumerate(methods)
    ]
    truths = [_track(*true_curve(variant), times) for variant in variants]
    return Motion(case, times, panes, [each for each in truths if len(each.t)], _floor(case))


def _frame_times(case: OdeCase) -> Floats:
    by_frame = case.file.units.get("t") == "frames" and 10 <= case.duration <= 40 * RATE
    count = case.duration if by_frame else RATE * (real_seconds(case) or SECONDS)
    return np.linspace(*case.span, round(count) + 1)


def _pane(
    variants: list[OdeCase], method: Method, dt: float | None, times: Floats, progress: Progress
) -> Pane:
    tracks = []
    for case in variants:
        stepping = choose_stepping(case, method, dt)
        solution = integrate(case, method, stepping, max_rows=2**14, progress=progress)
        t, y = solution.t, solution.y
        if not stepping.dt and 0 < solution.steps * len(y) <= DENSE_VALUES:
            direction = float(np.sign(times[-1] - times[0]))
            curve = interpolated(integrate(case, method, stepping, keep_dense=True), direction)
            between = np.append(times, np.linspace(times[0], times[-1], 1000))
            between = between[(between - t[-1]) * direction < 0]
            order = np.argsort(np.append(t, between) * direction, kind="stable")
            t, y = np.append(t, between)[order], np.hstack([y, curve.at(between)])[:, order]
        tracks.append(_track(t, y, times, solution.completed))
    setting = f"dt = {stepping.dt:g}" if stepping.dt else f"rtol = {stepping.rtol:g}"
    return Pane(method.name, setting, tracks, solution)


def _track(t: Floats, y: Floats, times: Floats, completed: bool = True) -> Track:
    sign, after = np.sign(times[-1] - times[0]), None if completed else np.nan
    rows = [np.interp(sign * times, sign * t, row, right=after) for row in y if len(t)]
    return Track(t, y, np.array(rows))


def _floor(case: OdeCase) -> float | None:
    resets = {event.name for event in case.equations.events if event.resets or event.stop}
    state, reference = staging_of(case).state, reference_for(case)
    levels = [event.y[state] for event in reference.events if event.name in resets]
    noise = 1e-6 * reference.solved.scale[state]
    lowest = levels and np.abs(levels - reference.solved.solution.y[state].min()).max() <= noise
    return float(levels[0]) if lowest else None
