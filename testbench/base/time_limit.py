"""Interrupting Python code that does not return."""

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DEFAULT_TIMEOUT = 60.0
"""Seconds, for each run of a user's code."""
AGAIN = 0.2
"""Seconds until the next interruption, for code that catches everything."""
LONGEST = 1e6
"""A longer limit is none, and too long for some timers."""


class Overdue(BaseException):
    """Not an Exception, so that it gets past most handlers."""


def _interrupt(*_: Any) -> None:
    raise Overdue


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `Overdue`. Compiled code that never comes back to Python can't be reached."""
    if seconds > LONGEST:
        yield
        return
    in_main = threading.current_thread() is threading.main_thread()
    if in_main and hasattr(signal, "setitimer") and not any(signal.getitimer(signal.ITIMER_REAL)):
        before = signal.signal(signal.SIGALRM, _interrupt)  # a signal also ends a sleep
        signal.setitimer(signal.ITIMER_REAL, seconds, AGAIN)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before or signal.SIG_DFL)
        return
    target = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Overdue)
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, target)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
