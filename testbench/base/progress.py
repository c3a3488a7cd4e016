"""Long-running work uses these callbacks to tell its caller what it is doing."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from testbench.base.collector import garbage_collection_paused

Progress = Callable[[str, float], None]
"""A callback that takes a label for the current task, and the fraction of all work that is done."""

QUIET_SECONDS = 1.5
"""Work that is over within this time shows no progress. With Python's start, that is under 2 s."""
REDRAW_SECONDS = 0.25
"""A terminal or a notebook has its line of progress redrawn at this interval."""
LOG_SECONDS = 2.0
"""A log, which keeps every line, is told of a new task no more often than this."""
REPEAT_SECONDS = 10.0
"""A log is reminded of a task that is still going on at this interval."""
COMPILING = "compiling for first use"
LOADING = "loading the testbench"
SWITCH_VARIABLE = "TESTBENCH_PROGRESS"
"""Progress is not shown unasked if this environment variable is 0."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

compile_watchers: list[Callable[[int], None]] = []
"""Each watcher is called with 1 when a compilation starts, and with -1 when it ends."""


def no_progress(label: str, done: float) -> None:
    """Ignore a report of progress, for a caller who does not want one."""


def sub_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return the `Progress` for the part of the work between the fractions `start` and `end`."""
    return lambda label, done: progress(label, start + done * (end - start))


class ProgressLine:
    """A `Progress` that writes to standard error, once the work has taken a second or two."""

    def __init__(self, label: str = "starting") -> None:
        self._label = label
        self._compiles = 0
        self._logged_task = ""
        self._logged_at = 0.0
        self._lock = threading.RLock()  # a ticking line is shown by two threads
        self._done = 0.0
        self._started = time.monotonic()
        self._due = self._started + QUIET_SECONDS
        self._drawn_width = 0
        self._stream = sys.stderr

    def __call__(self, label: str, done: float) -> None:
        self._label, self._done = label, done
        self.show_if_due()

    def count_compiles(self, change: int) -> None:
        """Note that a compilation has started (1) or ended (-1). This is a compile watcher."""
        self._compiles += change

    def show_if_due(self) -> None:
        now = time.monotonic()
        if now < self._due or os.environ.get(SWITCH_VARIABLE) == "0" or self._stream is None:
            return
        parts = [COMPILING, self._label] if self._compiles > 0 else [self._label]
        task = "; ".join(dict.fromkeys(parts))
        line = f"testbench: {now - self._started:.0f} s, {self._done:.0%}, {task}"
        with (
            self._lock,
            suppress(OSError, ValueError),
        ):  # a closed stream must not end the work
            is_notebook = type(self._stream).__module__.startswith("ipykernel")
            if self._stream.isatty() or is_notebook:
                self._due = now + REDRAW_SECONDS
                self._draw(line[: shutil.get_terminal_size().columns - 1])
            elif task != self._logged_task or now >= self._logged_at + REPEAT_SECONDS:
                self._due = now + LOG_SECONDS
                self._logged_task, self._logged_at = task, now
                print(line, file=self._stream, flush=True)

    def erase(self) -> None:
        if self._drawn_width:
            with suppress(OSError, ValueError):
                self._draw("")

    def _draw(self, line: str) -> None:
        print(f"\r{line:<{self._drawn_width}}\r", end="", file=self._stream, flush=True)
        self._drawn_width = len(line)


@contextmanager
def ticking_line(label: str = "starting") -> Iterator[Progress]:
    """Yield a `ProgressLine` that goes on being shown while nothing reports to it."""
    line, finished = ProgressLine(label), threading.Event()

    def tick() -> None:
        while not finished.wait(REDRAW_SECONDS):
            line.show_if_due()

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        with watching_compiles(line.count_compiles):
            yield line
    finally:
        finished.set()
        ticker.join()
        line.erase()


@contextmanager
def watching_compiles(watcher: Callable[[int], None]) -> Iterator[None]:
    """Make `watcher` one of the `compile_watchers` during the block."""
    compile_watchers.append(watcher)
    try:
        yield
    finally:
        compile_watchers.remove(watcher)


def _own_line(label: str) -> AbstractContextManager[object]:
    """Return a context that shows `label`, unless the progress of larger work is being reported."""
    return nullcontext() if compile_watchers or _tracker.get() else ticking_line(label)


@contextmanager
def loading() -> Iterator[None]:
    """Import the testbench's modules in this block, which says so if that is slow."""
    with _own_line(LOADING), garbage_collection_paused():
        yield


class _Tracker:
    """A `Progress` that passes reports on, and remembers the last so that it can be added to."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.label = ""
        self.done = 0.0

    def __call__(self, label: str, done: float) -> None:
        self.label, self.done = label, done
        self.progress(label, done)


_tracker: ContextVar[_Tracker | None] = ContextVar("tracker", default=None)
"""The progress of the public function that is running, if one is."""


def announce_task(task: str) -> None:
    """Name a part of the present job that may be slow, such as one run of a user's code."""
    if tracker := _tracker.get():
        tracker.progress(": ".join(filter(None, [tracker.label, task])), tracker.done)


def showing_progress(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a public function show its progress, unless its caller gives a `progress` for that."""

    @wraps(function)
    def shown(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if _tracker.get():  # called by a user's code, in a study whose progress is shown
            return function(*args, **kwargs)
        given = cast(Progress, kwargs.get("progress", no_progress))
        with ticking_line() if given is no_progress else nullcontext(given) as progress:
            kwargs["progress"] = tracker = _Tracker(progress)
            token = _tracker.set(tracker)
            try:
                return function(*args, **kwargs)
            finally:
                _tracker.reset(token)

    return shown


@contextmanager
def progress_or_line(progress: Progress) -> Iterator[Progress]:
    """Yield the caller's `progress`, or else a line, for a run too short to start a thread for."""
    if progress is not no_progress or _tracker.get():
        yield progress
        return
    line = ProgressLine()
    try:
        yield line
    finally:
        line.erase()


def announce_compile(change: int) -> None:
    """Tell the watchers that a compilation has started (1) or ended (-1)."""
    for watcher in list(compile_watchers):
        watcher(change)


@contextmanager
def compiling() -> Iterator[None]:
    """Announce the start and end of a compilation that is long enough for a user to notice."""
    with _own_line(COMPILING):
        announce_compile(1)
        try:
            yield
        finally:
            announce_compile(-1)
