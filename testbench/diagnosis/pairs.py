"""Recovering an embedded pair from an adaptive solver's first step, and judging its estimate.

The estimate is hidden inside the solver, but it decides whether that step is taken again. So the
weight of a stage in it is found from how large the stage may be, before the step is rejected.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.differences import Difference, differing, listed, tidied
from testbench.diagnosis.probing import Enough
from testbench.methods.known import PAIRS, Known, essential
from testbench.methods.rules import Tableau
from testbench.methods.tableau_file import MAX_STAGES
from testbench.methods.trees import attained_order, first_failure
from testbench.solvers.ode.user_code import Rhs, StepFailed

Attempt = Callable[[Rhs, float], object]
"""Runs the solver on one equation from t = 0 and y = 0, with this rtol and atol."""

FAINT = 2.0**-40
"""A slope that no estimate minds, and by which division is exact."""
TIGHT = 1e-12
PRECISION = 1e-7
"""Of a weight of the estimate. The solver's scale of errors moves a little with the state."""
SLOPES = 1e-16, 1e8
HALVINGS = 36
WATCHED_STEPS, WATCHED_CALLS, WATCHED_TOLERANCE = 8, 250, 1e-8
"""Of the run that a tableau must predict. There are calls enough for some steps to be rejected."""


@dataclass(frozen=True)
class _Calls:
    times: Floats
    states: Floats


def _calls(attempt: Attempt, slopes: Mapping[int, float], tolerance: float, count: int) -> _Calls:
    times: list[float] = []
    states: list[float] = []

    def f(t: float, y: Floats) -> Floats:
        times.append(float(t))
        states.append(float(np.ravel(y)[0]))
        if len(times) >= count:
            raise Enough
        return np.array([slopes.get(len(times) - 1, 0.0)])

    with suppress(Enough, StepFailed, InputError):
        attempt(f, tolerance)
    return _Calls(np.array(times), np.array(states))


def recover_pair(attempt: Attempt) -> Tableau | None:
    """Its estimate is found up to a factor, and only if it is a plain sum of the stages."""
    first = _calls(attempt, {0: FAINT}, 1, MAX_STAGES)
    if len(first.times) < 3:
        return None
    # After the first step the state stays as it is, and the time goes on.
    ended = np.abs(first.states - first.states[-1]) <= 1e-14 * abs(first.states[-1])
    result = np.flatnonzero(~ended).max(initial=0) + 1
    h = first.times[min(result, len(ended) - 1)]
    count = int(result + np.argmax(np.append(np.abs(first.times[result:] - h) > 1e-9 * h, True)))
    if not (count < len(ended) and h > 0):
        return None
    columns = [first.states[:count]]
    for j in range(1, count):
        # With the first call's slope too, since an estimate of zero may be divided by.
        other = _calls(attempt, {0: FAINT, j: FAINT}, 1, count + 1)
        if len(other.times) <= count or not np.array_equal(other.times[:-1], first.times[:count]):
            return None
        columns.append(other.states[:count] - columns[0])
    shares = np.array(columns).T / (h * FAINT)
    rows = [[tidied(x, 1e-14 * max(1, abs(x))) for x in row] for row in shares.tolist()]
    weights = rows[result]
    times = [tidied(x, 1e-14) for x in (first.times[:count] / h).tolist()]
    if not _predicts(attempt, essential(Tableau(rows, weights, times))):
        return None
    errors = _estimate(attempt, times)
    if errors is None:
        return essential(Tableau(rows, weights, times))
    return essential(Tableau(rows, weights, times, [errors.tolist()]), with_estimate=True)


def _predicts(attempt: Attempt, tableau: Tableau) -> bool:
    """Whether the solver's first steps on a nonlinear problem are those of this tableau.

    A multistep solver can pass for a tableau until it raises its order, a few steps in.
    """
    times, states = [], []

    def slope(t: float, y: float) -> float:
        return 1 + math.sin(3 * y + 2 * t)

    def f(t: float, y: Floats) -> Floats:
        times.append(float(t))
        states.append(float(np.ravel(y)[0]))
        if len(times) >= WATCHED_CALLS:
            raise Enough
        return np.array([slope(times[-1], states[-1])])

    def was_called_at(y: float) -> bool:
        return bool(np.isclose(states, y, rtol=1e-11, atol=0).any())

    def follows(t: float, y: float, taken: int) -> bool:
        reach = tableau.c.max(initial=0) or 1
        for h in {(time - t) / reach for time in times if time > t}:
            slopes = np.zeros(len(tableau.b))
            for i, (shares, part) in enumerate(zip(tableau.a, tableau.c, strict=True)):
                if not was_called_at(stage := y + h * shares @ slopes):
                    break
                slopes[i] = slope(t + part * h, stage)
            else:
                end = y + h * float(tableau.b @ slopes)
                is_last = taken > 0 and max(times) <= (t + h * max(1, reach)) * (1 + 1e-12)
                if is_last or (
                    was_called_at(end)
                    and (taken == WATCHED_STEPS or follows(t + h, end, taken + 1))
                ):
                    return True
        return False

    with suppress(Enough, StepFailed, InputError):
        attempt(f, WATCHED_TOLERANCE)
    return follows(0.0, 0.0, 0)


def _estimate(attempt: Attempt, times: list[float]) -> Floats | None:
    count, last = len(times), int(np.argmax(times))

    def size(direction: Floats) -> float:
        """Of the estimate, for slopes in this proportion and a step of 1."""
        (low, high), found = SLOPES, 0.0
        for _ in range(HALVINGS):
            slope = math.sqrt(low * high)
            calls = _calls(attempt, dict(enumerate(slope * direction)), TIGHT, count + 1).times
            # The calls that follow a rejected step go back into it.
            if len(calls) > count and calls[count] <= (h := calls[marker] / times[marker]):
                high, found = slope, TIGHT / (slope * h)
            else:
                low = slope
        return found

    # The last call at the end of the step may belong to the next, so an earlier one measures h.
    marker = max((i for i in range(last) if times[i] > 0), default=last)
    units = np.eye(count)
    sizes = np.array([size(unit) for unit in units])
    largest = int(sizes.argmax())
    together = np.array(
        [size(units[largest] + x) if y else 0 for x, y in zip(units, sizes, strict=True)]
    )
    errors = np.where(together > sizes[largest], sizes, -sizes)
    mixed = np.cos(np.arange(count) ** 2)
    linear = abs(size(mixed) - abs(errors @ mixed)) <= PRECISION * sizes[largest]
    return errors if linear and sizes[largest] else None


def _embedded(tableau: Tableau) -> Floats:
    """A method that differs by a multiple of the estimate. Its order does not depend on which."""
    errors = np.array(tableau.errors[0])
    return tableau.b + errors / np.abs(errors).max()


def estimate_order(tableau: Tableau) -> int:
    """As far as the order of the step itself."""
    return attained_order(tableau.a, _embedded(tableau), tableau.c, PRECISION)


def _changes(found: Floats, pair: Tableau) -> list[Difference]:
    wanted = np.array(pair.errors[0])
    both = found * wanted != 0

    def scaled(factor: float) -> list[Difference]:
        weights = zip(pair.b + factor * found, pair.b + wanted, strict=True)
        pairs = (
            Difference(f"b̂{i}", f"the embedded weight of k{i}", x, y, "embedded weights")
            for i, (x, y) in enumerate(weights, 1)
        )
        changes = differing(pairs, PRECISION)
        return [
            replace(x, found=tidied(x.found, PRECISION / 10), wanted=tidied(x.wanted, 1e-15))
            for x in changes
        ]

    return min(map(scaled, [1, -1, *(wanted[both] / found[both])]), key=len)


def _nearest(tableau: Tableau) -> tuple[Known, list[Difference]] | None:
    """Among the known pairs that take the same step."""
    count = len(tableau.b)
    for known in PAIRS:
        pair = known.rule
        assert isinstance(pair, Tableau)
        # A last stage that is only the estimate's has dropped out, if it was given no weight.
        if count <= len(pair.b) <= count + pair.last_is_end:
            same = partial(np.allclose, rtol=0, atol=PRECISION)
            if same(tableau.a, pair.a[:count, :count]) and same(tableau.b, pair.b[:count]):
                errors = np.pad(tableau.errors[0], (0, len(pair.b) - count))
                return known, _changes(errors, pair)
    return None


def explain_estimate(tableau: Tableau, wanted: float) -> str:
    """`wanted` is the order that the estimate needs."""
    order, near = estimate_order(tableau), _nearest(tableau)
    if order >= wanted:
        return f"Its error estimate is that of {near[0].title}." if near and not near[1] else ""
    said = f"The weights of its error estimate give it order {order}, not {wanted:g}"
    if near and near[1]:
        return f"{said}: it is nearest to {near[0].title}, but {listed(near[1])}."
    failure = first_failure(tableau.a, _embedded(tableau), tableau.c, tolerance=PRECISION)
    return f"{said}: the embedded method misses {failure.formula}." if failure else f"{said}."
