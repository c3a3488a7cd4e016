"""Puts a DAE's run on its constraints where steps alone would not: after jumps, and in its output.

Radau IIA has a lower order in the variables of a higher index, so they would not follow the
tolerance. But the hidden constraints give them from the others, as accurately as those are known.
"""

import time

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.consistency import Projection, project, project_ahead
from testbench.sentences import dae as dae_sentences
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.compiled.state import LENGTH, SEGMENT, STATES, TIME, Ending, Workspace
from testbench.solvers.ode.solution import Solution

MAX_VALUES_AT_ONCE = 2**17
"""Rows are projected in groups whose Jacobians hold about this many numbers."""
MIN_JUMP_FRACTION = 1e-12
"""A smaller change at a break point is round-off, and no jump."""
MAX_ULPS_TO_JUMP = 1000
"""Steps underflow within this many roundings of t from a jump."""
BISECTIONS = 60
"""So many halvings narrow any interval down to the rounding of t."""
WINDOW_FRACTIONS = np.array([1.5, 0.25])
"""A Python function is differentiated over these multiples of the time that its steps suggest."""


def _sure_change(found: Projection, y: Floats) -> Floats:
    """Return the change to the consistent states, wherever it is larger than its own error."""
    change = found.states - y
    return np.where(found.converged[:, None] & (np.abs(change) > found.uncertainty), change, 0)


class Restarts:
    """Makes a run consistent again after each break point, where algebraic variables may jump."""

    def __init__(self, case: OdeCase, work: Workspace, mesh: Floats | None) -> None:
        assert case.dae
        self.case, self.mass, self.work = case, case.dae.mass, work
        self.smooth_times = set() if mesh is None else set(mesh.tolist())
        self.breaks_passed = 0

    def settle(self) -> None:
        """Move the state to the far side of the break point that has just been passed, if any."""
        clock = self.work.run["clock"]
        passed, self.breaks_passed = self.breaks_passed, int(clock["next_break"])
        if passed == self.breaks_passed or clock["t"] in self.smooth_times:
            return
        beside = float(np.clip(clock["t"], clock["earliest"], clock["latest"]))
        self._jump_to(beside)

    def cross_undeclared_jump(self) -> None:
        """If the steps have shrunk to nothing before a jump of f in t, go on from its far side.

        However short a step is, the old Jacobian is no guide across a jump in a constraint.
        """
        run = self.work.run
        clock, t = run["clock"], float(run["clock"]["t"])
        if run["ending"]["code"] != Ending.STEP_UNDERFLOW:
            return
        reach = t + clock["direction"] * MAX_ULPS_TO_JUMP * np.spacing(abs(t))
        found = jump_times(self.case, self.work.y, np.array([t]), np.array([reach]))
        if (
            len(found)
            and (clock["limit"] - reach) * clock["direction"] > 0
            and self._jump_to(found[0])
        ):
            clock["t"], clock["proposed_size"], clock["rejections"] = found[0], 0, 0
            for name in run["memory"].dtype.names:
                run["memory"][name] = 0
            run["ending"]["code"] = Ending.RUNNING

    def _jump_to(self, t: float) -> bool:
        """Make the state consistent at a time just ahead, and return whether that changed it."""
        work = self.work
        clock, output = work.run["clock"], work.run["output"]
        if self.case.large:
            from testbench.problems.ode import large_dae  # SciPy's sparse solvers import slowly

            consistent = large_dae.project(self.case, self.mass, t, work.y)
            jump = 0 * work.y if consistent is None else consistent - work.y
        else:
            jump = _sure_change(project_ahead(self.case, self.mass, t, work.y), work.y)[0]
        if (np.abs(jump) <= MIN_JUMP_FRACTION * np.abs(work.y).max()).all():
            return False
        work.y[:] += jump
        if output["keep_dense"]:  # the next step's interpolant starts from the row before it
            row, n = work.rows[output["rows"]], len(jump)
            row[:] = 0
            row[TIME], row[SEGMENT], row[LENGTH] = t, output["segment"], t - clock["t"]
            row[STATES : STATES + 2 * n] = np.append(work.y, jump)
            output["rows"] += 1
        return True


def jump_times(case: OdeCase, y: Floats, starts: Floats, ends: Floats) -> Floats:
    """Return the first time after the jump, in each interval where f(t, y) jumps at this one y."""

    def at(t: Floats) -> Floats:
        return np.nan_to_num(case.rhs(t, y[:, None] + 0 * t))

    before, after = at(starts), at(ends)
    sizes = np.abs(after - before) + MIN_JUMP_FRACTION * np.abs(after) + 1e-300

    def change(one: Floats, other: Floats) -> Floats:
        return (np.abs(one - other) / sizes).max(axis=0)

    for _ in range(BISECTIONS):
        middles = (starts + ends) / 2
        between = at(middles)
        is_early = change(before, between) > change(between, after)
        starts, before = np.where(is_early, starts, middles), np.where(is_early, before, between)
        ends, after = np.where(is_early, middles, ends), np.where(is_early, between, after)
    return ends[change(before, after) > 0.5]


def project_output(case: OdeCase, run: Solution, rtol: float) -> None:
    """Move an adaptive run's rows onto the hidden constraints, and count the time as its own.

    A run whose last row is near no consistent state has failed, although its steps were accepted.
    """
    assert case.dae
    started = time.perf_counter()
    rows = np.flatnonzero(run.t != case.span[0])
    t, windows = _times_and_windows(case, run, rtol)
    changes = np.zeros_like(run.y)
    at_once = max(1, MAX_VALUES_AT_ONCE // len(run.y) ** 2)
    for first in range(0, len(rows), at_once):
        part = rows[first : first + at_once]
        y = run.y[:, part].T
        with np.errstate(all="ignore"):  # a failed run may have overflowed
            found = project(case, case.dae.mass, t[part], y, windows[part])
            changes[:, part] = _sure_change(found, y).T
        if part[-1] == rows[-1] and run.completed and not found.converged[-1]:
            cause = dae_sentences.left_constraints()
            run.status = "failed"
            run.message = run_sentences.failed(run.t[-1], case.states, y[-1], cause)
    run.y += changes
    if len(run.dense):
        run.dense[1:, 0] += np.diff(changes).T
    run.seconds += time.perf_counter() - started


def _times_and_windows(case: OdeCase, run: Solution, rtol: float) -> tuple[Floats, Floats]:
    """Return the rows' times, and windows round them, kept between the break points.

    A row on a break point belongs to the step before it. A step's error goes as h⁴ and that of a
    derivative as the window's seventh power, so at a tight tolerance a window spans several steps.
    """
    direction = np.sign(case.span[1] - case.span[0])
    t = run.t * direction
    edges = np.unique(np.append(case.break_points, case.span) * direction)
    after = np.searchsorted(edges, t).clip(1, len(edges) - 1)
    margin = 4 * np.spacing(np.abs(edges).max())
    low, high = edges[after - 1] + margin, edges[after] - margin
    t = np.clip(t, low, high)
    step = abs(run.t[-1] - case.span[0]) / max(run.steps, 1)
    reach = step * rtol ** (1 / 7 - 1 / 4) * WINDOW_FRACTIONS
    ends = np.maximum((low - t)[:, None], -reach), np.minimum((high - t)[:, None], reach)
    return t * direction, np.stack(ends, axis=2) * direction
