"""What a case's runs are judged against."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.analysis.floor import round_off
from testbench.base.arrays import Floats
from testbench.base.cache import code_digest, digest, recalled, remember
from testbench.base.errors import InputError, located
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference import formula
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.reference.landmarks import undeclared_switches
from testbench.solvers.ode.reference.numerical import Solved, curve_of, distance, solve_closely
from testbench.solvers.ode.solution import Occurrence, Solution

MARGIN = 100
"""A numerical reference must be this many times more accurate than an error that it judges."""
BLIND = 1e-2
"""With a floor above this, it leaves no range of errors to judge."""
CHAOTIC = 1e6
"""Where errors grow this much, the distance of a run tells of the case and not of the method."""
NORM = "the largest of any state over the whole path, as a fraction of that state's largest size"


@dataclass(frozen=True, eq=False)
class Reference:
    case: OdeCase
    solved: Solved
    curve: Curve
    events: list[Occurrence]
    error: float | None
    """Its own error. None if there is no telling, and then it judges nothing."""
    source: str
    """Where it comes from and how accurate it is, in sentences."""
    exact: bool = False

    @property
    def accumulation_time(self) -> float | None:
        return self.solved.solution.accumulation_time

    @property
    def breakdown(self) -> str:
        """Why the true solution does not reach the end of the span, if it doesn't."""
        solution = self.solved.solution
        return "" if solution.completed or solution.hit_limit else solution.message

    @property
    def floor(self) -> float:
        """Errors below this are beyond the reference. A formula's is a bound, not an estimate."""
        return math.inf if self.error is None else self.error * (1 if self.exact else MARGIN)

    @property
    def blind(self) -> bool:
        return self.floor > BLIND

    @property
    def chaotic(self) -> bool:
        return self.solved.amplification > CHAOTIC

    def round_off(self, steps: int, single: bool = False) -> float:
        return round_off(steps, self.solved.amplification, self._pace[1], single)

    def event_error(self, run: Solution) -> float:
        """The largest gap in time between an event of the run and the same one here."""
        gaps = [0.0]
        for name in {event.name for event in self.events}:
            found, true = ([e.t for e in x if e.name == name] for x in (run.events, self.events))
            gaps += [abs(a - b) for a, b in zip(found, true, strict=False)]
        return max(gaps)

    def error_of(self, run: Solution) -> float:
        return distance(self.curve, self.solved.scale, run)

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """Times and states along the solution, closest together where it changes fastest."""
        solution = self.solved.solution
        rows = np.unique(np.linspace(0, len(solution.t) - 1, count).astype(int))
        return solution.t[rows], solution.y[:, rows]

    @cached_property
    def switches(self) -> Floats:
        return undeclared_switches(self.case, self.curve, self.solved.solution.t)

    @property
    def time_scale(self) -> float:
        """The least time in which a state changes by its own size."""
        return 1 / self._pace[0] if self._pace[0] else math.inf

    @cached_property
    def _pace(self) -> tuple[float, float]:
        """The fastest relative change, and the most that it magnifies the rounding of t."""
        t, y = self.nodes(4096)
        slopes = self.case.rhs(t, y)
        with np.errstate(over="ignore"):
            pace = np.nan_to_num(np.abs(slopes).T / self.solved.scale, posinf=0).max(axis=1)
            return float(pace.max()), float((pace * np.abs(t)).max())


_recent: dict[str, Reference] = {}


def reference_for(case: OdeCase) -> Reference:
    if case.fingerprint not in _recent:
        if len(_recent) >= 4:
            del _recent[next(iter(_recent))]
        _recent[case.fingerprint] = _build(case)
    return _recent[case.fingerprint]


def _build(case: OdeCase) -> Reference:
    note = ""
    if isinstance(case, FormulaCase) and case.exact:
        try:
            with located(case.name):
                if exact := _from_formula(case):
                    return exact
        except InputError:
            if not case.changes:
                raise
            note = "The exact formula does not hold for these values, and is not used. "
    key = digest(case.fingerprint, code_digest())
    if (solved := recalled("references", key)) is None:
        solved = solve_closely(case, checked=True)
        remember("references", key, solved, most=60)
    solution = solved.solution
    if not solution.completed:
        source = (
            f"There is none, because a high-accuracy solve did not get through. {solution.message}"
        )
    elif solved.error is None:
        source = f"There is none: no independent solve could confirm that of {solved.solver}."
    else:
        source = (
            f"A solve with {solved.solver}. An independent one with {solved.checker} differs from "
            f"it by {solved.error:.1e}, which is taken as its error."
        )
    reference = Reference(
        case, solved, curve_of(case, solution), solution.events, solved.error, source
    )
    return replace(reference, source=note + source + _against_published(reference))


def _from_formula(case: FormulaCase) -> Reference | None:
    solved = solve_closely(case, checked=False)
    solution = solved.solution
    guided = solution.completed and len(solution.events) <= formula.MAX_EVENTS
    if not guided and (case.equations.events or not solution.hit_limit):
        return None
    numerical = curve_of(case, solution) if guided else None
    chain = formula.chain(case, solution if guided else None)
    curve = chain.curve(numerical)

    # Between the solver's steps, which crowd wherever anything happens and avoid the break points.
    wide = np.abs(np.diff(solution.t)) > 1e-9 * case.duration
    between = (solution.t[:-1] + 0.382 * np.diff(solution.t))[wide]
    spread = curve.starts[0] + np.arange(1, 500) * 0.618 % 1 * (curve.ends[-1] - curve.starts[0])
    times = np.concatenate([between[:: len(between) // 4000 + 1], [] if guided else spread])
    scale = np.maximum(
        solved.scale, np.nan_to_num(np.abs(curve.at(times)), posinf=0).max(axis=1, initial=0)
    )
    error = chain.check(curve, times, scale)

    source = "The exact formula, checked against the equations and the initial values"
    if guided:
        # A formula can have the right slope everywhere and still jump.
        gap = distance(curve, scale, solution)
        if not gap <= 1e-7 * solved.amplification:
            raise InputError(
                f"exact: differs from a high-accuracy solve by {gap:.2g} of the solution's size, "
                "so it jumps somewhere. Correct it, or remove [exact] to get a numerical reference."
            )
        source += f", and within {max(gap, EPSILON):.0e} of a solve with {solved.solver}"
    source += f". Its round-off is at most {error:.0e}."
    reference = Reference(
        case, replace(solved, scale=scale), curve, chain.events, error, source, True
    )
    return replace(reference, source=source + _against_published(reference))


def published_gap(reference: Reference) -> float | None:
    """How far the end state is from the published one, if that applies."""
    case, published = reference.case, reference.case.file.published
    if not published or case.changes or case.until is not None or reference.error is None:
        return None
    rows = [case.states.index(state) for state in published.final]
    end = reference.curve.at(reference.curve.ends[-1:])[rows, 0]
    gaps = np.abs(end - list(published.final.values())) / reference.solved.scale[rows]
    return float(gaps.max(initial=0))


def _against_published(reference: Reference) -> str:
    gap, published = published_gap(reference), reference.case.file.published
    if gap is None or published is None:
        return ""
    return f" Its end state is within {max(gap, EPSILON):.0e} of that from: {published.credit}."
