"""How long work tells its caller what it is doing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done, and the fraction of the whole that is finished."""


def silent(label: str, done: float) -> None:
    """The `Progress` of a caller who does not want to know."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` for a part of the work that runs from `start` to `end` of the whole."""
    return lambda label, done: progress(label, start + done * (end - start))
