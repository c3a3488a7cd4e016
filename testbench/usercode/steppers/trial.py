"""Trying one reading of a solver on an easy problem, to see whether it makes sense."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.probing import Enough
from testbench.usercode.steppers.calling import Caller, went_wrong, wrong_result
from testbench.usercode.steppers.entry import Entry
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.results import Layout, Returned, layouts
from testbench.usercode.steppers.roles import TOLERANCES
from testbench.usercode.steppers.state import Checkpoint

# Far apart, so that none can be taken for another.
START, STEP, COUNT = 0.5, 0.02, 12
POSITIONS, VELOCITIES = (3.0, 3.5), (6.0, 6.5)
MOST_CALLS = 20_000
SOUND = 0.25
"""Of the change in the state. Even a poor method misses by less, and a wrong reading by more."""
NEAR = 2.5 * STEP
"""A loop may be off by one, and a stage may lie outside its step."""


@dataclass(frozen=True, eq=False)
class Trial:
    entry: Entry
    form: Form
    complaint: str = ""
    """Why it gave nothing that could be read."""
    miss: float = math.inf
    states: Floats | None = None
    astray: bool = False
    """It asked for f at times outside its span, or never."""
    ends: bool = False
    """Its last row is at the very end."""

    @property
    def ran(self) -> bool:
        return not self.complaint

    @property
    def sound(self) -> bool:
        return self.miss < SOUND

    def same_as(self, other: "Trial") -> bool:
        ours, theirs = self.states, other.states
        return ours is not None and theirs is not None and np.allclose(ours[-1], theirs[-1], 1e-12)


def start_for(form: Form, scalar: bool) -> Floats:
    if form.mechanical:
        return np.array([POSITIONS, VELOCITIES])[:, : 2 - scalar].ravel()
    return np.array([POSITIONS[0], VELOCITIES[0]][: 2 - scalar])


def easy(t: float, y: Floats) -> Floats:
    """A decay for one state; otherwise springs, with the positions first."""
    half = len(y) // 2
    return np.append(y[half:], -y[:half]) if half else -y


def _solution(times: Floats, y: Floats) -> Floats:
    elapsed = times[:, None] - START
    if len(y) == 1:
        return y * np.exp(-elapsed)
    return y * np.cos(elapsed) + easy(0, y) * np.sin(elapsed)


def attempt(
    entry: Entry, form: Form, checkpoint: Checkpoint, scalar: bool = False, tight: bool = True
) -> Trial:
    caller, seen = Caller(entry, form, checkpoint), list[float]()
    y = start_for(form, scalar or form.container == "float")
    n = COUNT if caller.loops and not caller.driven else 1
    # A step must not be refused, and a loop must give more rows than it has states.
    tolerance = 1e-9 if n > 1 and tight else 0.1

    def f(t: float, state: Floats) -> Floats:
        seen.append(float(t))
        if len(seen) > MOST_CALLS:
            raise Enough
        if np.size(state) != len(y):
            raise TypeError(f"f was given {np.size(state)} numbers for a state of {len(y)}")
        return easy(t, np.asarray(state, float))

    try:
        returned = caller.invoke(f, START, y, STEP, COUNT if caller.loops else 1, (tolerance,) * 2)
        fits = [*_fits(caller, returned, y, n, bool(seen))]
    except Enough:
        if tight and form.has(*TOLERANCES):  # a faulty estimate makes for tiny steps
            return attempt(entry, form, checkpoint, scalar, tight=False)
        said = f"{entry.name} called f {MOST_CALLS:,} times for {n} steps, and was stopped"
        return Trial(entry, caller.form, f"{said}. Look for a loop that never ends.")
    except (Exception, SystemExit) as error:
        said = f"{entry.name} {went_wrong(error)}. {caller.described(len(y))}"
        return Trial(entry, caller.form, said, astray=not seen)
    finally:
        checkpoint.restore()
    if not fits:
        return Trial(entry, caller.form, wrong_result(entry, returned, len(y), n > 1))
    # Times that it returns are its own word on where its rows are, and are never passed over.
    fits = [x for x in fits if x[0].timed] or fits
    layout, miss, states = min(fits, key=lambda fit: (fit[0].change and fit[1] >= SOUND, fit[1]))
    if math.isnan(miss):
        return Trial(entry, caller.form, f"{entry.name} does not end where it is asked to.")
    astray = not seen or np.abs(np.array(seen) - START - n * STEP / 2).max() > n * STEP / 2 + NEAR
    form = replace(caller.form, layout=layout, arguments=caller.form.arguments or _usual(form))
    last = caller.timed_rows(returned, layout, START, y, STEP, n)[0][-1]
    return Trial(entry, form, "", miss, states, bool(astray), math.isclose(last, START + n * STEP))


def _usual(form: Form) -> list[tuple[int | str, str]]:
    return [(0, "x")] if form.mechanical else [(0, "t"), (1, "y")]


def _fits(
    caller: Caller, returned: Returned, y: Floats, n: int, called: bool
) -> Iterator[tuple[Layout, float, Floats]]:
    """Each way to read the result, with its miss: NaN if its times end in the wrong place."""
    form = caller.form
    change = np.abs(_solution(np.array([START + n * STEP]), y) - y).max()
    for found in layouts(returned, len(y), form.mechanical):
        times, states = found.read(returned, len(y))
        unused = found.source in ("arguments", "fields") and np.array_equal(states[-1], y)
        if unused or (found.source == "arguments" and not called) or (n == 1 and not found.final):
            continue
        if found.source == "arguments" and _returns_states(returned, y, form):
            continue
        if _are_no_states(states, y, found, n):
            continue
        found = replace(found, initial=np.allclose(states[0], y, 1e-6))
        if times is None and not found.final and abs(len(states) - found.initial - n) > 2:
            continue
        with suppress(InputError):
            times, states = caller.timed_rows(returned, found, START, y, STEP, n)
            if not _are_times(times, found, n):
                continue
            ended = abs(times[-1] - START - n * STEP) <= max(
                NEAR, np.ptp(times[-2:]) * (len(times) > 2)
            )
            true = _solution(times, y)
            ways = [(found, states)]
            if n == 1 and not form.mechanical and not caller.driven:
                ways.append((replace(found, change=True), np.vstack([y, y + states[-1]])))
            for layout, rows in ways:
                if (
                    form.returns
                    and [*form.returns] != (layout.words + ["_"] * 8)[: len(form.returns)]
                ):
                    continue
                miss = float(np.nan_to_num(np.abs(rows - true).max() / change, nan=1e300))
                yield (
                    _with_slope(layout, form, returned, rows[-1]),
                    miss if ended else math.nan,
                    rows,
                )


def _are_no_states(states: Floats, y: Floats, layout: Layout, n: int) -> bool:
    """Even a faulty solver's rows begin near the start, and none of its states is the time."""
    if layout.final:
        return bool(
            np.isclose(states, START + n * STEP).any() or np.isclose(states, n * STEP).any()
        )
    return bool(np.any(np.abs(states[0] - y) > y / 2))


def _returns_states(returned: Returned, y: Floats, form: Form) -> bool:
    """Then those are its result, whatever it has done to its arguments."""
    others = layouts(returned._replace(arguments={}), len(y), form.mechanical)
    return returned.value is not None and any(x.source != "fields" for x in others)


def _are_times(times: Floats, layout: Layout, n: int) -> bool:
    if not layout.timed:
        return True
    if layout.final:
        return bool(abs(times[-1] - START - n * STEP) <= min(NEAR, n * STEP / 2))
    rising = np.all(np.diff(times) >= 0) and times[-1] - START > n * STEP / 4
    return bool(rising and times[1] - START <= 1.001 * n * STEP)


def _with_slope(layout: Layout, form: Form, returned: Returned, y: Floats) -> Layout:
    if not form.has("slope"):
        return layout
    part = len(y) // 2 * form.mechanical
    old, new = (easy(0, x)[part:] for x in (start_for(form, len(y) - part == 1), y))
    for key, spare in layout.spares(returned).items():
        untouched = layout.source == "arguments" and np.array_equal(spare, old)
        if spare.shape == new.shape and np.allclose(spare, new, SOUND) and not untouched:
            return replace(layout, slope=key)
    return layout


def obeys_step(trial: Trial, checkpoint: Checkpoint) -> bool:
    """Whether a loop asks for f more often when it is given a smaller step."""
    caller, calls = Caller(trial.entry, trial.form, checkpoint), [0, 0]
    y = start_for(trial.form, trial.form.container == "float")
    for i, n in enumerate([4 * COUNT, 16 * COUNT]):

        def f(t: float, state: Floats, i: int = i) -> Floats:
            calls[i] += 1
            return easy(t, np.asarray(state, float))

        with suppress(ArithmeticError, InputError):
            caller.loop(f, START, y, COUNT * STEP / n, n) if caller.loops else None
    return calls[1] >= 1.5 * calls[0]


def adapts(trial: Trial, checkpoint: Checkpoint) -> bool:
    """Whether it chooses its steps. An iteration's tolerance changes only how often f is asked."""
    form, y = trial.form, start_for(trial.form, trial.form.container == "float")
    caller = Caller(trial.entry, form, checkpoint)
    if not form.has(*TOLERANCES):
        return False

    def times_at(tolerance: float) -> tuple[Floats, Floats]:
        seen, reached = [], np.zeros(1)

        def f(t: float, state: Floats) -> Floats:
            seen.append(t)
            if len(seen) > MOST_CALLS:
                raise Enough
            return easy(t, np.asarray(state, float))

        with suppress(Enough, InputError, ArithmeticError):
            if caller.loops:
                reached = caller.loop(f, START, y, 0.25, 8, (tolerance, tolerance))[0]
            else:
                reached[0] = caller.whole_step(f, START, y, 0.5, (tolerance, tolerance))[0]
        caller.reset()
        return np.unique(np.round(seen, 9)), reached

    loose, tight = times_at(0.1), times_at(1e-8)
    uneven = len(tight[1]) > 3 and np.ptp(np.diff(tight[1])[:-1]) > 1e-6
    return bool(uneven) or not all(map(np.array_equal, loose, tight))
