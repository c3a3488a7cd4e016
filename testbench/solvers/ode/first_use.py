"""Chooses between interpreting a stepper and compiling it, while it has never been compiled.

Compiling a family of steppers takes seconds, and the runs of a small model often take less than
that even as plain Python. They are interpreted until the work has cost about half of what compiling
would. The count of that work is cached, so a command that is used again and again ends up compiled.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from testbench.base.cache import digest, load_cached, source_digest, store_cached
from testbench.base.numba_internals import is_compiled
from testbench.methods.rules import Method, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.binding import Binding
from testbench.solvers.ode.compiled import explicit, radau
from testbench.solvers.ode.compiled.events import open_events, search_address, search_step
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.compiled.timeline import open_break_points
from testbench.solvers.ode.interpreter import Interpreter
from testbench.solvers.ode.python_steppers import PythonStepper
from testbench.solvers.ode.steppers import March, Stepper

MAX_INTERPRETED_STATES = 12
"""With more states, a stepper's own arithmetic is no longer small beside a model in Python."""
MAX_INTERPRETED_WORK = 1_000_000
"""Each stepper is interpreted for this many units of work, of some 3 µs each."""
MIN_SAMPLE_WORK = 30_000
"""A run's pace is first noted after this much work, and then each time that its work doubles."""
MAX_STEADY_SPEED_UP = 1.25
"""A run whose pace has grown by more than this is leaving a transient, and can't be predicted."""
OVERHEAD_STATES = 2
"""The calls round an evaluation take as long as the arithmetic on this many states."""
WORK_PER_PIECE = 10
"""Searching one piece of a step for events takes as long as this many explicit evaluations."""
WORK_PER_IMPLICIT_EVALUATION = 1.5
"""An implicit evaluation takes three times as long, but its stepper twice as long to compile."""
WORK_PER_PYTHON_STEP = 3
"""The loop round a Python stepper is quick to compile, so a step counts for more than it takes."""
EVALUATIONS_BETWEEN_PAUSES = 2000
"""An interpreted stepper takes some hundredths of a second over this many evaluations."""

_allowed: ContextVar[bool] = ContextVar("interpreting", default=False)


class _Tally(dict[Any, float]):
    """The work that each stepper has done as plain Python, starting from that of earlier calls."""

    def __missing__(self, function: Any) -> float:
        self[function] = load_cached("interpreted", _tally_key(function)) or 0.0
        return self[function]


def _tally_key(function: Any) -> str:
    folder = Path(explicit.__file__).parent
    return digest(source_digest(folder), function.__module__, function.__name__)


_work_done = _Tally()


@contextmanager
def interpreting_short_runs() -> Iterator[None]:
    """Let the runs in this block be interpreted, in place of compiling for them.

    The seconds of such a run of a built-in method are only those spent in the case's functions. So
    use this where built-in methods are not timed, or where those functions are plain Python.
    """
    token, before = _allowed.set(True), dict(_work_done)
    try:
        yield
    finally:
        _allowed.reset(token)
        for function, work in list(_work_done.items()):
            if work != before.get(function) and not function.overloads:
                store_cached("interpreted", _tally_key(function), work)


def may_interpret(case: OdeCase, method: Method) -> bool:
    """Return whether the caller allows this run to be interpreted, and the case is small enough."""
    is_small = len(case.states) <= MAX_INTERPRETED_STATES
    return _allowed.get() and is_small and not isinstance(method.rule, Taylor)


def should_interpret(stepper: Stepper, work: Workspace, events: Events) -> bool:
    """Return whether a stepper or its event search would need compiling, and has not earned it."""
    function, arguments = stepper
    if _work_done[function] >= MAX_INTERPRETED_WORK:
        return False
    can_search = not len(events.g) or is_compiled(search_step, work, events)
    return not (can_search and is_compiled(function, work, events, *arguments))


def expect_adaptive_runs(case: OdeCase, evaluations: int, implicit: bool) -> None:
    """Have the stepper compiled at once, if runs to come would be too long to interpret."""
    function = radau.march if implicit else explicit.march
    work = evaluations * (len(case.states) + OVERHEAD_STATES)
    if implicit:
        work = round(work * WORK_PER_IMPLICIT_EVALUATION)
    if _allowed.get() and _work_done[function] + work > MAX_INTERPRETED_WORK:
        _work_done[function] = MAX_INTERPRETED_WORK


class InterpretedMarch:
    """Steps as `March` does, but as plain Python until the stepper has earned its compiling."""

    def __init__(
        self,
        method: Method,
        stepper: Stepper,
        work: Workspace,
        events: Events,
        binding: Binding,
        python_stepper: PythonStepper | None,
        max_seconds: float,
    ) -> None:
        self.method, self.python_stepper, self.max_seconds = method, python_stepper, max_seconds
        self.function, self.arguments = stepper
        self.work, self.events, self.binding = work, events, binding
        self.interpreter = Interpreter(work, events, binding)
        self.compiled: Callable[[], float] | None = None
        self.seconds = 0.0
        self.work_counted = 0.0
        self.next_sample_at: float = MIN_SAMPLE_WORK
        self.pace: float | None = None
        """The fraction of the span that was covered for each unit of work, at the last sample."""
        if python_stepper:
            python_stepper.use(self.interpreter)

    def open(self, first_step: float | None) -> None:
        """Find the first break point, and the side of each event's surface that the run is on."""
        if len(self.work.breaks) > 1:
            self.interpreter.call(open_break_points)
        if first_step:
            self.work.run["clock"]["proposed_size"] = first_step
        if len(self.events.g):
            self.interpreter.call(open_events, self.interpreter.events)

    def __call__(self) -> float:
        """Step until the next pause, and return the seconds that count as the run's own."""
        if not self.compiled and self._has_earned_compiling():
            self.compiled = self._compile()
        if self.compiled:
            return self.compiled()
        if self.python_stepper:
            seconds = self.python_stepper.march()
            self.interpreter.take_seconds()  # which are the loop's, and not the stepper's
        else:
            control, counts = self.work.run["control"], self.work.run["counts"]
            soon = counts["evaluations"] + counts["pieces"] + EVALUATIONS_BETWEEN_PAUSES
            control["pause_at"] = min(control["pause_at"], soon)
            seconds = self.interpreter.call(self.function, self.interpreter.events, *self.arguments)
        self.seconds += seconds
        self._count_work()
        return seconds

    def _compile(self) -> Callable[[], float]:
        self.binding.link(self.work)
        if len(self.events.g):
            self.work.run["functions"]["search"] = search_address(self.work, self.events)
        if not self.python_stepper:
            return March(self.function, self.work, self.events, *self.arguments)
        self.python_stepper.use(None)
        return self.python_stepper.march

    def _count_work(self) -> None:
        steps, _, evaluations, _, pieces = self.work.run["counts"].item()
        if self.python_stepper:
            evaluations = WORK_PER_PYTHON_STEP * steps
        elif self.method.implicit:
            evaluations *= WORK_PER_IMPLICIT_EVALUATION
        total = (evaluations + WORK_PER_PIECE * pieces) * (len(self.work.y) + OVERHEAD_STATES)
        _work_done[self.function] += total - self.work_counted
        self.work_counted = total

    def _has_earned_compiling(self) -> bool:
        """Return whether the stepper's allowance is spent, or would be by the end of this run."""
        left = MAX_INTERPRETED_WORK - _work_done[self.function]
        if left <= 0 or self.work_counted < self.next_sample_at:
            return left <= 0
        run = self.work.run
        clock, counts = run["clock"], run["counts"]
        of_span = float((clock["t"] - clock["start"]) / (clock["end"] - clock["start"]))
        earlier_pace, self.pace = self.pace, of_span / self.work_counted
        self.next_sample_at = 2 * self.work_counted
        if earlier_pace is None or self.pace > MAX_STEADY_SPEED_UP * earlier_pace:
            return False
        # The run ends when its span, its steps or its seconds are used up.
        of_steps = (counts["steps"] + counts["rejected"]) / run["control"]["max_steps"]
        done = max(of_span, float(of_steps), self.seconds / self.max_seconds)
        return self.work_counted * (1 - done) > left * done
