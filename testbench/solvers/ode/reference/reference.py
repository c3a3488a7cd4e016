"""The reference: the exact or high-accuracy solution that a case's runs are judged against."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from testbench.analysis.floor import round_off
from testbench.base.arrays import Floats
from testbench.base.cache import code_digest, digest, load_cached, store_cached
from testbench.base.errors import InputError, prefix_errors
from testbench.contracts import BEYOND_REFERENCE, MODEL_PRECISION_FLOOR
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.functions import FunctionCase
from testbench.results.findings import Why
from testbench.sentences import references as reference_sentences
from testbench.sentences.phrases import paragraph
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference import formula
from testbench.solvers.ode.reference.collocation import solve_dae_accurately
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.reference.landmarks import undeclared_switches
from testbench.solvers.ode.reference.numerical import (
    NumericalSolve,
    curve_of,
    relative_distance,
    solve_accurately,
)
from testbench.solvers.ode.reference.roughness import step_collapses
from testbench.solvers.ode.reference.scales import MIN_GRID_SCALE_FRACTION
from testbench.solvers.ode.reference.scan import inconsistent_times
from testbench.solvers.ode.solution import Occurrence, Solution

ACCURACY_MARGIN = 100
"""A numerical reference must be this many times more accurate than an error that it judges."""
MAX_USABLE_FLOOR = 1e-2
"""A reference whose floor is above this leaves no range of errors to judge."""
MAX_AMPLIFICATION = 1e6
"""Where errors grow by more than this, a run's error tells of the case and not of the method."""
MAX_NODE_VALUES = 2**21
"""The states that `Reference.nodes` returns hold at most this many numbers."""
MAX_CACHED_BREAK_POINTS = 50_000
"""A reference with this many break points takes too much of the disk to be cached."""
MAX_JUMP_ULPS = 100
"""Two rows this near in time are the two sides of a jump in a DAE's algebraic variables."""


class _Rates(NamedTuple):
    """How fast a solution changes, relative to the sizes of its states."""

    max_rate: float
    t_rounding_gain: float
    """The largest rate times |t|, by which the rounding of t is magnified."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A case's true solution as far as it is known, with its own error."""

    case: OdeCase
    numerical: NumericalSolve
    curve: Curve
    events: Sequence[Occurrence]
    error: float | None
    """The reference's own error. None if that is unknown, and then it judges nothing."""
    source: str
    """Where the reference comes from and how accurate it is, in sentences."""
    exact: bool = False

    @property
    def accumulation_time(self) -> float | None:
        return self.numerical.solution.accumulation_time

    @property
    def breakdown(self) -> str:
        """Why the true solution does not reach the end of the span; empty if it does."""
        solution = self.numerical.solution
        return "" if solution.completed or solution.hit_limit else solution.message

    @property
    def norm(self) -> str:
        """How errors are measured, in words."""
        return reference_sentences.error_norm(
            MIN_GRID_SCALE_FRACTION if self.case.on_grid else None
        )

    @property
    def floor(self) -> float:
        """The smallest error of a run that this reference can measure.

        An exact solution needs no margin, since its stated error already has one.
        """
        if self.error is None:
            return math.inf
        return self.error if self.exact else self.error * ACCURACY_MARGIN

    @property
    def floored_by(self) -> Why:
        """What sets `floor`."""
        return MODEL_PRECISION_FLOOR if self.case.equations.coarse_rounding else BEYOND_REFERENCE

    @property
    def too_inaccurate(self) -> bool:
        """Whether the reference is too inaccurate to judge any run."""
        return self.floor > MAX_USABLE_FLOOR

    @property
    def chaotic(self) -> bool:
        """Whether errors grow so much that they tell nothing of the method."""
        return self.numerical.amplification > MAX_AMPLIFICATION

    def round_off(self, steps: int, single: bool = False) -> float:
        """Return the error that round-off may cause in so many steps, at either precision."""
        return round_off(steps, self.numerical.amplification, self._rates.t_rounding_gain, single)

    def event_error(self, run: Solution) -> float:
        """Return the largest gap in time between an event of the run and the same one here."""
        gaps = [0.0]
        for name in {event.name for event in self.events}:
            run_times = [event.t for event in run.events if event.name == name]
            true_times = [event.t for event in self.events if event.name == name]
            gaps += [abs(a - b) for a, b in zip(run_times, true_times, strict=False)]
        return max(gaps)

    def error_of(self, run: Solution) -> float:
        """Return the run's largest error, as a fraction of each state's size."""
        return relative_distance(self.curve, self.numerical.scale, run)

    def errors_along(self, run: Solution) -> Floats:
        """Return one row, with the error at each of the run's times. This serves as a `Watch`."""
        errors = np.abs(self.curve.differences(run)) / self.numerical.scale[:, None]
        return errors.max(axis=0, keepdims=True)

    @property
    def resolution_note(self) -> str:
        """How narrow a feature of a Python model the reference may have missed, in sentences."""
        return (
            self.numerical.scan.resolution_note
            if self.numerical.scan and not self.too_inaccurate
            else ""
        )

    def inconsistent_times(self, times: Floats) -> Floats:
        """Return those of `times` at which the reference does not solve a Python model."""
        numerical = self.numerical
        if self.exact or not numerical.scan:
            return times[:0]
        return inconsistent_times(
            times, self.case, self.curve, numerical.solution.t, numerical.scale, numerical.scan
        )

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """Return times and states along the solution, closest together where it changes fastest."""
        solution = self.numerical.solution
        count = min(count, MAX_NODE_VALUES // len(solution.y))
        rows = np.unique(np.linspace(0, len(solution.t) - 1, count).astype(int))
        return solution.t[rows], solution.y[:, rows]

    @cached_property
    def switches(self) -> Floats:
        """The times at which the equations are not smooth, and no step is made to end."""
        if not isinstance(self.case, FormulaCase):
            numerical = self.numerical
            return np.append(numerical.jumps, step_collapses(numerical.solution, numerical.stops))
        return undeclared_switches(self.case, self.curve, self.numerical.solution.t)

    def slopes(self, t: Floats, y: Floats) -> Floats:
        """Return dy/dt at points of the solution. A DAE's is the mean over the reference's step."""
        if not self.case.dae:
            return self.case.rhs(t, y)
        solution, direction = self.numerical.solution, self.curve.direction
        steps = np.diff(solution.t)
        slopes = np.zeros_like(solution.y)
        is_step = np.abs(steps) > MAX_JUMP_ULPS * np.spacing(np.abs(solution.t[1:]) + 1e-280)
        np.divide(np.diff(solution.y), steps, out=slopes[:, 1:], where=is_step)
        rows = np.searchsorted(solution.t * direction, t * direction)
        return slopes[:, np.minimum(rows.clip(1), len(steps))]

    def of_variables(self, variables: Sequence[int]) -> "Reference":
        """Return a DAE's reference with the error of these variables alone."""
        errors = self.numerical.errors
        if errors is None or self.error is None:
            return self
        error = float(errors[variables].max())
        return replace(
            self, error=min(self.error, ACCURACY_MARGIN * error) if self.exact else error
        )

    @property
    def time_scale(self) -> float:
        """The least time in which a state changes by its own size."""
        return 1 / self._rates.max_rate if self._rates.max_rate else math.inf

    @cached_property
    def _rates(self) -> _Rates:
        t, y = self.nodes(4096)
        slopes = self.slopes(t, y)
        with np.errstate(over="ignore"):
            rates = np.nan_to_num(np.abs(slopes).T / self.numerical.scale, posinf=0).max(axis=1)
            return _Rates(float(rates.max()), float((rates * np.abs(t)).max()))


_recent: dict[tuple[str, int], Reference] = {}


def reference_for(case: OdeCase) -> Reference:
    """Return the case's reference. The latest few are kept in memory."""
    key = case.fingerprint, case.cache_epoch
    if key not in _recent:
        # References of large models take much memory, so only those of the present call are kept.
        if case.large:
            stale = [old for old in _recent if old[1] != case.cache_epoch]
        else:
            stale = list(_recent)[:-3]
        for old in stale:
            del _recent[old]
        _recent[key] = _build_reference(case)
    return _recent[key]


def _build_reference(case: OdeCase) -> Reference:
    """Return the exact solution if the case has one that holds, and otherwise a numerical one."""
    note = None
    try:
        with prefix_errors(case.name):
            if isinstance(case, FormulaCase) and case.exact and (exact := _formula_reference(case)):
                return exact
            if (
                isinstance(case, FunctionCase)
                and case.exact
                and (exact := _function_reference(case))
            ):
                return exact
    except InputError:
        if not case.changes:
            raise
        note = reference_sentences.formula_not_used()
    numerical = _cached_solve(case)
    solution = numerical.solution
    if solution.refusal:
        raise solution.refusal
    if not solution.completed:
        source = reference_sentences.solve_did_not_finish(solution.message)
    elif numerical.scan and len(numerical.scan.missed):
        source = reference_sentences.feature_too_brief(numerical.scan.missed[0])
    elif numerical.error is None:
        source = reference_sentences.solve_unconfirmed(numerical.solver)
    else:
        source = reference_sentences.numerical_solve(
            numerical.solver, numerical.checker, numerical.error
        )
        if case.index > 1 and case.dae and numerical.errors is not None:
            low_index = float(numerical.errors[case.dae.indices == 1].max(initial=EPSILON))
            source += f" {reference_sentences.error_at_low_index(low_index)}"
    reference = Reference(
        case, numerical, curve_of(case, solution), solution.events, numerical.error, source
    )
    source = paragraph([note, source, _published_comparison(reference), reference.resolution_note])
    return replace(reference, source=source)


def _solve(case: OdeCase, checked: bool) -> NumericalSolve:
    """Return a high-accuracy solve. That of a small DAE is always checked, to choose its steps."""
    if case.dae and not case.large:
        return solve_dae_accurately(case)
    return solve_accurately(case, checked)


def _cached_solve(case: OdeCase) -> NumericalSolve:
    """Return the checked high-accuracy solve, from the cache on disk if the case allows."""
    if not case.portable:
        return _solve(case, checked=True)
    key = digest(case.fingerprint, code_digest())
    if (numerical := load_cached("references", key)) is None:
        numerical = _solve(case, checked=True)
        if len(case.break_points) < MAX_CACHED_BREAK_POINTS:
            store_cached("references", key, numerical)
    return numerical


def _function_reference(case: FunctionCase) -> Reference | None:
    """Return the reference from a user's `exact` function; None if no solve completes.

    Nothing bounds the function's round-off, so it is trusted as far as a high-accuracy solve
    agrees.
    """
    numerical, exact = _solve(case, checked=False), case.exact
    solution = numerical.solution
    if not (solution.completed and exact):
        return None
    curve = replace(
        curve_of(case, solution), read=lambda t, _: case.values([exact], t, case.initial)
    )
    gaps = np.nan_to_num(np.abs(curve.differences(solution)).T / numerical.scale, nan=np.inf)
    gap = max(float(gaps.max()), EPSILON)
    allowed = max(1e-9, 1000 * numerical.rtol, 1000 * case.equations.coarse_rounding)
    if not gap <= allowed * numerical.amplification:
        row, i = np.unravel_index(gaps.argmax(), gaps.shape)
        t = float(solution.t[row])
        if fault := exact.fault(t, case.initial, case.equations.args):
            raise InputError(fault.message)
        raise InputError(
            f"exact: does not solve the equations. At t = {t:.9g} it gives {case.states[i]} = "
            f"{curve.at(np.array([t]))[i, 0]:.12g}, and a high-accuracy solve gives "
            f"{solution.y[i, row]:.12g}. Correct the function, or leave it out to get a numerical "
            "reference. The solution of a PDE is not that of its equations on a grid."
        )
    source = reference_sentences.exact_function(gap, numerical.solver)
    return Reference(case, numerical, curve, solution.events, 10 * gap, source, exact=True)


def _formula_reference(case: FormulaCase) -> Reference | None:
    """Return the reference from an [exact] formula; None if a solve can't show that it applies.

    A formula that is wrong is refused with an `InputError`.
    """
    numerical = _solve(case, checked=False)
    solution = numerical.solution
    guided = solution.completed and len(solution.events) <= formula.MAX_EVENTS
    if not guided and (case.equations.events or not solution.hit_limit):
        return None
    numerical_curve = curve_of(case, solution) if guided else None
    chain = formula.chain(case, solution if guided else None)
    curve = chain.curve(numerical_curve)

    # Between the solver's steps, which crowd wherever anything happens and avoid the break points.
    wide = np.abs(np.diff(solution.t)) > 1e-9 * case.duration
    # The fractions are golden ratios, which no period of the solution can alias.
    between = (solution.t[:-1] + 0.382 * np.diff(solution.t))[wide]
    spread = curve.starts[0] + np.arange(1, 500) * 0.618 % 1 * (curve.ends[-1] - curve.starts[0])
    times = np.concatenate([between[:: len(between) // 4000 + 1], [] if guided else spread])
    scale = np.maximum(
        numerical.scale, np.nan_to_num(np.abs(curve.at(times)), posinf=0).max(axis=1, initial=0)
    )
    error = chain.check(curve, times, scale)

    if guided:
        # A formula can have the right slope everywhere and still jump.
        gap = relative_distance(curve, scale, solution)
        if not gap <= 1e-7 * numerical.amplification:
            raise InputError(
                f"exact: differs from a high-accuracy solve by {gap:.2g} of the solution's size, "
                "so it jumps somewhere. Correct it, or remove [exact] to get a numerical reference."
            )
        source = reference_sentences.confirmed_exact_formula(
            error, max(gap, EPSILON), numerical.solver
        )
    else:
        source = reference_sentences.exact_formula(error)
    reference = Reference(
        case, replace(numerical, scale=scale), curve, chain.events, error, source, exact=True
    )
    return replace(reference, source=paragraph([source, _published_comparison(reference)]))


def published_gap(reference: Reference) -> float | None:
    """Return how far the end state is from the published one; None if none applies."""
    case, published = reference.case, reference.case.file.published
    if not published or case.changes or case.until is not None or reference.error is None:
        return None
    rows = [case.states.index(state) for state in published.final]
    end = reference.curve.at(reference.curve.ends[-1:])[rows, 0]
    gaps = np.abs(end - list(published.final.values())) / reference.numerical.scale[rows]
    return float(gaps.max(initial=0))


def _published_comparison(reference: Reference) -> str | None:
    """Return the sentence that compares the end state with a published one, if one applies."""
    gap, published = published_gap(reference), reference.case.file.published
    if gap is None or published is None:
        return None
    return reference_sentences.agrees_with_published(max(gap, EPSILON), published.credit)
