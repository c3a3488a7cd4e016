"""A time limit interrupts Python code that does not return."""

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DEFAULT_TIMEOUT = 60.0
"""Each run of a user's code may take this many seconds, unless the user sets another limit."""
REPEAT_INTERRUPT_SECONDS = 0.2
"""The interruption is repeated at this interval, for code that catches every exception."""
MAX_LIMIT_SECONDS = 1e6
"""A longer limit is treated as no limit, because it is too long for some timers."""


class TimeLimitExceeded(BaseException):
    """The time limit has passed. This is not an `Exception`, so that it gets past most handlers."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeLimitExceeded` inside the block once it has run for `seconds`.

    Compiled code that never returns to Python can't be interrupted.
    """
    if seconds > MAX_LIMIT_SECONDS:
        yield
    elif _can_use_alarm():
        # A signal is preferred, because it also ends a sleep.
        previous_handler = signal.signal(signal.SIGALRM, _interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds, REPEAT_INTERRUPT_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous_handler or signal.SIG_DFL)
    else:
        arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TimeLimitExceeded)
        timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, arguments)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _can_use_alarm() -> bool:
    """Return whether this thread can receive SIGALRM, and nothing else is using its timer."""
    return (
        threading.current_thread() is threading.main_thread()
        and hasattr(signal, "setitimer")
        and not any(signal.getitimer(signal.ITIMER_REAL))
    )


def _interrupt(*_: object) -> None:
    raise TimeLimitExceeded
