"""Probing a solver in one form on an easy problem, to see whether that form makes sense."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.probing import StopProbe
from testbench.usercode.steppers.calling import Caller, describe_exception, describe_wrong_result
from testbench.usercode.steppers.checkpoint import Checkpoint
from testbench.usercode.steppers.entry import EntryPoint
from testbench.usercode.steppers.form import Form, RhsArgument
from testbench.usercode.steppers.functions import PLAIN_RHS_ARGUMENTS
from testbench.usercode.steppers.results import MAX_ITEMS, Layout, SolverOutput, possible_layouts
from testbench.usercode.steppers.roles import TOLERANCE_ROLES

# The probe's numbers lie far apart, so that none can be taken for another.
PROBE_START = 0.5
"""The probe starts at this time."""
PROBE_STEP = 0.02
"""The probe has this step."""
PROBE_STEPS = 12
"""A loop is asked for this many steps."""
PROBE_POSITIONS = (3.0, 3.5)
"""The probe's springs start from these positions."""
PROBE_VELOCITIES = (6.0, 6.5)
"""The probe's springs start with these velocities."""
MAX_PROBE_CALLS = 20_000
"""A solver that calls f more often than this in a probe is stopped."""
MAX_SOLVING_ERROR = 0.25
"""Even a poor method misses by less than this fraction of the change, and a wrong form by more."""
TIGHT_TOLERANCE = 1e-9
"""With this tolerance a loop gives many rows, and an iteration solves its equations."""
LOOSE_TOLERANCE = 0.1
"""With this tolerance no step of the probe is refused."""
TIME_MARGIN = 2.5 * PROBE_STEP
"""A time may be this far out: a loop may be off by one, and a stage may lie outside its step."""


@dataclass(frozen=True, eq=False)
class FormProbe:
    """What a solver did on the easy problem, when it was called in one form."""

    entry: EntryPoint
    form: Form
    """The form, completed with all that the probe showed."""
    failure: str | None = None
    """Why the solver gave nothing that could be read, if so."""
    error: float = math.inf
    """The largest error of its states, as a fraction of the true change in the state."""
    states: Floats | None = None
    has_stray_times: bool = False
    """Whether the solver asked for f at times outside its span, or never asked."""
    reaches_end: bool = False
    """Whether its last row is at the very end of the span."""

    @property
    def ran(self) -> bool:
        """Whether the solver gave states that could be read."""
        return self.failure is None

    @property
    def solves(self) -> bool:
        """Whether those states are near the true solution."""
        return self.error < MAX_SOLVING_ERROR

    def ends_like(self, other: "FormProbe") -> bool:
        """Return whether two probes gave the same last state."""
        if self.states is None or other.states is None:
            return False
        return np.allclose(self.states[-1], other.states[-1], 1e-12)


def probe_start(form: Form, scalar: bool) -> Floats:
    """Return the probe's initial state. If `scalar`, each state argument gets one number."""
    count = 1 if scalar else 2
    if form.mechanical:
        return np.array([*PROBE_POSITIONS[:count], *PROBE_VELOCITIES[:count]])
    return np.array([PROBE_POSITIONS[0], PROBE_VELOCITIES[0]][:count])


def _easy_rhs(t: float, y: Floats) -> Floats:
    """Return the slope of a decay for one state, or else of springs, with the positions first."""
    half = len(y) // 2
    return np.append(y[half:], -y[:half]) if half else -y


def _exact_solution(times: Floats, y: Floats) -> Floats:
    """Return a row of the easy problem's solution from y for each time."""
    elapsed = times[:, None] - PROBE_START
    if len(y) == 1:
        return y * np.exp(-elapsed)
    return y * np.cos(elapsed) + _easy_rhs(0, y) * np.sin(elapsed)


class _LayoutFit(NamedTuple):
    """One way to read a solver's result, and how near that puts it to the true solution."""

    layout: Layout
    error: float
    """This is NaN if the times end in the wrong place."""
    states: Floats


def probe_form(
    entry: EntryPoint,
    form: Form,
    checkpoint: Checkpoint,
    scalar: bool = False,
    tolerance: float | None = None,
) -> FormProbe:
    """Call a solver in a form on the easy problem, and return the best reading of its result.

    With `scalar` each state argument has one number. Unless a `tolerance` is given, a tight and a
    loose one are tried.
    """
    caller = Caller(entry, form, checkpoint)
    y = probe_start(form, scalar or form.container == "float")
    steps = PROBE_STEPS if caller.runs_as_loop and not caller.holds_state else 1
    # A step must not be refused, and a loop must give more rows than it has states.
    may_retry = tolerance is None and form.has(*TOLERANCE_ROLES)
    tolerance = tolerance or (TIGHT_TOLERANCE if steps > 1 else LOOSE_TOLERANCE)
    call_times: list[float] = []

    def f(t: float, state: Floats) -> Floats:
        call_times.append(float(t))
        if len(call_times) > MAX_PROBE_CALLS:
            raise StopProbe
        if np.size(state) != len(y):
            raise TypeError(f"f was given {np.size(state)} numbers for a state of {len(y)}")
        return _easy_rhs(t, np.asarray(state, float))

    try:
        steps_in_run = PROBE_STEPS if caller.runs_as_loop else 1
        returned = caller.invoke(
            f, PROBE_START, y, PROBE_STEP, steps_in_run, (tolerance, tolerance)
        )
        fits = list(_fit_layouts(caller, returned, y, steps, called_f=bool(call_times)))
    except StopProbe:
        if may_retry:  # a faulty estimate makes for tiny steps
            return probe_form(entry, form, checkpoint, scalar, LOOSE_TOLERANCE)
        message = (
            f"{entry.name} called f {MAX_PROBE_CALLS:,} times for {steps} steps, and was stopped. "
            "Look for a loop that never ends."
        )
        return FormProbe(entry, caller.form, message)
    except (Exception, SystemExit) as error:
        message = f"{entry.name} {describe_exception(error)}. {caller.describe_call(len(y))}"
        return FormProbe(entry, caller.form, message, has_stray_times=not call_times)
    finally:
        checkpoint.restore()
    if not fits:
        message = describe_wrong_result(entry, returned, len(y), expects_rows=steps > 1)
        return FormProbe(entry, caller.form, message)
    # Times that it returns are its own word on where its rows are, and are never passed over.
    fits = [fit for fit in fits if fit.layout.has_times] or fits
    best = min(fits, key=_rank_fit)
    if math.isnan(best.error):
        return FormProbe(entry, caller.form, f"{entry.name} does not end where it is asked to.")
    if may_retry and steps == 1 and best.error >= MAX_SOLVING_ERROR:
        # A loose tolerance may have kept an iteration from starting.
        tighter = probe_form(entry, form, checkpoint, scalar, TIGHT_TOLERANCE)
        if tighter.solves:
            return tighter

    duration = steps * PROBE_STEP
    from_middle = np.abs(np.array(call_times) - PROBE_START - duration / 2)
    has_stray_times = not call_times or from_middle.max() > duration / 2 + TIME_MARGIN
    rhs_arguments = caller.form.rhs_arguments or _usual_rhs_arguments(form)
    times, _ = caller.rows_from_start(returned, best.layout, PROBE_START, y, PROBE_STEP, steps)
    return FormProbe(
        entry,
        replace(caller.form, layout=best.layout, rhs_arguments=rhs_arguments),
        error=best.error,
        states=best.states,
        has_stray_times=bool(has_stray_times),
        reaches_end=math.isclose(times[-1], PROBE_START + duration),
    )


def _rank_fit(fit: _LayoutFit) -> tuple[bool, float]:
    """Rank by the error, but read a result as an increment only if that solves the problem."""
    return fit.layout.is_increment and fit.error >= MAX_SOLVING_ERROR, fit.error


def _usual_rhs_arguments(form: Form) -> list[RhsArgument]:
    """Return the arguments that are assumed for a solver that never called f."""
    return [(0, "x")] if form.mechanical else list(PLAIN_RHS_ARGUMENTS)


def _fit_layouts(
    caller: Caller, returned: SolverOutput, y: Floats, steps: int, called_f: bool
) -> Iterator[_LayoutFit]:
    """Yield each way to read the result of `steps` steps from y, with its error."""
    form = caller.form
    end = PROBE_START + steps * PROBE_STEP
    true_change = np.abs(_exact_solution(np.array([end]), y) - y).max()
    for layout in _plausible_layouts(form, returned, y, steps, called_f):
        with suppress(InputError):
            times, states = caller.rows_from_start(
                returned, layout, PROBE_START, y, PROBE_STEP, steps
            )
            if not _could_be_times(times, layout, steps):
                continue
            last_step = np.ptp(times[-2:]) if len(times) > 2 else 0
            overshoot = times[-1] - PROBE_START - steps * PROBE_STEP
            ends_in_place = abs(overshoot) <= max(TIME_MARGIN, last_step)
            exact = _exact_solution(times, y)
            variants = [(layout, states)]
            if steps == 1 and not form.mechanical and not caller.holds_state:
                as_increment = replace(layout, is_increment=True)
                variants.append((as_increment, np.vstack([y, y + states[-1]])))
            for variant, rows in variants:
                if not _agrees_with_stated_returns(variant, form):
                    continue
                error = float(np.nan_to_num(np.abs(rows - exact).max() / true_change, nan=1e300))
                with_slope = _with_slope_key(variant, form, returned, rows[-1])
                yield _LayoutFit(with_slope, error if ends_in_place else math.nan, rows)


def _plausible_layouts(
    form: Form, returned: SolverOutput, y: Floats, steps: int, called_f: bool
) -> Iterator[Layout]:
    """Yield the layouts under which the result holds states, in about the right number of rows."""
    for layout in possible_layouts(returned, len(y), form.mechanical):
        times, states = layout.read(returned, len(y))
        if layout.source in ("arguments", "fields") and np.array_equal(states[-1], y):
            continue  # the solver has left these as they were
        if steps == 1 and not layout.final_state_only:
            continue
        if layout.source == "arguments" and (not called_f or _returns_states(returned, y, form)):
            continue
        if _cannot_be_states(states, y, layout, steps):
            continue
        has_start = np.allclose(states[0], y, 1e-6)
        rows_after_start = len(states) - 1 if has_start else len(states)
        if times is None and not layout.final_state_only and abs(rows_after_start - steps) > 2:
            continue
        yield replace(layout, includes_start=has_start)


def _agrees_with_stated_returns(layout: Layout, form: Form) -> bool:
    """Return whether a layout begins with the results that the user stated, if any."""
    padded = layout.result_words + ["_"] * MAX_ITEMS
    return list(form.returns) == padded[: len(form.returns)]


def _cannot_be_states(states: Floats, y: Floats, layout: Layout, steps: int) -> bool:
    """Return whether rows begin far from the start, or a lone state is the time.

    Not even a faulty solver's states do that.
    """
    if layout.final_state_only:
        duration = steps * PROBE_STEP
        return any(np.isclose(states, time).any() for time in (PROBE_START + duration, duration))
    return bool(np.any(np.abs(states[0] - y) > y / 2))


def _returns_states(returned: SolverOutput, y: Floats, form: Form) -> bool:
    """Return whether the value holds states, which then count whatever became of the arguments."""
    layouts = possible_layouts(returned._replace(arguments={}), len(y), form.mechanical)
    return returned.value is not None and any(layout.source != "fields" for layout in layouts)


def _could_be_times(times: Floats, layout: Layout, steps: int) -> bool:
    """Return whether the numbers that a layout takes for times move through the probe's span."""
    if not layout.has_times:
        return True
    duration = steps * PROBE_STEP
    elapsed = times - PROBE_START
    if layout.final_state_only:
        return bool(abs(elapsed[-1] - duration) <= min(TIME_MARGIN, duration / 2))
    is_rising = np.all(np.diff(times) >= 0) and elapsed[-1] > duration / 4
    return bool(is_rising and elapsed[1] <= 1.001 * steps * PROBE_STEP)


def _with_slope_key(layout: Layout, form: Form, returned: SolverOutput, y: Floats) -> Layout:
    """Return the layout with the result that is the slope at y, if the solver takes that back."""
    if not form.has("slope"):
        return layout
    first = len(y) // 2 if form.mechanical else 0
    start = probe_start(form, scalar=len(y) - first == 1)
    old_slope = _easy_rhs(0, start)[first:]
    new_slope = _easy_rhs(0, y)[first:]
    for key, output in layout.extra_outputs(returned).items():
        if layout.source == "arguments" and np.array_equal(output, old_slope):
            continue  # the solver has left this as it was
        if output.shape == new_slope.shape and np.allclose(output, new_slope, MAX_SOLVING_ERROR):
            return replace(layout, slope_key=key)
    return layout


def obeys_step(probe: FormProbe, checkpoint: Checkpoint) -> bool:
    """Return whether a loop asks for f more often when it is given a smaller step.

    A single step is taken to obey.
    """
    caller = Caller(probe.entry, probe.form, checkpoint)
    if not caller.runs_as_loop:
        return True
    y = probe_start(probe.form, probe.form.container == "float")

    def calls_with(steps: int) -> int:
        calls = 0

        def f(t: float, state: Floats) -> Floats:
            nonlocal calls
            calls += 1
            return _easy_rhs(t, np.asarray(state, float))

        with suppress(ArithmeticError, InputError):
            caller.loop(f, PROBE_START, y, PROBE_STEPS * PROBE_STEP / steps, steps)
        return calls

    coarse_calls = calls_with(4 * PROBE_STEPS)
    return calls_with(16 * PROBE_STEPS) >= 1.5 * coarse_calls


def chooses_own_steps(probe: FormProbe, checkpoint: Checkpoint) -> bool:
    """Return whether the tolerance changes the times that a solver visits.

    An iteration's tolerance changes only how often f is called at the same times.
    """
    form = probe.form
    y = probe_start(form, form.container == "float")
    caller = Caller(probe.entry, form, checkpoint)
    if not form.has(*TOLERANCE_ROLES):
        return False

    def times_at(tolerance: float) -> tuple[Floats, Floats]:
        """Return the distinct times of the calls of f, and the times of the rows."""
        call_times = []
        row_times = np.zeros(1)

        def f(t: float, state: Floats) -> Floats:
            call_times.append(t)
            if len(call_times) > MAX_PROBE_CALLS:
                raise StopProbe
            return _easy_rhs(t, np.asarray(state, float))

        tolerances = tolerance, tolerance
        with suppress(StopProbe, InputError, ArithmeticError):
            if caller.runs_as_loop:
                row_times = caller.loop(f, PROBE_START, y, 0.25, 8, tolerances)[0]
            else:
                row_times[0] = caller.guarded_step(f, PROBE_START, y, 0.5, tolerances)[0]
        caller.reset()
        return np.unique(np.round(call_times, 9)), row_times

    loose_calls, loose_rows = times_at(0.1)
    # As tight as a solver with fixed steps is given, or one of high order could pass for that.
    tight_calls, tight_rows = times_at(1e-12)
    if len(tight_rows) > 3 and np.ptp(np.diff(tight_rows)[:-1]) > 1e-6:
        return True  # its steps are uneven, even without the last
    return not (np.array_equal(loose_calls, tight_calls) and np.array_equal(loose_rows, tight_rows))
