"""An [exact] formula, chained from each event to the next."""

from dataclasses import dataclass, field

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.expressions.calculus import round_off
from testbench.problems.ode.exact import check_segment, evaluate_on_segment
from testbench.problems.ode.formulas import FormulaCase, FormulaEvent
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.solution import Occurrence, Solution

MAX_EVENTS = 2000
"""With more events than this the numerical reference is used, as chaining is slow."""


@dataclass
class Chain:
    """The start of each segment that the formula describes, and the events between them."""

    case: FormulaCase
    starts: list[float]
    start_states: list[Floats]
    """The state at the start of each segment."""
    end: float
    events: list[Occurrence] = field(default_factory=list)

    def state(self, t: float) -> Floats:
        """Return the state at t on the newest segment."""
        return evaluate_on_segment(
            self.case, self.case.exact, t, self.starts[-1], self.start_states[-1]
        )

    def beginnings(self, index: Ints) -> tuple[Floats, Floats]:
        """Return the starting times and states of the segments with these indices."""
        return np.array(self.starts)[index], np.array(self.start_states).T[:, index]

    def read(self, t: Floats, index: Ints) -> Floats:
        return evaluate_on_segment(self.case, self.case.exact, t, *self.beginnings(index))

    def curve(self, numerical: Curve | None) -> Curve:
        """Return the curve. Past an accumulation it is `numerical`, as a formula has no rest."""
        count, starts = len(self.starts), np.array(self.starts)
        ends = np.append(starts[1:], self.end)
        if numerical is None:
            return Curve(
                np.sign(self.end - starts[0]), np.zeros(1, np.int64), starts, ends, self.read
            )

        def read(t: Floats, index: Ints) -> Floats:
            y = self.read(t, np.minimum(index, count - 1))
            later = index >= count
            if later.any():
                y[:, later] = numerical.read(t[later], index[later])
            return y

        if len(numerical.segments) > count:
            ends[-1] = numerical.ends[count - 1]
        starts = np.append(starts, numerical.starts[count:])
        starts = np.maximum.accumulate(starts * numerical.direction) * numerical.direction
        ends = np.append(ends, numerical.ends[count:])
        return Curve(numerical.direction, numerical.segments, starts, ends, read, numerical.resting)

    def check(self, curve: Curve, t: Floats, scale: Floats) -> float:
        """Refuse the formula if it is wrong at any of the times, and return its round-off there."""
        index = curve.index_at(t)
        covered = index < len(self.starts)
        t, (t0, y0) = t[covered], self.beginnings(index[covered])
        if len(t):
            check_segment(self.case, t, t0, y0)
        noise = evaluate_on_segment(
            self.case, [round_off(formula) for formula in self.case.exact], t, t0, y0
        )
        largest = np.nan_to_num(noise, posinf=0).max(axis=1, initial=0) / scale
        return float(EPSILON * max(1, largest.max()))


def chain(case: FormulaCase, guide: Solution | None) -> Chain:
    """Chain the formula through the events of the numerical `guide`.

    The guide says which events happen and about when, and the formula gives the times and states.
    """
    result = Chain(case, [case.span[0]], [case.initial], case.span[1])
    if guide is None:
        return result
    by_name = {event.name: event for event in case.equations.events}
    limit = guide.accumulation_time
    last_time = None
    for occurrence in guide.events:
        if limit is not None and abs(occurrence.t - case.span[0]) > abs(limit - case.span[0]):
            result.events.append(occurrence)
            continue
        event = by_name[occurrence.name]
        simultaneous = occurrence.t == last_time
        t = (
            result.events[-1].t
            if simultaneous
            else _refined_event_time(result, event, occurrence.t)
        )
        y = result.state(t)
        result.events.append(Occurrence(event.name, t, y.copy()))
        if event.set:
            changed = [case.states.index(state) for state in event.set]
            y[changed] = case.values(list(event.set.values()), t, y)
            if simultaneous and t == result.starts[-1]:
                result.start_states[-1] = y
            else:
                result.starts.append(t)
                result.start_states.append(y)
        last_time = occurrence.t
    if guide.status == "stopped":
        result.end = result.events[-1].t
    return result


def _refined_event_time(so_far: Chain, event: FormulaEvent, t: float) -> float:
    """Refine an event's time, already right to twelve digits, by one step of Newton's method."""
    case = so_far.case
    value, rate = case.values([event.when, *case.equations.rates([event.when])], t, so_far.state(t))
    return float(t - value / rate) if abs(value) < 1e-8 * case.duration * abs(rate) else t
