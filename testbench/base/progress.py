"""Long-running work uses these callbacks to tell its caller what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, float], None]
"""A callback that takes a label for the current task, and the fraction of all work that is done."""

compile_watchers: list[Callable[[int], None]] = []
"""Each watcher is called with 1 when a compilation starts, and with -1 when it ends."""


def no_progress(label: str, done: float) -> None:
    """Ignore a report of progress, for a caller who does not want one."""


def sub_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return the `Progress` for the part of the work between the fractions `start` and `end`."""
    return lambda label, done: progress(label, start + done * (end - start))


def announce_compile(change: int) -> None:
    """Tell the watchers that a compilation has started (1) or ended (-1)."""
    for watcher in list(compile_watchers):
        watcher(change)


@contextmanager
def compiling() -> Iterator[None]:
    """Announce the start and end of a compilation that is long enough for a user to notice."""
    announce_compile(1)
    try:
        yield
    finally:
        announce_compile(-1)
