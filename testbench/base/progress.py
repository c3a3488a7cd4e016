"""How long work tells its caller what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, float], None]
"""Called with what is being done, and the fraction of the whole that is finished."""

compile_watchers: list[Callable[[int], None]] = []
"""Each is called with 1 as something starts `compiling`, and with -1 as it ends."""


def silent(label: str, done: float) -> None:
    """The `Progress` of a caller who does not want to know."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` for a part of the work that runs from `start` to `end` of the whole."""
    return lambda label, done: progress(label, start + done * (end - start))


def announce_compile(change: int) -> None:
    for watcher in list(compile_watchers):
        watcher(change)


@contextmanager
def compiling() -> Iterator[None]:
    """Around a compilation that takes long enough for a user to wonder."""
    announce_compile(1)
    try:
        yield
    finally:
        announce_compile(-1)
